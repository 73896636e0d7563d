"""`search_many`: shared limits, broken problems, resuming, and the result."""

import asyncio
import itertools
import os
import pickle
import random
import subprocess
import sys
import time
from collections import Counter

import pytest

import treequest as tq
from support import ALGORITHMS, Greedy, each, outline, simulate_dataset
from treequest.calls.simulation import SimulatedWorkers
from treequest.run.many import SEED_STEP


def drawing(seed, cost=1.0):
    rng = random.Random(seed)
    return lambda parent: tq.Outcome(f"{parent}+", rng.random(), cost)


def giving(*scores, cost=1.0):
    """Each score in turn, and then the last one for ever."""
    scores = itertools.chain(scores, itertools.repeat(scores[-1]))
    return lambda parent: tq.Outcome("an answer", next(scores), cost)


def broken(parent):
    raise KeyError("no such file")


def two_actions(seed):
    return {"a": drawing(seed), "b": drawing(seed + 100, cost=3.0)}


@each({**ALGORITHMS, "own": Greedy})
def test_one_problem_alone_is_search(make):
    options = {"algorithm": make(), "budget": 30, "seed": 4}
    alone = tq.search(two_actions(0), **options)
    result = tq.search_many({"only": two_actions(0)}, **options)
    assert outline(result["only"].search_tree) == outline(alone.search_tree)
    assert (result.calls, result.cost, result.stop_reason) == (30, alone.cost, "budget")


@each({name: make for name, make in ALGORITHMS.items() if name != "frugal"})
def test_other_algorithms_search_independently(make):
    problems = {name: two_actions(name) for name in range(3)}
    result = tq.search_many(problems, algorithm=make(), budget=60, seed=4)
    for name in problems:
        alone = tq.search(two_actions(name), algorithm=make(), budget=20, seed=4 + name * SEED_STEP)
        assert outline(result[name].search_tree) == outline(alone.search_tree)


@pytest.mark.parametrize("algorithm", [None, tq.ABMCTSA(), tq.StandardMCTS()])
@pytest.mark.parametrize("seed", range(12))
def test_the_limits_hold_against_a_bill_kept_outside(algorithm, seed):
    rng, bill = random.Random(seed), []

    def model(name, price):
        def generate(parent):
            bill.append((name, price))
            if rng.random() < 0.1:
                error = OSError("the scorer broke")
                error.cost = price
                raise error
            return tq.Outcome("an answer", rng.choice([0, 0, 0.5, None, 1]), price)

        return generate

    prices = {"small": 0.1, "middling": 0.5, "large": 2.0}
    problems = {
        name: {it: model(name, prices[it]) for it in rng.sample(list(prices), rng.randint(1, 3))}
        for name in range(20)
    }
    options = {"max_cost": rng.uniform(5, 80), "budget": rng.randint(10, 100), "budget_each": 6}
    options |= {"concurrency": rng.choice([1, 4, 32]), "target_score": 1, "algorithm": algorithm}
    workers = SimulatedWorkers(lambda call: rng.expovariate(1))
    result = simulate_dataset(problems, options, workers)
    assert result.calls == len(result.records) == len(bill) <= options["budget"]
    assert result.cost == pytest.approx(sum(price for _, price in bill))
    assert result.cost <= options["max_cost"] + 2.0
    assert Counter(name for name, _ in bill) == Counter({k: v.calls for k, v in result.items()})
    assert max(it.calls for it in result.values()) <= 6
    if result.calls < options["budget"] and result.cost < options["max_cost"] - 2.0:
        assert all(name in result.solved or it.calls == 6 for name, it in result.items())


@pytest.mark.parametrize("algorithm", [None, tq.ABMCTSA()])
def test_first_calls_come_first_and_a_resume_does_only_new_work(algorithm, tmp_path, capsys):
    made = []

    def run(names, **limits):
        made.clear()
        problems = {name: giving(0, 0, name % 2) for name in names}
        options = {"algorithm": algorithm, "checkpoint": tmp_path / "run.db", "target_score": 1}
        return tq.search_many(problems, on_result=made.append, **options, **limits)

    first = run(range(6), budget=8)
    assert [it.problem for it in made[:6]] == list(range(6)) and first.stop_reason == "budget"
    second = run(range(8), budget_each=5)
    assert [it.problem for it in made[:2]] == [6, 7] and len(made) == second.calls - 8
    assert "6 problems and 2 new, 8 calls, cost 8, solved=0/8" in capsys.readouterr().err
    lowered = run(range(9), budget_each=2)
    assert [it.problem for it in made] == [8, 8] and lowered.solved == [1, 3, 5, 7]
    assert lowered.calls == lowered.cost == len(lowered.records) == second.calls + 2
    assert tq.load(tmp_path / "run.db", task=3).tree.best().score == 1


def test_a_name_is_not_resumed_for_another_task(tmp_path):
    def run(task):
        generate = giving(1)
        generate.task = task
        return tq.search_many({0: generate}, budget=1, checkpoint=tmp_path / "run.db")

    assert run("2 + 2").calls == run("2 + 2").calls == 1
    with pytest.raises(tq.CheckpointError, match="another task under the name 0"):
        run("3 + 3")


KILLED = """
import os, sys, time, treequest as tq

def problem(name):
    def generate(parent):
        with open("bill", "a") as bill:
            bill.write(f"{name}\\n")
        if len(sys.argv) > 1 and len(open("bill").readlines()) >= 50:
            time.sleep(100)
        return tq.Outcome("an answer", 0.5, 1)
    return generate

result = tq.search_many(
    {name: problem(name) for name in range(20)}, budget_each=5, concurrency=4, checkpoint="run.db"
)
print(result.calls, result.lost_calls, len(result.records))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs appends that do not overwrite each other")
def test_a_killed_run_repeats_only_the_calls_that_were_out(tmp_path):
    command, bill = [sys.executable, "-c", KILLED], tmp_path / "bill"
    bill.touch()
    with subprocess.Popen([*command, "hang"], cwd=tmp_path) as victim:
        while len(bill.read_text().split()) < 50 and victim.poll() is None:
            time.sleep(0.02)
        victim.kill()
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    calls, lost, records = map(int, printed.split())
    assert calls == 100 and 1 <= lost <= 4
    assert 100 < len(bill.read_text().split()) <= records == 100 + lost


@pytest.mark.parametrize("algorithm", [None, tq.ABMCTSA()])
@pytest.mark.parametrize("limit", [{"budget": 500}, {"budget_each": 5}, {"max_cost": 500}])
def test_a_broken_problem_does_not_stop_the_rest(algorithm, limit, caplog):
    problems = {"bad": broken, **{name: giving(0, 0, 1) for name in range(5)}}
    result = tq.search_many(problems, target_score=1, algorithm=algorithm, **limit)
    assert result.solved == list(range(5)) and list(result.errors) == ["bad"]
    assert isinstance(result.errors["bad"], KeyError) and result["bad"].stop_reason == "error"
    assert result["bad"].best_state is None and result.failures == result["bad"].calls <= 8
    assert "1 problem(s) kept failing" in caplog.text and "1 kept failing" in str(result)


@pytest.mark.parametrize("algorithm", [None, tq.ABMCTSA()])
def test_a_problem_that_breaks_later_is_listed_when_the_budget_ends(algorithm):
    scores = iter([0.1, 0.2])
    problems = {"late": lambda parent: ("an answer", next(scores)), "sound": drawing(0)}
    result = tq.search_many(problems, budget=1000, algorithm=algorithm, seed=0)
    assert list(result.errors) == ["late"] and result.stop_reason == "budget"
    assert (result["late"].stop_reason, result["late"].best_score) == ("error", 0.2)


def test_a_problem_whose_measurements_keep_failing_is_listed():
    rng = random.Random(0)
    problems = {it: lambda parent, it=it: (it, rng.random()) for it in range(3)}
    result = tq.search_many(problems, budget=600, rescore=lambda it: rng.random() / it, seed=0)
    assert list(result.errors) == [0] and isinstance(result.errors[0], ZeroDivisionError)


def test_a_malformed_result_names_its_problem():
    with pytest.raises(tq.InvalidResultError, match="of the problem 'odd'"):
        tq.search_many({"sound": giving(1), "odd": lambda parent: None}, budget=2)


def test_a_fault_that_all_problems_share_stops_the_run_early():
    with pytest.raises(KeyError) as caught:
        tq.search_many(dict.fromkeys(range(1000), broken), budget=10**6)
    assert caught.value.search_result.calls < 100
    with pytest.raises(KeyError):
        tq.search_many(dict.fromkeys(range(3), broken), budget_each=2)
    with pytest.raises(ValueError, match="reports no cost"):
        tq.search_many({"a": giving(0), "b": {"other": giving(0, cost=None)}}, max_cost=50)


def test_problems_that_failed_before_are_no_outage_on_a_resume(tmp_path):
    problems = {name: broken if name % 2 else giving(1) for name in range(200)}
    for budget in (200, 400):
        result = tq.search_many(problems, budget=budget, target_score=1, checkpoint=tmp_path / "a")
        assert (len(result.solved), len(result.errors), result.calls) == (100, 100, budget)


def test_an_unknown_bill_is_estimated_from_the_other_problems():
    result = tq.search_many({"good": giving(1, cost=2), "bad": broken}, budget=4, target_score=1)
    assert (result.cost, result.unreported_cost) == (2, 3 * 2)


def test_an_interrupt_carries_the_work_so_far():
    def interrupt(parent):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        tq.search_many({"a": giving(1), "b": interrupt}, budget=9, target_score=1)
    result = caught.value.search_result
    assert result.solved == ["a"] and result.stop_reason == result["b"].stop_reason == "interrupted"


def test_async_calls_share_the_concurrency_and_one_bar(capsys):
    running, peaks = set(), []

    async def generate(parent):
        running.add(token := object())
        await asyncio.sleep(0.001)
        peaks.append(len(running))
        running.remove(token)
        return tq.Outcome("an answer", 1.0, 0.5)

    problems = {name: {"a": generate, "b": generate} for name in range(60)}
    options = {"budget": 60, "concurrency": 8, "target_score": 1, "progress": True}
    result = asyncio.run(tq.asearch_many(problems, **options))
    assert max(peaks) == 8 and result.stop_reason == "target_score"
    assert "solved=60/60, cost=30" in capsys.readouterr().err


def test_free_calls_end_with_budget_each():
    problems = {name: giving(0, cost=0) for name in range(10)}
    assert tq.search_many(problems, max_cost=1, budget_each=5).calls == 50


@pytest.mark.parametrize(
    ("problems", "options", "message"),
    [
        ([broken], {"budget": 1}, "must map each name"),
        ({}, {"budget": 1}, "at least one"),
        ({None: broken}, {"budget": 1}, "name is None"),
        ({"a": 3}, {"budget": 1}, "problem 'a'.*must be callable"),
        ({"a": broken}, {}, "give a budget"),
        ({"a": broken}, {"budget_each": 1.5}, "budget_each must be an integer"),
        ({"a": broken}, {"budget_per": 1}, "search_many.. has no option 'budget_per'"),
    ],
)
def test_bad_arguments(problems, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tq.search_many(problems, **options)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_curves_match_the_records_and_top_k(direction):
    rng = random.Random(0)

    def generate(parent):
        hidden = rng.random()
        score = rng.choice([None, 1, 2, 3, 4])
        return tq.Outcome(hidden, score, rng.random(), metrics={"hidden": hidden})

    result = tq.search_many(dict.fromkeys("abcd", generate), budget_each=9, direction=direction)
    pick, bests, means = max if direction == "maximize" else min, {}, [7]
    for record in result.records:
        if record.score is not None:
            bests[record.problem] = pick(record.score, bests.get(record.problem, record.score))
        means.append(sum(bests.get(name, 7) for name in result) / 4)
    curve, costs = result.curve(missing=7), [it.cost for it in result.records]
    assert curve.mean == pytest.approx(means) and curve.calls == list(range(37))
    assert curve.cost == pytest.approx([0, *itertools.accumulate(costs)])
    assert result.records[-1] == result.records[30:][-1] == list(result.records)[35]
    for k in (1, 3):
        tops = [tq.top_k(it.search_tree, it.algorithm, k) for it in result.values()]
        expected = sum(max(state for state, _ in top) for top in tops) / 4
        assert result.curve("hidden", k=k).mean[-1] == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"no scored answer has the metric 'typo'.*hidden"):
        result.curve("typo")


def test_one_wild_score_leaves_no_trace_on_the_later_curve():
    problems = {"a": giving(1e30, 4), "b": giving(8, 2)}
    curve = tq.search_many(problems, budget_each=2, direction="minimize").curve()
    assert curve.mean[-1] == 3 and curve.calls_to(3) == 4 and curve.cost_to(2.9) is None


def test_the_summary_the_table_and_the_plot(tmp_path):
    problems = {"a|\x1b": {"x": giving(1, cost=2)}, "b": {"y": giving(None, cost=0.5)}}
    result = tq.search_many(problems, budget=3, target_score=1)
    assert str(result).splitlines() == [
        "2 problems, 1 solved, mean best score 0.5, counting 1 with no score as 0",
        "3 calls, 0 failed, 2 unscored, cost 3; stopped by budget",
        "",
        "| action | calls | cost | solved |",
        "| ------ | ----- | ---- | ------ |",
        "| y      | 2     | 1    | 0      |",
        "| x      | 1     | 2    | 1      |",
    ]
    table = result.table()
    assert table["best_score"] == [1, None] and table["action"] == ["x", None]
    assert "\x1b" not in str(table) and r"a\|" in str(table)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    against_calls, against_cost = result.plot(tmp_path / "curve.png").axes
    assert list(against_calls.lines[0].get_ydata()) == [0, 0.5, 0.5, 0.5]
    assert list(against_cost.lines[0].get_xdata()) == [0, 2, 2.5, 3]
    assert (tmp_path / "curve.png").stat().st_size > 1000
    assert tq.search_many(problems, budget=0).curve().mean == [0]

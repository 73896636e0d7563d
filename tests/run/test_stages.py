"""Staged calls: an answer is stored, and then scored."""

import asyncio
import itertools
import multiprocessing
import random
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

import treequest as tq
from run.provider import HttpError
from support import ALGORITHMS, Greedy, each
from treequest.calls.simulation import SimulatedWorkers
from treequest.llm import Answer, refiner
from treequest.run.entry import open_search

EVERY = {**ALGORITHMS, "own": Greedy}


def numbered(cost=None):
    numbers = itertools.count()
    return lambda parent: tq.Outcome(f"answer {next(numbers)}", None, cost)


def number_of(answer):
    return int(str(answer).split()[1])


def share(answer):
    return number_of(answer) % 10 / 10


def never(_):
    pytest.fail("this was bought again")


@pytest.fixture
def stored(tmp_path):
    return {"checkpoint": tmp_path / "run.db", "task": "t"}


@each(EVERY)
def test_an_answer_and_its_score_are_one_call_and_one_record(make):
    def score(answer):
        return tq.Outcome("be brief", share(answer), 0.25, metrics={"hidden": 1})

    reports = []
    options = {"budget": 6, "algorithm": make(), "on_result": reports.append}
    result = tq.search(numbered(cost=1), score=score, **options)
    assert (result.calls, result.cost, result.best_state) == (6, 7.5, "answer 5")
    assert [(it.call, it.node, it.status) for it in result.records] == [
        (n, n, "ok") for n in range(6)
    ]
    record = result.records[-1]
    assert (record.cost, record.score_cost, record.answer) == (1.25, 0.25, None)
    assert 0 < record.score_seconds < record.seconds
    assert (record.metrics, record.notes) == ({"hidden": 1}, {"feedback": "be brief"})
    assert [(it.cost, it.feedback.text) for it in reports] == [(1.25, "be brief")] * 6


def test_scorers_may_be_async_or_run_in_other_processes():
    async def awaited(answer):
        return share(answer), "fine"

    assert asyncio.run(tq.asearch(numbered(), score=awaited, budget=4)).best_score == 0.3
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = tq.search(numbered(), score=len, budget=11, concurrency=3, score_executor=pool)
    assert result.best_state == "answer 10"


def test_each_stage_runs_on_its_own_executor():
    def where(*_):
        return threading.current_thread().name[0]

    with ThreadPoolExecutor(1, "a") as first, ThreadPoolExecutor(1, "b") as second:
        options = {"executor": first, "score_executor": second, "concurrency": 4}
        result = tq.search(where, score=lambda _: (1, where()), budget=9, **options)
    assert {(it.state, it.record.notes["feedback"]) for it in result.tree.root.children} == {
        ("a", "b")
    }


def test_proposals_overlap_one_scorer_and_no_more_wait_than_the_concurrency():
    out, most = Counter(), Counter()

    def duration(call):
        out[call.role or "held"] += 1
        most.update(out - most)
        return 1 if call.role else 8

    def score(answer):
        out.subtract(["first", "held"])
        return 0

    workers = SimulatedWorkers(duration)
    options = {"score": score, "budget": 200, "concurrency": 16, "score_concurrency": 1}
    open_search("search", numbered(), options).run(workers)
    assert most == {"held": 16, "first": 1}
    assert workers.time == pytest.approx(208)


def test_a_start_with_no_score_is_scored_first_and_once(stored):
    scored = []

    def score(answer):
        scored.append(answer)
        return share(answer)

    options = {"score": score, "start": [("start 7", None)], **stored}
    result = tq.search(numbered(), budget=2, **options)
    assert scored == ["start 7", "answer 0", "answer 1"]
    assert (result.best_state, result.best_score, result.calls) == ("start 7", 0.7, 2)
    assert tq.search(never, budget=2, **options).best_score == 0.7
    assert scored[3:] == ["start 7"], "only the check of the leader"


def test_a_text_start_under_a_refiner_becomes_an_answer(stored):
    generate = refiner(lambda prompt: "a", "task", lambda text: (len(text), "longer"))
    result = tq.search(generate, start=[("abc", None), ("ab", 2)], budget=1, **stored)
    assert tq.top_k(result.search_tree, None, 2) == [
        (Answer("abc", 3, "longer"), 3),
        (Answer("ab", 2), 2),
    ]
    assert tq.load(stored["checkpoint"]).tree.best().state == result.best_state


def test_a_kill_while_scoring_costs_no_further_request(tmp_path):
    program = """
import os, treequest as tq
def propose(parent):
    print("paid", flush=True)
    return {"text": "an answer"}
def score(answer):
    if not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getpid(), 9)
    return 1
result = tq.search(propose, score=score, budget=2, checkpoint="run.db")
assert (result.calls, len(result.tree), result.lost_calls) == (2, 3, 0)
"""
    run = partial(subprocess.run, [sys.executable, "-c", program], capture_output=True)
    first = run(cwd=tmp_path)
    [record] = tq.store.load_records(tmp_path / "run.db")
    assert (first.returncode, record.status, record.answer) == (-9, "waiting", "text: an answer")
    second = run(cwd=tmp_path)
    assert (second.returncode, first.stdout + second.stdout) == (0, b"paid\npaid\n")


@each(EVERY)
def test_a_mended_scorer_scores_what_it_failed_on(make, stored):
    options = {"budget": 30, "algorithm": make(), **stored}
    generate = numbered(cost=1)
    with pytest.raises(ZeroDivisionError) as caught:
        tq.search(generate, score=lambda _: 1 / 0, **options)
    broken = caught.value.search_result
    assert (broken.calls, broken.failures, len(broken.unscored)) == (8, 8, 8)
    assert {(it.status, it.answer[:6]) for it in broken.records} == {("failed", "answer")}
    with pytest.raises(ZeroDivisionError) as caught:
        tq.search(generate, score=lambda _: 1 / 0, **options)
    assert caught.value.search_result.cost == 9, "one answer shows that it is still broken"
    result = tq.search(never, score=share, **{**options, "budget": 9})
    assert (result.calls, result.failures, result.cost, result.unscored) == (9, 0, 9, [])
    assert {(it.status, it.error) for it in result.records} == {("ok", None)}
    assert (len(result.tree), result.best_state) == (10, "answer 8")


def test_answers_that_break_the_scorer_never_hold_up_a_resume(stored):
    def picky(answer):
        return 1 / (number_of(answer) % 2)

    generate = numbered()
    for budget in (60, 70):
        result = tq.search(generate, score=picky, budget=budget, **stored)
        assert (result.calls, result.failures) == (budget, budget / 2)


def test_waiting_answers_survive_a_save(tmp_path):
    with pytest.raises(ZeroDivisionError) as caught:
        tq.search(numbered(), score=lambda _: 1 / 0, budget=3)
    tq.save(caught.value.search_result, tmp_path / "run.db")
    assert tq.search(never, score=share, budget=3, checkpoint=tmp_path / "run.db").best_score == 0.2


def test_a_malformed_score_stops_the_search_and_keeps_the_answer(stored):
    with pytest.raises(tq.InvalidResultError, match="must return a number"):
        tq.search(numbered(), score=lambda _: "good", budget=5, **stored)
    assert tq.search(never, score=share, budget=1, **stored).best_state == "answer 0"


def test_a_proposal_that_states_a_score_is_an_error_and_is_kept():
    with pytest.raises(TypeError, match="returns only its answer") as caught:
        tq.search(lambda parent: tq.Outcome("answer 3", 1.0), score=share, budget=5)
    assert (caught.value.search_result.calls, caught.value.search_result.best_score) == (1, 0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": 3}, "score must be a function"),
        ({"rescore": True}, "rescore=True measures with score="),
        ({"score": len, "score_concurrency": 0}, "score_concurrency"),
        ({"score": len, "score_executor": 4}, "must be a concurrent.futures.Executor"),
    ],
)
def test_bad_options_cost_nothing(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tq.search(never, budget=1, **options)


@pytest.mark.parametrize("seed", range(24))
def test_every_stored_reply_is_scored_and_none_is_bought_twice(seed, stored, monkeypatch):
    rng = random.Random(seed)
    replies, bill, is_calm = [], [0], False

    def propose(parent):
        bill[0] += 1
        replies.append(f"answer {len(replies)}")
        return tq.Outcome(replies[-1], None, 1)

    def score(answer):
        fault = rng.choice([HttpError(429), RuntimeError(), KeyboardInterrupt(), *[None] * 12])
        if fault and not is_calm:
            raise fault
        bill[0] += 0.125
        return tq.Outcome("", share(answer), 0.125)

    def duration(call):
        return rng.uniform(0.1, 2) * (1 if is_calm or rng.random() < 0.9 else 40)

    options = {
        "score": score,
        "algorithm": rng.choice(list(EVERY.values()))(),
        "budget": 40,
        "concurrency": rng.choice([1, 4, 16]),
        "score_concurrency": rng.choice([None, 1, 8]),
        "timeout": rng.choice([3, 300]),
        "progress": False,
        **stored,
    }
    for _ in range(4):
        stop = {"time_limit": rng.uniform(2, 15), "grace": rng.choice([0, 2, 600])}
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt, RuntimeError):
            if rng.random() < 0.5:
                # As after a kill, the calls that are running leave no word in the file.
                patch.setattr("treequest.calls.driver.Driver.lose", lambda *_: None)
            open_search("search", propose, {**options, **stop}).run(SimulatedWorkers(duration))
    is_calm = True
    result = open_search("search", propose, options).run(SimulatedWorkers(duration))
    nodes = [state for state, _ in result.tree.get_state_score_pairs()]
    assert sorted(nodes) == sorted(replies) and len(replies) <= 40 and not result.unscored
    assert result.cost == bill[0] == sum(it.cost or 0 for it in result.records)


def test_a_changed_scorer_retires_the_old_scores(stored, capsys):
    tq.search(numbered(cost=1), score=share, budget=10, target_score=0.9, **stored)
    scored = []

    def stricter(answer):
        scored.append(number_of(answer))
        return 0.5 - abs(0.4 - share(answer))

    result = tq.search(never, score=stricter, budget=10, target_score=0.9, **stored)
    assert (result.best_state, result.best_score, result.stop_reason) == ("answer 4", 0.5, "budget")
    assert (result.calls, result.cost, scored[-10:]) == (10, 10, list(range(9, -1, -1)))
    assert capsys.readouterr().err.count("the scorer has changed") == 1
    assert tq.load(stored["checkpoint"]).tree.best().state == "answer 4"
    del scored[:]
    assert tq.search(never, score=stricter, budget=10, **stored).best_score == 0.5
    assert scored == [4]


def test_scoring_again_stays_under_the_cap_and_goes_on_when_it_is_raised(stored):
    def priced(factor):
        return lambda answer: tq.Outcome("", factor * share(answer), 1)

    tq.search(numbered(cost=0), score=priced(1), budget=10, **stored)
    result = tq.search(never, score=priced(-1), budget=10, max_cost=17, **stored)
    assert (result.cost, result.stop_reason, result.best_score) == (17, "max_cost", -0.6)
    result = tq.search(never, score=priced(-1), budget=10, max_cost=30, **stored)
    assert (result.cost, result.best_state) == (24, "answer 0")


def test_a_paid_scorer_that_declares_its_settings_is_compared_for_free(stored):
    def judge(rubric):
        def score(text):
            return tq.Outcome(rubric, len(rubric), 1)

        score.score_settings = rubric
        return refiner(lambda prompt: "a", "task", score)

    assert tq.search(judge("kind"), budget=3, **stored).cost == 3
    assert tq.search(judge("kind"), budget=3, **stored).cost == 3
    assert tq.search(judge("no"), budget=3, max_cost=3, **stored).best_score is None
    result = tq.search(judge("kind"), budget=3, **stored)
    assert (result.cost, result.best_score) == (3, 4), "with no money, nothing was given up"
    result = tq.search(judge("no"), budget=3, **stored)
    assert (result.cost, result.best_state) == (6, Answer("a", 2, "no"))
    assert tq.load(stored["checkpoint"]).tree.best().state == result.best_state


def test_a_scorer_that_is_down_retires_nothing(stored):
    tq.search(numbered(), score=share, budget=5, **stored)
    with pytest.raises(ZeroDivisionError):
        tq.search(never, score=lambda _: 1 / 0, budget=9, **stored)
    assert tq.load(stored["checkpoint"]).tree.best().score == 0.4
    result = tq.search(never, score=lambda it: 1 / (4 - number_of(it)), budget=5, **stored)
    assert result.best_state == "answer 3", "it works, but no longer on the leader"


@pytest.mark.parametrize("rescore", [True, False])
def test_noise_is_no_change_but_a_shift_is(rescore, tmp_path, capsys):
    def retirements(shift):
        for seed in range(25):
            rng = random.Random(seed)
            options = {"checkpoint": tmp_path / "run.db", "task": [shift, seed], "seed": seed}
            for offset in (0, shift):
                score = partial(lambda rng, by, it: rng.gauss(share(it) + by, 0.1), rng, offset)
                tq.search(numbered(), score=score, rescore=rescore, budget=12, **options)
        return capsys.readouterr().err.count("the scorer has changed")

    assert retirements(0) <= 1 and retirements(-1) >= 24


def test_a_dataset_takes_a_scorer_for_each_problem_and_a_task(stored):
    problems = {"a": numbered(), "b": numbered()}
    scorers = {"a": share, "b": lambda answer: -share(answer)}
    result = tq.search_many(problems, score=scorers, budget_each=3, **stored)
    assert [it.best_state for it in result.values()] == ["answer 2", "answer 0"]
    assert tq.load(stored["checkpoint"], task=["t", "b"]).tree.best().score == 0
    other = tq.search_many(problems, score=share, budget_each=1, **{**stored, "task": "u"})
    assert other["b"].best_state == "answer 3"
    with pytest.raises(ValueError, match="no scorer for the problem 'b'"):
        tq.search_many(problems, score={"a": share}, budget=1)


def test_a_problem_whose_scores_went_unchecked_is_not_solved(stored):
    def run(score, max_cost):
        options = {"max_cost": max_cost, "target_score": 1, **stored}
        problems = {name: numbered(cost=1) for name in range(10)}
        return tq.search_many(problems, score=lambda _: tq.Outcome("", score, 1), **options)

    assert len(run(1, 21).solved) == 10
    for result in (run(0, 27), tq.load_results(stored["checkpoint"])):
        assert result.solved == [] and ", 0 solved" in str(result)


def test_another_seed_under_a_stored_key_is_refused(stored):
    for seed in (1, 1, None):
        tq.search(numbered(), score=share, budget=2, seed=seed, **stored)
    for other in ({"seed": 2}, {"algorithm": tq.FrugalSearch(seed=2)}):
        with pytest.raises(tq.CheckpointError, match=r"seed=1, not 2.*task="):
            tq.search(never, score=share, budget=4, **other, **stored)


def test_a_generator_that_declares_context_is_told_what_was_tried():
    seen = []

    def propose(parent, context):
        seen.append((parent, context))
        return f"answer {len(seen)}"

    def score(answer):
        return share(answer), f"on {answer}"

    options = {"algorithm": tq.BestFirstSearchAlgo(num_samples=3), "start": [("start 0", None)]}
    tq.search(propose, score=score, budget=6, **options)
    parent, context = seen[-1]
    assert (parent, context.score, context.feedback) == ("answer 3", 0.3, "on answer 3")
    assert [(it.state, it.feedback) for it in context.attempts] == [
        ("answer 4", "on answer 4"),
        ("answer 5", "on answer 5"),
    ]
    assert [it.score for it in context.leaders] == [0.5, 0.4, 0.3]
    assert (context.start.feedback, context.tries, context.call) == ("on start 0", 2, 6)
    assert context.lineage[-1] == context.parent


def test_a_context_of_the_users_own_is_left_alone():
    def generate(parent, context="mine"):
        return context, 1

    for function in (generate, partial(generate, context="mine"), lambda context: ("mine", 1)):
        assert tq.search(function, budget=1).best_state == "mine"

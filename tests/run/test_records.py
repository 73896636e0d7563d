"""What a call's record holds, and how calls are kept from harming each other."""

import asyncio
import itertools
import pickle
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import treequest as tq
from support import ALGORITHMS, Greedy, each
from treequest.llm import Usage, report_usage


def ask_model(cost=0.25):
    report_usage(Usage(1, 100, 20, cost))


@each({"built in": tq.ABMCTSA, "own": Greedy})
def test_a_record_tells_all_about_its_call_and_is_read_without_pickle(make, tmp_path, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", key := "0f9e8d7c6b5a4f3e2d1c")
    numbers = itertools.count()

    def generate(parent):
        ask_model()
        time.sleep(0.01)
        if next(numbers) == 1:
            raise OSError("disk on fire")
        return tq.Outcome("x", 0.5, metrics={"hidden": 1}, notes={"prompt": [f"use {key}", {2}]})

    result = tq.search({"a": generate}, budget=3, checkpoint=tmp_path / "run.db", algorithm=make())
    first, failed, last = result.records
    assert (first.action, first.parent, first.node, first.status) == ("a", -1, 0, "ok")
    assert (first.score, first.cost, first.input_tokens, first.output_tokens) == (
        0.5,
        0.25,
        100,
        20,
    )
    assert (first.metrics, first.notes) == ({"hidden": 1}, {"prompt": ["use [hidden]", "{2}"]})
    assert (failed.status, failed.node, failed.cost) == ("failed", None, 0.25)
    assert failed.error == "OSError: disk on fire" and 0.01 <= failed.seconds < 5
    assert result.tree.get_node(1).record == last == result.records[-1] and result.cost == 0.75
    assert pickle.loads(pickle.dumps(result)).records == result.records
    monkeypatch.setattr(pickle, "Unpickler", None)
    assert tq.store.load_records(tmp_path / "run.db") == result.records


def in_a_pool(parent):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ask_model, [0.25, 0.25]))
    return "x", 0.5


async def in_tasks(parent):
    await asyncio.gather(asyncio.to_thread(ask_model), asyncio.to_thread(ask_model))
    return "x", 0.5


def in_a_search(parent):
    tq.search(lambda _: (ask_model() or "x", 0.5), budget=2, concurrency=2)
    return "x", 0.5


@pytest.mark.parametrize("generate", [in_a_pool, in_tasks, in_a_search])
@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(3)])
def test_model_calls_are_metered_anywhere_in_a_generator(generate, executor):
    result = tq.search(generate, budget=30, concurrency=3, executor=executor)
    assert result.cost == 15 and sum(it.input_tokens for it in result.records) == 6000


def test_an_explicit_cost_wins_and_an_unknown_one_is_not_zero():
    def spending(*costs, **stated):
        return lambda _: ([ask_model(it) for it in costs], tq.Outcome("x", 0.5, **stated))[1]

    assert tq.search(spending(0.25, cost=2), budget=1).cost == 2
    assert tq.search(spending(0.25, cost=0), budget=1).cost == 0
    assert tq.search(spending(None), budget=1).records[0].cost is None
    with pytest.raises(ValueError, match="reports no cost") as caught:
        tq.search(spending(0.25, None), max_cost=9, concurrency=8)
    assert [it.cost for it in caught.value.search_result.records] == [0.25, 0.25]


@pytest.mark.parametrize("bad", [{"cost": -1}, {"metrics": {"a": "b"}}, {"notes": ["a"]}])
def test_a_malformed_outcome_is_refused_and_its_answer_kept(bad):
    with pytest.raises(tq.InvalidResultError, match=next(iter(bad))[:4]) as caught:
        tq.search(lambda _: tq.Outcome("paid for", 0.5, **{"cost": 2, **bad}), budget=5)
    [record] = caught.value.search_result.records
    assert (record.status, record.answer) == ("rejected", "paid for")
    assert record.cost == (None if "cost" in bad else 2)


@pytest.mark.parametrize("inplace", [False, True])
def test_step_and_tell_keep_an_outcomes_cost(inplace, tmp_path):
    algo, outcome = tq.ABMCTSA(), tq.Outcome("x", 0.5, 2, metrics={"hidden": 1})
    state = algo.step(algo.init_tree(), {"a": lambda _: outcome}, inplace=inplace)
    state = algo.step(state, {"a": lambda _: ("unpriced", 0.5)}, inplace=inplace)
    state = algo.tell(state, algo.ask(state, ["a"])[1].trial_id, outcome)
    assert state.tree.get_node(2).record.metrics == {"hidden": 1}
    tq.save(state, tmp_path / "run.db")
    result = tq.search(pytest.fail, budget=3, algorithm=algo, checkpoint=tmp_path / "run.db")
    assert (result.calls, result.cost, len(result.records)) == (3, 4, 3)


@each({"built in": tq.FrugalSearch, "own": Greedy})
def test_a_call_cannot_change_its_parent(make):
    rng = random.Random(0)

    def in_place(parent):
        parent["score"] = rng.random()
        return parent, parent["score"]

    result = tq.search(in_place, budget=40, root_state={"score": None}, algorithm=make())
    assert all(state["score"] == score for state, score in result.tree.get_state_score_pairs())
    assert result.tree.root.state == {"score": None}


@each({**ALGORITHMS, "sequential": tq.bench.SequentialRefinement})
@pytest.mark.parametrize(("actions", "concurrency"), [("a", 1), ("ab", 1), ("a", 8)])
def test_the_search_turns_away_from_a_parent_that_always_fails(make, actions, concurrency):
    rng, tries = random.Random(0), Counter()

    def generate(parent):
        depth, score = parent or (0, rng.random() * 0.3)
        if depth >= 3:
            tries[parent] += 1
            raise ValueError("the prompt is too long")
        score = min(score + rng.random() * 0.2, 1)
        return (depth + 1, score), score

    options = {"concurrency": concurrency, "algorithm": make(), "seed": 0}
    result = tq.search(dict.fromkeys(actions, generate), budget=150, **options)
    assert (result.stop_reason, result.calls) == ("budget", 150) and len(result.tree) > 30
    assert max(tries.values(), default=0) <= 5 * len(actions) + concurrency

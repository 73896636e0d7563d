"""Scores as users have them: any scale, either direction, none at all, and ones already known."""

import math
import pickle
import random

import pytest

import treequest as tq
from support import ALGORITHMS, Greedy, each, outline


def scores_on(convert):
    rng = random.Random(0)
    # Multiples of 1/1024 convert with no rounding.
    return lambda parent: ("x", convert(rng.randrange(1025) / 1024))


@each(ALGORITHMS)
def test_a_scale_and_a_direction_change_no_choice(make, tmp_path):
    options = {"budget": 60, "algorithm": make(), "seed": 0}
    unit = tq.search(scores_on(lambda it: it), **options)
    options.update(direction="minimize", score_range=(256, 768), checkpoint=tmp_path / "run.db")
    timed = tq.search(scores_on(lambda it: 768 - 512 * it), **options)
    assert [it[0] for it in outline(timed)] == [it[0] for it in outline(unit)]
    scores = sorted(it.score for it in timed.records)
    assert timed.best_score == timed.best_node.score == 768 - 512 * unit.best_score == scores[0]
    assert [score for _, score in tq.top_k(tq.load(tmp_path / "run.db"), None, 60)] == scores


def test_the_default_takes_any_finite_score_and_others_say_what_they_need():
    assert tq.search(lambda _: ("x", -8.8e200), budget=9).best_score == -8.8e200
    with pytest.raises(tq.InvalidResultError, match=r"8\.8 is outside \[0, 1\].*score_range"):
        tq.search(lambda _: ("x", 8.8), budget=3, algorithm=tq.ABMCTSA())


@pytest.mark.parametrize(
    "make", [tq.FrugalSearch, lambda **it: tq.ABMCTSA(score_range=(0, 9), **it)]
)
def test_step_follows_the_algorithms_direction(make):
    algo, scores = make(direction="minimize"), iter([5, 2, 7])
    state = algo.init_tree()
    for _ in range(3):
        state = algo.step(state, {"a": lambda _: ("x", next(scores))})
    assert tq.top_k(pickle.loads(pickle.dumps(state)), algo, 2) == [("x", 2), ("x", 5)]
    with pytest.raises(ValueError, match="direction"):
        make(direction="maximize").ask(state, ["a"])


def test_a_target_follows_the_direction():
    scores = iter([90, 70, 40, 10])
    result = tq.search(
        lambda _: ("x", next(scores)), budget=9, direction="minimize", target_score=50
    )
    assert (result.stop_reason, result.best_score, result.calls) == ("target_score", 40, 3)


@each({**ALGORITHMS, "own": Greedy})
@pytest.mark.parametrize("nothing", [None, math.nan, math.inf, -math.inf])
def test_an_unscored_answer_is_never_the_best(make, nothing, tmp_path):
    scores, path = iter([nothing, 0.0] * 10), tmp_path / "run.db"
    result = tq.search(lambda _: ("x", next(scores)), budget=20, algorithm=make(), checkpoint=path)
    assert (result.best_score, result.failures) == (0, 0)
    assert [it.status for it in result.records] == ["unscored", "ok"] * 10
    if make is Greedy:
        assert result.records[0].answer == "x"
    else:
        assert [it[3] for it in outline(tq.load(path))] == [None, 0] * 10
        with pytest.raises(RuntimeError, match="cannot extract top"):
            tq.top_k(result.search_tree, result.algorithm, 11)


@each({name: make for name, make in ALGORITHMS.items() if name != "bandit"})
def test_an_unscored_answer_can_be_repaired(make):
    def generate(parent):
        return ("repaired", 1.0) if parent else tq.Outcome("crashes", None)

    result = tq.search(generate, budget=60, target_score=1, algorithm=make(), seed=0)
    assert result.best_path == ["crashes", "repaired"]
    nothing = tq.search(lambda _: ("crashes", None), budget=20, algorithm=make())
    assert (nothing.best_state, nothing.best_node, nothing.stop_reason) == (None, None, "budget")


def test_starting_solutions_are_free_entered_once_and_can_win(tmp_path):
    options = {"direction": "minimize", "checkpoint": tmp_path / "run.db"}
    for budget, start in [(5, [("mine", 100)]), (8, [("mine", 101), ("broken", None)])]:
        result = tq.search(lambda _: ("slower", 184), budget=budget, start=start, **options)
        assert (result.best_state, result.best_score, result.calls) == ("mine", 100, budget)
        assert len(result.tree) - 1 == budget + len(start)
    met = tq.search(pytest.fail, budget=5, start=[("mine", 1)], target_score=1)
    assert (met.stop_reason, met.calls) == ("target_score", 0)

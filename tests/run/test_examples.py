"""Searches that score their answers on examples, under `tq.search(examples=...)`."""

import asyncio
import math
import operator
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean

import pytest

import treequest as tq
from support import ROOT, run_examples
from treequest import bench
from treequest.calls.simulation import SimulatedWorkers
from treequest.llm import arefiner, refiner
from treequest.run.entry import open_search

TRAIN, TEST = range(200), range(1000, 1040)


class World:
    """An answer is `(number, skill)`, and passes the examples that are easier than its skill."""

    def __init__(self, seed=0, noise=0.0):
        self.rng, self.noise = random.Random(seed), noise
        self.bill, self.bought, self.contexts = 0.0, [], []

    @staticmethod
    def passes(answer, example):
        return float((example * 0.618034) % 1 < answer[1])

    def truth(self, answer, examples=TRAIN):
        return fmean(self.passes(answer, example) for example in examples)

    def propose(self, parent, context):
        self.bill += 10
        self.contexts.append(context)
        skill = parent[1] + self.rng.gauss(0, 0.05) if parent else 0.2
        return tq.Outcome((len(self.contexts), skill), None, 10)

    def score(self, answer, example):
        self.bill += 1
        self.bought.append((answer, example))
        is_flipped = self.rng.random() < self.noise
        return tq.Outcome(f"on {example}", abs(self.passes(answer, example) - is_flipped), 1)

    def options(self, **given):
        start = [((0, 0.3), None)]
        return {"score": self.score, "examples": TRAIN, "start": start, "seed": 0, **given}

    def search(self, **given):
        return tq.search(self.propose, **self.options(**given))

    def simulate(self, **given):
        clock = random.Random(0)
        workers = SimulatedWorkers(lambda call: (1 if call.role else 10) * clock.uniform(0.5, 1.5))
        return open_search("search", self.propose, self.options(**given)).run(workers)


def test_it_beats_scoring_everything_and_its_score_is_honest():
    worlds = [World(seed) for seed in range(20)]
    results = [world.search(max_cost=1000, seed=seed) for seed, world in enumerate(worlds)]
    truths = [worlds[0].truth(result.best_state) for result in results]
    # Scoring everything buys three revisions, whose best three steps would add 0.06.
    assert fmean(truths) > 0.3 + 0.2
    excesses = [result.best_score - truth for result, truth in zip(results, truths, strict=True)]
    assert abs(fmean(excesses)) < 0.03
    covered = [abs(e) <= 2 * r.best_error + 1e-9 for e, r in zip(excesses, results, strict=True)]
    assert fmean(covered) >= 0.85


def test_the_winners_luck_is_taken_out_of_its_score():
    excesses, lucks = [], []
    for seed in range(10):
        world = World(seed, noise=0.2)
        result = world.search(budget=30, examples=range(100))
        truth = 0.2 + 0.6 * world.truth(result.best_state, range(100))
        winner = result.best_node.expand_idx
        own = (it.score for it in result.records if (it.action, it.parent) == ("example", winner))
        excesses.append(result.best_score - truth)
        lucks.append(fmean(own) - truth)
    assert fmean(excesses) < min(0.03, fmean(lucks))


def test_an_answer_that_has_met_every_example_has_its_mean():
    world = World()
    result = world.search(budget=10, examples=range(12))
    assert result.best_node.measurements == 12
    assert result.best_score == pytest.approx(world.truth(result.best_state, range(12)))
    assert result.best_error == 0


def test_each_example_is_priced_and_recorded_and_the_budget_counts_answers():
    world = World()
    result = world.search(budget=12)
    assert (result.calls, len(world.contexts), result.stop_reason) == (12, 12, "budget")
    assert result.cost == world.bill
    assert len(set(world.bought)) == len(world.bought) == result.tree.measurements
    recorded = [
        (result.tree.get_node(record.parent if record.node is None else record.node), record)
        for record in result.records
    ]
    assert Counter((node.state, record.example) for node, record in recorded) == Counter(
        world.bought
    )


def test_answers_are_compared_on_shared_examples():
    """The examples differ a hundred times more than the answers do, and most are never met."""
    rng = random.Random(0)
    ease = [rng.gauss(0, 100) for _ in range(5000)]
    for _ in range(5):
        qualities = rng.sample(range(20), 20)
        proposals = iter(qualities)
        result = tq.search(
            lambda parent, proposals=proposals: next(proposals),
            score=lambda quality, example: rng.gauss(quality + example, 1),
            examples=ease,
            budget=20,
        )
        assert result.best_state >= 18
        assert result.tree.measurements < 1000
        assert abs(result.best_score - result.best_state - fmean(ease)) < 3 * result.best_error


def test_a_hopeless_answer_is_dropped_early():
    skills = iter([0.0, 0.8, 0.0, 0.78, 0.0, 0.0])
    result = tq.search(
        lambda parent: (0, next(skills)),
        score=World.passes,
        examples=TRAIN,
        start=[((0, 0.75), None)],
        budget=6,
    )
    met = {node.state[1]: node.measurements for node in result.tree.get_nodes()[1:]}
    assert 3 * met[0.0] < met[0.8]
    assert result.best_state[1] == 0.8


def test_the_proposer_sees_other_failures_of_its_parent_each_time():
    world = World()
    world.search(budget=30)
    seen = {}
    for context in filter(operator.attrgetter("parent"), world.contexts):
        assert 1 <= len(context.examples) <= 5
        for shown in context.examples:
            assert (shown.score, shown.feedback) == (0, f"on {shown.example}")
            assert not world.passes(context.parent.state, shown.example)
        seen.setdefault(context.parent.node, []).append({it.example for it in context.examples})
    siblings = [sets for sets in seen.values() if len(sets) > 1]
    assert siblings
    assert all(first.isdisjoint(second) for first, second, *_ in siblings)


def test_an_example_that_prompted_a_change_does_not_flatter_it():
    def memorise(parent, context):
        return (parent or "") + "".join(f"<{shown.example}>" for shown in context.examples)

    def score(known, example):
        return float(f"<{example}>" in known or example % 2 == 0)

    excesses = []
    for seed in range(10):
        examples = random.Random(seed).sample(range(1000), 1000)
        result = tq.search(memorise, score=score, examples=examples, start=[("", None)], budget=10)
        excesses.append(result.best_score - fmean(score(result.best_state, it) for it in examples))
    assert abs(fmean(excesses)) < 0.04


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("limit", [{"budget": 8}, {"max_cost": 500}, {"time_limit": 500}])
def test_the_holdout_is_scored_last_for_the_winner_and_the_start(limit, concurrency):
    world = World(1)
    result = world.simulate(holdout=TEST, concurrency=concurrency, **limit)
    assert result.stop_reason == next(iter(limit))
    assert result.cost == world.bill <= limit.get("max_cost", math.inf)
    held_out = [(answer, it) for answer in {result.best_state, (0, 0.3)} for it in TEST]
    assert sorted(world.bought[-len(held_out) :]) == sorted(held_out)
    assert all(example in TRAIN for _, example in world.bought[: -len(held_out)])
    assert result.holdout.examples == len(TEST)
    assert result.holdout.score == pytest.approx(world.truth(result.best_state, TEST))
    assert result.holdout.start_score == pytest.approx(world.truth((0, 0.3), TEST))


def test_the_holdout_changes_no_choice():
    plain, held = World().search(budget=10), World().search(budget=10, holdout=TEST)
    assert (plain.best_state, plain.best_score) == (held.best_state, held.best_score)
    assert plain.holdout is None


def test_a_holdout_that_the_money_cannot_cover_is_scored_in_part():
    world = World(1)
    result = world.search(max_cost=200, holdout=range(1000, 2000))
    assert world.bill <= 200
    assert 70 <= result.holdout.examples < 200


def test_a_target_is_confirmed_on_examples_and_then_the_holdout_is_scored():
    world = World(2)
    result = world.search(max_cost=20_000, target_score=0.5, holdout=TEST)
    assert result.stop_reason == "target_score"
    assert world.truth(result.best_state) >= 0.5
    assert result.holdout.examples == len(TEST)


def test_an_example_that_always_raises_loses_no_answer():
    world = World()

    def score(answer, example):
        if example % 20 == 0:
            raise ValueError("a malformed row")
        return world.score(answer, example)

    result = world.search(budget=25, score=score)
    assert (len(result.tree), result.unscored) == (27, [])
    assert world.truth(result.best_state) > 0.4
    assert abs(result.best_score - world.truth(result.best_state)) < 0.15


@pytest.mark.parametrize("first", [0, 3, 7])
def test_an_answer_that_raises_on_many_examples_cannot_win(first):
    answers = iter(["steady"] * first + ["brittle"] + ["steady"] * (7 - first))

    def score(answer, example):
        if answer == "steady":
            return 0.5 + example / 1e4
        return 1 / (example % 3 != 0)

    result = tq.search(lambda parent: next(answers), score=score, examples=TRAIN, budget=8)
    assert result.best_state == "steady"


def test_no_score_on_an_example_counts_as_the_worst():
    answers = iter([3, 10, 2])
    result = tq.search(
        lambda parent: next(answers),
        score=lambda every, example: 1.0 if example % every else None,
        examples=range(30),
        budget=3,
    )
    assert (result.best_state, result.best_score) == (10, pytest.approx(0.9))


def test_a_scorer_that_always_raises_stops_the_search():
    with pytest.raises(ZeroDivisionError) as caught:
        World().search(budget=1000, score=lambda answer, example: 1 / 0, holdout=TEST)
    assert caught.value.search_result.calls < 20


def test_a_scorer_that_turns_calls_away_is_waited_for():
    class Busy(Exception):
        status_code = 429

    world, calls = World(), iter(range(10**6))

    def score(answer, example):
        if next(calls) % 3 == 0:
            raise Busy
        return world.score(answer, example)

    result = world.simulate(max_cost=400, score=score, holdout=TEST, concurrency=4)
    assert (result.failures, result.stop_reason) == (0, "max_cost")
    assert result.holdout.examples == len(TEST)
    assert len(set(world.bought)) == len(world.bought)


def test_a_resume_buys_nothing_twice_but_its_check_of_the_scorer(tmp_path):
    world, options = World(), {"checkpoint": tmp_path / "run.db", "task": "t", "holdout": TEST}

    def interrupted(answer, example):
        if len(world.bought) == 150:
            raise KeyboardInterrupt
        return world.score(answer, example)

    with pytest.raises(KeyboardInterrupt):
        world.search(max_cost=600, score=interrupted, **options)
    result = world.search(max_cost=600, **options)
    assert result.cost == world.bill <= 600
    assert result.holdout.examples == len(TEST)
    checks = sum(record.action == "check" for record in result.records)
    assert len(world.bought) - len(set(world.bought)) == checks <= 2
    stored = tq.load(options["checkpoint"]).tree
    assert stored.best().estimate == result.best_score


def test_a_finished_search_with_a_declared_scorer_resumes_for_nothing(tmp_path):
    world, options = World(), {"checkpoint": tmp_path / "run.db", "task": "t", "holdout": TEST}

    def score(answer, example):
        return world.score(answer, example)

    score.score_settings = "version 1"
    first = world.search(budget=6, score=score, **options)
    again = world.search(budget=6, score=score, **options)
    assert (again.cost, again.holdout) == (first.cost, first.holdout)
    other = world.search(budget=6, score=score, **options | {"holdout": range(2000, 2010)})
    assert (other.best_score, other.holdout.examples) == (first.best_score, 10)


@pytest.mark.parametrize("change", ["examples", "scorer"])
def test_changed_examples_or_a_changed_scorer_retire_the_scores(tmp_path, capsys, change):
    world, options = World(), {"checkpoint": tmp_path / "run.db", "task": "t", "budget": 6}
    world.search(examples=range(20), **options)
    if change == "examples":
        result = world.search(examples=range(30, 50), **options)
        expected = world.truth(result.best_state, range(30, 50))
    else:
        result = world.search(examples=range(20), score=lambda it, _: 5 - it[1], **options)
        expected = max(5 - node.state[1] for node in result.tree.get_nodes()[1:])
    assert "lose their scores" in capsys.readouterr().err
    assert result.best_score == pytest.approx(expected)
    assert len(world.contexts) == 6
    with pytest.raises(tq.CheckpointError, match="give examples="):
        world.search(examples=None, **options)


def test_a_noisy_scorer_is_not_taken_for_a_changed_one(tmp_path, capsys):
    for seed in range(4):
        world, options = World(seed, 0.2), {"checkpoint": tmp_path / "run.db", "task": seed}
        world.search(budget=3, **options)
        world.search(budget=4, **options)
    assert "lose their scores" not in capsys.readouterr().err


@pytest.mark.parametrize("make", [refiner, arefiner])
def test_a_refiner_shows_its_model_the_worst_examples(make):
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return "Know: " + " ".join(word for word in words if word in prompt)

    def score(text, word):
        return word in text, f"it lacks {word}"

    words = [f"word{letter}" for letter in "abcdefghijkl"]
    result = tq.search(
        make(model, "List the words.", score),
        examples=words,
        holdout=["unseen"],
        start=[("Know:", 0.9)],
        budget=12,
    )
    assert "Score: 0 (higher is better)\n\nIt did poorly on this example.\n<example>" in prompts[0]
    assert prompts[0].count("it lacks word") == 5
    assert not any("unseen" in prompt for prompt in prompts)
    assert (result.best_score, result.holdout.score) == (1, 0)


def test_the_scorer_may_be_async_and_may_run_in_another_process():
    world = World()

    async def score(answer, example):
        await asyncio.sleep(0)
        return world.passes(answer, example)

    options = world.options(score=score, budget=4, concurrency=4)
    assert asyncio.run(tq.asearch(world.propose, **options)).best_node.measurements >= 32
    with ProcessPoolExecutor(1) as pool:
        options = {"score": operator.mul, "score_executor": pool, "examples": (1, 2, 6)}
        assert tq.search(lambda parent: 2, budget=1, **options).best_score == pytest.approx(6)


@pytest.mark.parametrize("algorithm", [tq.ABMCTSA, tq.ABMCTSM, tq.StandardMCTS, bench.REx])
def test_it_works_with_other_algorithms(algorithm):
    world = World(3)
    result = world.simulate(max_cost=600, algorithm=algorithm(), concurrency=3)
    assert abs(result.best_score - world.truth(result.best_state)) <= 3 * result.best_error + 1e-9


def test_scores_may_be_minimised_and_of_any_size():
    for scale in (1e-200, 1e200):
        answers = iter([5, 3, 4, 9])
        result = tq.search(
            lambda parent, answers=answers: next(answers),
            score=lambda answer, example, scale=scale: scale * (answer + example),
            examples=range(5),
            budget=4,
            direction="minimize",
        )
        assert (result.best_state, result.best_score / scale) == (3, pytest.approx(5))


def test_any_finite_scores_give_finite_estimates():
    values = [0.0, 1.0, 5e-324, 1e-300, 1e300, 1.7e308, -1.7e308, None]
    for seed in range(25):
        rng = random.Random(seed)
        choices = rng.sample(values, rng.randint(1, 4))
        result = tq.search(
            lambda parent, context: "an answer",
            score=lambda answer, example, rng=rng, choices=choices: rng.choice(choices),
            examples=range(rng.choice([1, 2, 40])),
            holdout=range(3),
            budget=6,
        )
        for node in result.tree.get_nodes()[1:]:
            assert math.isfinite(node.estimate or 0)
            assert math.isfinite(node.error or 0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"examples": "abc"}, TypeError, "examples must be a sequence.*not a str"),
        ({"examples": {"q": "a"}}, TypeError, "not a dict"),
        ({"holdout": 3}, TypeError, "holdout must be a sequence"),
        ({"examples": []}, ValueError, "examples is empty"),
        ({"examples": None, "holdout": TEST}, TypeError, "holdout= needs examples="),
        ({"score": None}, TypeError, "examples= needs score="),
        ({"rescore": True}, TypeError, "takes the place of rescore="),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        World().search(budget=5, **options)


def test_the_page_runs(tmp_path):
    assert "held-out examples, against 0.1 for the start" in run_examples(
        ROOT / "docs/examples.md", tmp_path
    )

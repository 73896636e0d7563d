"""What the default policy learns across the problems of a dataset."""

import itertools
import json
import random
import runpy
from collections import Counter
from statistics import mean, median

import pytest

import treequest as tq
from support import ROOT, simulate_dataset
from treequest.bench import TASKS
from treequest.calls.simulation import SimulatedWorkers


def cascade(count, first=0, prices=(1, 30), scores=(0, 1)):
    """The small model solves four problems in five, and the large one all."""

    def models(name):
        return {
            "large": lambda parent: tq.Outcome("an answer", scores[1], prices[1]),
            "small": lambda parent: tq.Outcome("an answer", scores[name % 5 > 0], prices[0]),
        }

    return {name: models(name) for name in range(first, first + count)}


@pytest.mark.parametrize("prices", [(1, 30), (0, 1)])
@pytest.mark.parametrize("concurrency", [1, 16])
def test_the_cheap_model_goes_first_and_the_dear_one_gets_the_rest(prices, concurrency):
    problems = cascade(100, prices=prices)
    result = tq.search_many(problems, budget=5000, target_score=1, concurrency=concurrency)
    calls = Counter(it.action for it in result.records)
    assert len(result.solved) == 100 and calls["large"] <= 20 + 2 * concurrency
    assert calls["small"] < 250


@pytest.mark.parametrize("limit", [{"budget": 5000}, {"max_cost": 20_000}])
def test_many_workers_waste_little_before_the_prices_are_known(limit):
    def model(price):
        return lambda parent: tq.Outcome("an answer", 1, price)

    models = {f"at {price}": model(price) for price in (100, 90, 80, 1)}
    # The cheap one is the last to be tried, and the slowest.
    workers = SimulatedWorkers(lambda call: 2.0 if call.action == "at 1" else 1.0)
    options = {**limit, "target_score": 1, "concurrency": 32}
    result = simulate_dataset(dict.fromkeys(range(300), models), options, workers)
    assert len(result.solved) == 300 and workers.time < 40
    assert sum(it.action != "at 1" for it in result.records) <= 8


@pytest.mark.parametrize("failures", [1, 2, 3])
def test_a_cheap_model_whose_first_calls_fail_is_tried_again(failures):
    calls = itertools.count()

    def small(parent):
        if next(calls) < failures:
            raise ConnectionResetError
        return tq.Outcome("an answer", 1, 1)

    models = {"small": small, "large": lambda parent: tq.Outcome("an answer", 1, 30)}
    result = tq.search_many(dict.fromkeys(range(200), models), budget=1000, target_score=1)
    assert len(result.solved) == 200 and result.cost < 800


@pytest.mark.parametrize("failures", [1, 3, 5])
@pytest.mark.parametrize("problems", [1, 50])
def test_a_dear_model_does_not_spend_the_cap_while_a_cheap_one_recovers(failures, problems):
    rng, calls = random.Random(0), itertools.count()

    def model(price):
        def generate(parent):
            if price == 1 and next(calls) < failures:
                raise ConnectionResetError
            return tq.Outcome("an answer", rng.random(), price)

        return generate

    dataset = {name: {"small": model(1), "large": model(25)} for name in range(problems)}
    result = tq.search_many(dataset, max_cost=400, seed=0)
    assert sum(it.cost or 0 for it in result.records if it.action == "small") >= 200


def test_a_model_that_never_answers_gets_few_calls():
    def broken(parent):
        raise PermissionError

    problems = {name: {"broken": broken, **models} for name, models in cascade(200).items()}
    result = tq.search_many(problems, budget=1000, target_score=1)
    assert len(result.solved) == 200 and result.failures <= 15


def test_a_problems_last_call_goes_to_the_model_that_works():
    result = tq.search_many(cascade(100, prices=(1, 1000)), budget_each=3, target_score=1)
    assert len(result.solved) == 100
    assert sum(it.action == "large" for it in result.records) < 50


def test_with_no_costs_the_model_that_works_gets_the_calls():
    result = tq.search_many(cascade(100, prices=(None, None)), budget=500, target_score=1)
    assert len(result.solved) == 100 and result.calls < 110


def test_with_no_target_passed_problems_are_left_alone():
    result = tq.search_many(cascade(100), max_cost=850)
    assert all(it.best_score == 1 for it in result.values())


def calls_of(result):
    return [(it.problem, it.action, it.parent) for it in result.records]


def test_units_and_direction_change_no_choice():
    usual = tq.search_many(cascade(40), budget=500, target_score=1, seed=0)
    problems = cascade(40, prices=(2**-20, 30 * 2**-20), scores=(9000, 7000))
    other = tq.search_many(problems, budget=500, target_score=7000, direction="minimize", seed=0)
    assert calls_of(other) == calls_of(usual)


def test_a_resumed_run_remembers_the_lesson(tmp_path):
    options = {"budget": 1000, "target_score": 1, "checkpoint": tmp_path / "run.db"}
    tq.search_many(cascade(30), **options)
    result = tq.search_many(cascade(35), **options)
    assert [result[name].records[0].action for name in range(30, 35)] == ["small"] * 5


@pytest.mark.parametrize("refining_helps", [True, False])
def test_it_learns_whether_to_refine(refining_helps):
    rng = random.Random(0)

    def generate(parent):
        return "an answer", rng.random() < (0.4 if (parent is not None) == refining_helps else 0.04)

    result = tq.search_many(dict.fromkeys(range(150), generate), budget=500, target_score=1)
    later = [it.parent >= 0 for it in result.records if it.call > 0]
    assert mean(refines == refining_helps for refines in later) > 0.85


@pytest.mark.parametrize("unit", [1e-6, -1e6])
def test_calls_go_to_the_problems_that_still_gain(unit):
    def problem(name):
        rng = random.Random(name)

        def generate(parent):
            level = rng.random() if parent is None else parent + (name % 2) * rng.gauss(0, 1)
            return level, unit * (level + 5 * (name % 3))

        return generate

    direction = "maximize" if unit > 0 else "minimize"
    problems = {name: problem(name) for name in range(20)}
    result = tq.search_many(problems, budget=600, direction=direction, seed=0)
    assert sum(result[name].calls for name in range(1, 20, 2)) > 450


def test_refining_is_not_given_up_where_coarse_scores_hide_its_gains():
    for seed in range(4):
        problems = {
            it: TASKS["climb-coarse"].make(random.Random(100 * seed + it)) for it in range(20)
        }
        result = tq.search_many(problems, budget=1000, seed=seed)
        assert mean(it.best_score for it in result.values()) > 0.7


def test_a_busy_cheap_model_is_waited_for():
    class TooManyRequestsError(Exception):
        status_code = 429

    workers = SimulatedWorkers(lambda call: 1.0)

    def small(parent):
        if 3 < workers.time < 30:
            raise TooManyRequestsError
        return tq.Outcome("an answer", 1, 1)

    models = {"small": small, "large": lambda parent: tq.Outcome("an answer", 1, 30)}
    options = {"budget": 100, "target_score": 1, "concurrency": 4}
    result = simulate_dataset(dict.fromkeys(range(100), models), options, workers)
    assert any(it.status == "refused" for it in result.records)
    assert len(result.solved) == 100 and result.cost < 200


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benches")
    return runpy.run_path(str(ROOT / "benches" / "datasets.py"))


def record(name):
    path = ROOT.parent / "shared" / "records" / name
    if not path.exists():
        pytest.skip(f"{name} is not distributed with the project")
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    "limit", [{"budget_each": 8}, {"budget_each": 3}, {"budget": 656, "target_score": 1}]
)
def test_where_only_calls_are_limited_it_solves_more_than_taking_turns(benchmark, limit):
    ours, in_turn = benchmark["solved_beside_turns"](3, **limit)
    assert ours > in_turn


def test_a_dear_model_is_not_spent_on_passed_problems():
    result = tq.search_many(cascade(100), budget_each=8, seed=0)
    assert all(search.best_score == 1 for search in result.values())
    assert sum(call.action == "large" for call in result.records) < 60


@pytest.mark.parametrize("units", [[1, 10, 100, 1000] * 18, [1] * 9 + [1e6]])
def test_no_problem_takes_a_fifth_of_the_calls_for_its_scale(benchmark, units):
    assert max(benchmark["largest_share"](seed, units) for seed in range(3)) <= 0.2


def test_a_plain_best_buy_is_found_for_little_more_than_trying_each_model(benchmark):
    excesses = []
    for seed in range(9):
        simulated = benchmark["simulated_record"](seed, [97, 0, 0, 3])
        models = list(simulated["attempts"])
        money, trials = benchmark["beside_one_model"](simulated, seed, models, "best buy")
        excesses.append(money - trials)
    assert median(excesses) < 1.05


def test_the_savings_on_recorded_humaneval_attempts(benchmark):
    rows = benchmark["compare_on_humaneval"](record("humaneval_attempts.json"), 7, slice(None))
    medians = [list(map(median, zip(*runs, strict=True))) for runs in rows.values()]
    (cost, solved), (separate_cost, _), *single_models = medians
    assert separate_cost >= 5 * cost
    assert all(cost <= theirs and solved > their_solved for theirs, their_solved in single_models)


def test_one_model_does_as_well_as_taking_turns(benchmark):
    for found in record("gpt4_samples.json")["sets"]:
        pairs = benchmark["compare_with_turns"](found["problems"], 20, 5)
        assert mean(ours - theirs for ours, theirs in pairs) > -0.005

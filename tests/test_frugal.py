"""What `FrugalSearch` learns, and how it does against its rivals. Every run is seeded."""

import random
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean, geometric_mean

import pytest

import treequest as tq
from support import outline
from treequest.bench import TASKS, HillClimbing, Task, compare, recorded
from treequest.bench.catalogue import AB_MCTS
from treequest.bench.tasks.simulated import Simulation

RECORDS = Path(__file__).parents[2] / "shared" / "records" / "searches"
CLIMBS = {"pull": 0.04}


def searches(make, count=20, **options):
    options.setdefault("budget", 128)
    return [tq.search(make(random.Random(n)), seed=n, **options) for n in range(count)]


def draft_share(results):
    parents = [parent for result in results for parent, *_ in outline(result)]
    return parents.count(-1) / len(parents)


def quality(results):
    """The mean of each search's best true quality, whatever its scores said."""
    states = ([node.state for node in it.tree.get_nodes() if node.state] for it in results)
    return fmean(max(it.quality for it in found if it.grade is not None) for found in states)


def spent_on(action, results):
    records = [record for result in results for record in result.records]
    return sum(it.cost for it in records if it.action == action) / sum(it.cost for it in records)


def rescaled(make, change):
    def wrap(generate):
        def changed(parent):
            state, score = generate(parent)
            return state, None if score is None else change(score)

        return changed

    return lambda rng: {name: wrap(generate) for name, generate in make(rng).items()}


def test_it_is_the_default_and_learns_whether_refining_pays():
    climbs = searches(TASKS["climb"].make, target_score=0.95)
    assert isinstance(climbs[0].algorithm, tq.FrugalSearch)
    assert draft_share(climbs) < 0.3
    # Two thirds draft, and not more, by design. In real searches only a few refinements in a
    # hundred win, and yet those set the records, so losses must not end refining.
    # `test_little_is_lost_where_refinement_does_not_help` bounds what that costs on this task.
    assert draft_share(searches(TASKS["harm"].make)) > 0.6


def test_it_learns_which_action_drafts_and_which_refines():
    results = searches(TASKS["specialists"].make, target_score=0.95)
    nodes = [node for result in results for node in outline(result)]
    drafts = Counter(action for parent, action, *_ in nodes if parent == -1)
    refinements = Counter(action for parent, action, *_ in nodes if parent >= 0)
    assert drafts.most_common(1)[0][0] == "drafter"
    assert refinements["refiner"] > 0.7 * refinements.total()


@pytest.mark.parametrize("gain", [lambda depth: depth <= 4, lambda depth: 0.8**depth])
def test_it_leaves_a_line_that_stalls_or_gains_only_crumbs(gain):
    def make(rng):
        def generate(parent):
            depth, score = parent or (0, rng.gauss(0, 10))
            return (depth + 1, score + gain(depth)), score + gain(depth)

        return generate

    for result in searches(make, 5):
        assert len(result.tree.root.children) > 5


def test_running_trials_spread_a_batch():
    algo = tq.FrugalSearch(seed=0)
    state = algo.init_tree()
    for draft, refined in [(0.3, 0.6), (0.35, 0.59)]:
        algo.add_result(state, ("x", draft), action="a")
        algo.add_result(state, ("x", refined), parent=len(state.tree) - 2, action="a")
    alone = Counter()
    for _ in range(1000):
        state, trial = algo.ask(state, ["a"])
        alone[trial.node_to_expand] += 1
        state = algo.fail(state, trial.trial_id)
    together = Counter(trial.node_to_expand for trial in algo.ask_batch(state, 1000, ["a"])[1])
    assert together[3] > 2 * alone[3] and together[-1] > 0 and together[1] < alone[1]


@pytest.mark.parametrize("task", ["specialists-ceiling", "ceiling-coarse", "mixed"])
@pytest.mark.parametrize(
    ("change", "direction"),
    [
        (lambda score: score * 0.01, "maximize"),
        (lambda score: 0.99 + score * 1e-4, "maximize"),
        (lambda score: 500 - 300 * score, "minimize"),
        (lambda score: (2 * score - 1) * sys.float_info.max, "maximize"),
        (lambda score: score * 1e-280, "maximize"),
    ],
)
def test_scale_and_offset_change_no_choice(task, change, direction):
    def choices(change, **options):
        # Rounded, so that no change of scale makes two different scores equal.
        make = rescaled(TASKS[task].make, lambda score: change(round(score, 6)))
        return [[node[:2] for node in outline(it)] for it in searches(make, 4, **options)]

    assert choices(change, direction=direction) == choices(float)


@pytest.mark.parametrize("outlier", [1e9, -1e9])
def test_one_wild_outlier_barely_matters(outlier):
    def make(rng):
        generate, calls = TASKS["climb"].make(rng)["model"], iter(range(1000))

        def sometimes_wild(parent):
            state, score = generate(parent)
            return state, outlier if next(calls) == 5 else score

        return sometimes_wild

    assert quality(searches(make)) > 0.97


@pytest.mark.parametrize("scores_zero", [False, True])
def test_a_crash_costs_little_more_than_its_own_call(scores_zero):
    crashing = {"pull": 0.02, "crashes": [0.2, 0.2, 0.6]}
    task = Simulation({"model": crashing}, crash_scores_zero=scores_zero)
    calm = searches(Simulation({"model": {"pull": 0.02}}), 40, budget=48)
    crashed = quality(searches(task, 40, budget=60))
    assert crashed > quality(calm) - 0.05
    assert crashed > quality(searches(task, 40, budget=60, algorithm=HillClimbing())) - 0.05


def test_it_repairs_where_every_draft_crashes():
    task = Simulation({"model": {**CLIMBS, "crashes": [1, 0, 0.5]}})
    assert quality(searches(task, budget=60)) > 0.85


def test_a_dear_twin_costs_little_more_than_trying_it():
    twins = Simulation({"cheap": {**CLIMBS, "price": 1}, "dear": {**CLIMBS, "price": 25}})
    results = searches(twins, budget=None, max_cost=200)
    assert quality(results) > 0.98 and spent_on("dear", results) < 0.3
    assert spent_on("dear", searches(twins)) < 0.5


@pytest.mark.parametrize("limits", [{"budget": None, "max_cost": 1000}, {"budget": 200}])
@pytest.mark.parametrize("price", [0, 1])
def test_a_dear_model_is_used_where_it_earns_its_price(price, limits):
    weak = {**CLIMBS, "reach": 0.45, "price": price}
    task = Simulation({"cheap": weak, "dear": {**CLIMBS, "price": 10}})
    assert quality(searches(task, 10, **limits)) > 0.9


def test_it_minds_prices_under_ask_and_tell():
    algo, rng, actions = tq.FrugalSearch(seed=0), random.Random(0), []
    state = algo.init_tree()
    for _ in range(200):
        state, trial = algo.ask(state, ["dear", "cheap"])
        outcome = tq.Outcome("x", rng.random(), {"dear": 25, "cheap": 1}[trial.action])
        state = algo.tell(state, trial.trial_id, outcome)
        actions.append(trial.action)
    assert 1 <= actions.count("dear") <= 8


def test_an_action_that_often_fails_is_used_less():
    def make(rng):
        def flaky(parent):
            if rng.random() < 0.6:
                raise ValueError("no answer")
            return "x", rng.random()

        return {"flaky": flaky, "sound": lambda parent: ("x", rng.random())}

    actions = Counter(it.action for result in searches(make, 10) for it in result.records)
    assert actions["flaky"] < 0.2 * actions.total()


def test_it_builds_on_a_good_start_even_if_drafts_fail():
    def make(rng):
        def generate(parent):
            if parent is None:
                raise ValueError("nothing to edit")
            return (score := parent + rng.gauss(0, 1)), score

        return generate

    results = searches(make, budget=60, start=[(100, 100)])
    assert fmean(it.best_score for it in results) > 112


def test_pass_or_fail_where_refining_never_helps():
    def make(rng):
        return lambda parent: ("x", float(parent is None and rng.random() < 0.04))

    result = compare(["frugal", "ab-mcts-a"], {"task": Task(make)}, budget=64, seeds=150, workers=1)
    ours, theirs = (curve.mean for curve in result.curves)
    assert all(ours[calls] > theirs[calls] - 0.02 for calls in (15, 31, 63))


def compared(refinement_helps, seeds):
    # Rare successes are left to `benches/calls.py`, which runs enough seeds to judge them.
    tasks = [name for name in TASKS if "binary" not in name and name not in ("game24", "mixed")]
    tasks = [name for name in tasks if TASKS[name].refinement_helps == refinement_helps]
    return tasks, compare(["frugal", *AB_MCTS], tasks, seeds=seeds, workers=1)


def test_far_fewer_calls_where_refinement_helps():
    tasks, result = compared(True, 20)
    assert all(result[task, "frugal"].mean[-1] > result.default_target(task) for task in tasks)
    assert geometric_mean(result.saving(task, "frugal") for task in tasks) > 2.5


def test_little_is_lost_where_refinement_does_not_help():
    tasks, result = compared(False, 80)
    for task in tasks:
        assert result[task, "frugal"].mean[-1] > result.default_target(task) - 0.02


@pytest.mark.skipif(not RECORDS.is_dir(), reason="the records of real searches are not here")
def test_the_weights_still_suit_the_records_that_they_were_fitted_to():
    """This fails if a feature changes and the weights are not fitted again. It is no evidence of a
    saving on other tasks: `benches/calls.py --held-out` measures that, with minutes of fitting."""
    tasks = {path.stem: recorded(path) for path in sorted(RECORDS.glob("*.json"))}
    result = compare(["frugal", *AB_MCTS], tasks, budget=100, seeds=40, workers=1)
    assert geometric_mean(result.saving(task, "frugal") for task in tasks) > 1.5

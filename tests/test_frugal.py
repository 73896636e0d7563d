"""What `FrugalSearch` learns, and how it does against AB-MCTS. Every run is seeded."""

import random
from collections import Counter
from statistics import geometric_mean

import pytest

import treequest as tq
from support import outline
from treequest.bench import TASKS, compare
from treequest.bench.catalogue import AB_MCTS


def searches(task, **options):
    make = TASKS[task].make
    return [tq.search(make(random.Random(n)), budget=128, seed=n, **options) for n in range(20)]


def draft_share(results):
    parents = [parent for result in results for parent, *_ in outline(result)]
    return parents.count(-1) / len(parents)


def test_it_is_the_default_and_learns_whether_refining_pays():
    climbs = searches("climb", target_score=0.95)
    assert isinstance(climbs[0].algorithm, tq.FrugalSearch)
    assert draft_share(climbs) < 0.5 and draft_share(searches("harm")) > 0.8


def test_it_learns_which_action_drafts_and_which_refines():
    nodes = [node for result in searches("specialists") for node in outline(result)]
    drafts = Counter(action for parent, action, *_ in nodes if parent == -1)
    refinements = Counter(action for parent, action, *_ in nodes if parent >= 0)
    assert drafts.most_common(1)[0][0] == "drafter"
    assert refinements["refiner"] > 0.7 * refinements.total()


def test_it_leaves_a_stalled_line():
    def stalls_at_once(parent):
        depth = (parent or 0) + 1
        return depth, 0.1 * min(depth, 4)

    result = tq.search(stalls_at_once, budget=128, seed=0)
    assert len(result.tree.root.children) > 3


def test_running_trials_spread_a_batch():
    algo = tq.FrugalSearch(seed=0)
    state = algo.init_tree()
    for draft, refined in [(0.3, 0.6), (0.35, 0.59)]:
        algo.add_result(state, ("x", draft), action="a")
        algo.add_result(state, ("x", refined), parent=len(state.tree) - 2, action="a")
    parents = Counter(trial.node_to_expand for trial in algo.ask_batch(state, 300, ["a"])[1])
    assert min(parents[1], parents[3], parents[-1]) > 10


@pytest.mark.parametrize("held_out", [False, True])
def test_half_the_calls_where_refinement_helps_and_little_lost_elsewhere(held_out):
    # Rare successes are left to `benches/calls.py`, which runs enough seeds to judge them.
    tasks = [name for name, it in TASKS.items() if it.held_out == held_out]
    tasks = [name for name in tasks if "binary" not in name and name != "game24"]
    result = compare(["frugal", *AB_MCTS], tasks, seeds=80, workers=1)
    rival = {task: result.default_target(task) for task in tasks}
    assert all(result[task, "frugal"].mean[-1] > rival[task] - 0.02 for task in tasks)
    helped = [task for task in tasks if TASKS[task].refinement_helps]
    assert geometric_mean(result[it, "frugal"].calls_to(rival[it]) or 256 for it in helped) <= 64

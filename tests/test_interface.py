"""The interface of treequest 0.3.3, on every built-in algorithm."""

import copy
import dataclasses
import enum
import pickle
import re
import sys
from datetime import UTC, datetime, timedelta
from unittest import mock

import numpy as np
import pytest

import treequest as tq
from support import ACTIONS, ALGORITHMS, RANDOM, Greedy, each, grow, outline, run_python
from treequest.algos.ab_mcts_a.prob_state import BetaPrior
from treequest.algos.tree import Node, Tree

GENERATORS = {"a": lambda parent: ("from a", 0.25), "b": lambda parent: ("from b", 0.75)}


@each(ALGORITHMS)
def test_step_leaves_the_old_state_as_it_was(make):
    algo = make()
    states = [algo.init_tree()]
    for _ in range(20):
        states.append(algo.step(states[-1], GENERATORS))
    branch = algo.step(states[5], {"c": lambda parent: ("branched", 1.0)})
    for nodes, state in enumerate(states):
        assert outline(state) == outline(states[-1])[:nodes]
        assert len(state.tree.root.get_subtree_nodes()) == nodes + 1
        assert len(state.trial_store.finished_trials) == nodes
    assert outline(branch)[:5] == outline(states[5])
    assert tq.top_k(branch, algo, 1) == [("branched", 1.0)]
    assert tq.top_k(states[-1], algo, 1)[0][0] != "branched"


@each(ALGORITHMS)
def test_ask_tell_and_step_in_place_return_the_same_state(make):
    algo = make()
    state = algo.init_tree()
    asked, trials = algo.ask_batch(state, 7, ACTIONS)
    assert asked is state and len(trials) == 7 == len(state.trial_store.running_trials)
    assert algo.tell(state, trials[0].trial_id, ("x", 0.5)) is state
    assert algo.step(state, GENERATORS, inplace=True) is state
    assert len(state.tree) == state.tree.size == 3
    assert algo.ask_batch(state, 0, ACTIONS)[1] == []


@each(ALGORITHMS)
def test_repeated_or_unknown_tell_warns_and_changes_nothing(make, caplog):
    algo = make()
    state, trial = algo.ask(algo.init_tree(), ACTIONS)
    _, foreign = algo.ask(algo.init_tree(), ACTIONS)
    for trial_id in (foreign.trial_id, "nonsense", trial.trial_id, trial.trial_id):
        algo.tell(state, trial_id, (trial_id, 0.5))
    assert algo.get_state_score_pairs(state) == [(trial.trial_id, 0.5)]
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 3


def test_trial_is_a_frozen_dataclass():
    algo, root = tq.ABMCTSA(), object()
    state, trial = algo.ask(algo.init_tree(root), ["a"])
    assert re.fullmatch("[0-9A-HJKMNP-TV-Z]{26}", trial.trial_id)
    assert abs(datetime.fromisoformat(trial.created_at) - datetime.now(UTC)) < timedelta(minutes=1)
    assert trial.parent_state is root
    assert trial == tq.Trial(trial.trial_id, -1, "a", None, root, trial.created_at)
    assert list(vars(trial)) == list(dataclasses.asdict(trial))
    assert dataclasses.replace(trial, action="b").action == "b"
    with pytest.raises(dataclasses.FrozenInstanceError):
        trial.score = 1.0
    algo.tell(state, trial.trial_id, ("x", 0.5))
    finished = state.trial_store.finished_trials[trial.trial_id]
    assert (finished.trial_status, finished.score) == ("COMPLETE", 0.5)
    assert finished.completed_at >= finished.created_at == trial.created_at
    assert state.tree.get_node(0).trial_id == trial.trial_id


def test_trial_action_is_the_object_offered():
    model = enum.StrEnum("Model", "small")
    algo = tq.ABMCTSA()
    assert algo.ask(algo.init_tree(), model)[1].action is model.small


def test_top_k():
    algo = tq.ABMCTSA()
    state = algo.init_tree()
    for name, score in zip("wxyz", [0.5, 0.9, 0.5, 0.9], strict=True):
        algo.add_result(state, (name, score))
    assert [name for name, _ in tq.top_k(state, algo, 4)] == list("xzwy")
    assert tq.top_k(state, algo, 0) == []
    assert tq.top_k(state, algo, 1, ranking_fn=lambda pairs: pairs[::-1]) == [("z", 0.9)]
    for k in (5, 10**30):
        with pytest.raises(RuntimeError, match="cannot extract top"):
            tq.top_k(state, algo, k)


def test_tree_and_node_views():
    algo = tq.StandardMCTS()
    state = algo.init_tree()
    tree, root = state.tree, state.tree.root
    assert (root.state, root.score, root.expand_idx, root.depth) == (None, -1.0, -1, 0)
    assert root and root.is_root() and root.parent is None and root.children == []
    assert tree.best() is None
    first = tree.add_node(("first", 0.2), root, "mine")
    algo.add_result(state, ("second", 0.9), parent=first, action="a")
    algo.add_result(state, ("third", 0.9))
    second, third = tree.get_node(1), tree.get_node(2)
    assert first.parent is root and root.children == [first, third]
    assert (first.trial_id, first.action, second.action, second.depth) == ("mine", None, "a", 2)
    assert tree.best() is second and second.path() == [root, first, second]
    assert tree.get_nodes() == [root, first, second, third]
    assert tree.get_nodes() is not tree.get_nodes() and len(set(tree.get_nodes())) == 4
    assert root.get_subtree_nodes() == [root, third, first, second]
    assert state.visit_counts == {-1: 3, 0: 2, 1: 1, 2: 1}
    assert state.value_sums[0] == pytest.approx(1.1) and -1 not in state.priors
    assert state.priors[0] == pytest.approx(1 / (1 + np.exp(0.7)))
    assert {name: column.tolist() for name, column in tree.to_numpy().items()} == {
        "expand_idx": [0, 1, 2],
        "parent": [-1, 0, -1],
        "depth": [1, 2, 1],
        "score": [0.2, 0.9, 0.9],
        "action": [None, "a", None],
    }
    for missing in (3, -2):
        with pytest.raises(IndexError, match=f"no node {missing}"):
            tree.get_node(missing)
    with pytest.raises(ValueError, match="another tree"):
        tree.add_node(("stray", 0.5), algo.init_tree().tree.root)


def test_assigned_states_reach_generators_and_no_older_state():
    algo = tq.BestFirstSearchAlgo(num_samples=1)
    echo = {"a": lambda parent: (f"{parent}+", 0.5)}
    start = algo.init_tree()
    start.tree.root.state = "task"
    old = algo.step(start, echo)
    new = algo.step(old, echo)
    assert [it.parent_state for it in new.trial_store.finished_trials.values()] == ["task", "task+"]
    new.tree.root.state, new.tree.get_node(0).state, new.tree.get_node(1).state = "r", "x", "y"
    assert [it.parent_state for it in new.trial_store.finished_trials.values()] == ["r", "x"]
    assert algo.step(new, echo).tree.get_node(2).state == "y+"
    assert [node.state for node in old.tree.get_nodes()] == ["task", "task+"]


def test_attributes_added_to_a_state_are_copied_by_step():
    algo = tq.ABMCTSA()
    old = algo.init_tree()
    old.notes = ["kept"]
    algo.step(old, GENERATORS).notes.append("later")
    assert old.notes == ["kept"]


def test_queue_and_score_views():
    algo = tq.StandardMCTS()
    state = grow(algo, 3)
    queued = state.trial_store.next_nodes
    assert queued == {"a": [], "b": [state.tree.root], "c": [state.tree.root] * 2}
    assert not state.trial_store.is_queue_empty()
    assert grow(algo, 3, state).trial_store.is_queue_empty()
    state = grow(tq.MultiArmedBanditUCBAlgo(), 2)
    assert state.scores_by_action == {action: [score] for _, action, _, score in outline(state)}
    state = grow(tq.ABMCTSA(model_selection_strategy="multiarm_bandit_ucb"), 1)
    assert state.all_rewards_store == {"a": [state.tree.best().score], "b": [], "c": []}


@each(RANDOM)
def test_numpy_seeding_makes_selection_repeatable(make):
    def run(seed):
        np.random.seed(seed)
        return grow(make(), 60)

    assert outline(run(1)) == outline(run(1)) != outline(run(2))
    state, saved, batches = run(1), np.random.get_state(), []
    for _ in range(2):
        np.random.set_state(saved)
        batches.append(
            [
                (t.node_to_expand, t.action)
                for t in make().ask_batch(copy.deepcopy(state), 9, ACTIONS)[1]
            ]
        )
    assert batches[0] == batches[1]


@each(RANDOM)
def test_a_seeded_pickle_resumes_exactly(make):
    algo = make(seed=7)
    state = grow(algo, 600)
    restored = pickle.loads(pickle.dumps(state))
    assert outline(grow(algo, 600, restored, seed=1)) == outline(grow(algo, 600, state, seed=1))
    assert outline(grow(make(seed=8), 600)) != outline(state)[:600]


@each(ALGORITHMS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_keep_pending_trials_and_are_independent(make, clone):
    algo = make()
    state, trial = algo.ask(grow(algo, 12), ACTIONS)
    algo_copy, state_copy = clone((algo, state))
    assert state_copy.trial_store.running_trials == {trial.trial_id: trial}
    assert state_copy.trial_store.finished_trials == state.trial_store.finished_trials
    algo_copy.tell(state_copy, trial.trial_id, ("late", 0.5))
    assert (len(state.tree), len(state_copy.tree)) == (13, 14)


def test_options_are_attributes_and_changing_them_takes_effect():
    config = tq.PriorConfig("beta", {"a": 2})
    assert tq.ABMCTSA("gaussian", prior_config=config).dist_type == "beta"
    assert config.get_params() == tq.PriorConfig("beta", BetaPrior(a=2)).get_params()
    algo = tq.MultiArmedBanditUCBAlgo[str](exploration_weight=0)
    state = algo.init_tree()
    for action, score in [("a", 0.9), ("a", 0.9), ("b", 0.8)]:
        algo.add_result(state, ("x", score), action=action)
    assert algo.ask(state, ["a", "b"])[1].action == "a"
    algo.exploration_weight = 5
    assert algo.ask(state, ["a", "b"])[1].action == "b"


def test_step_goes_through_overridden_and_patched_methods():
    class Doubting(tq.ABMCTSA[str]):
        def tell(self, state, trial_id, result):
            return super().tell(state, trial_id, (result[0], 0.0))

        def get_state_score_pairs(self, state):
            return [("mine", 1.0)]

    start = Doubting().init_tree()
    assert Doubting().step(start, GENERATORS).tree.best().score == 0.0 and len(start.tree) == 1
    assert tq.top_k(start, Doubting(), 1) == [("mine", 1.0)]
    algo = tq.StandardMCTS()
    for target in (algo, tq.StandardMCTS):
        with mock.patch.object(target, "ask_batch", side_effect=KeyError), pytest.raises(KeyError):
            algo.step(algo.init_tree(), GENERATORS)
        algo = tq.StandardMCTS()


def test_a_users_own_algorithm():
    algo = Greedy()
    state = grow(algo, 9)
    assert tq.top_k(state, algo, 1) == [(state.tree.best().state, state.tree.best().score)]
    state, trial = algo.ask(state, ACTIONS)
    assert trial.parent_state is state.tree.best().state
    algo.fail(state, trial.trial_id, "down")
    assert state.trial_store.finished_trials[trial.trial_id].error == "down"
    state.favourite = state.tree.get_node(3)
    restored = pickle.loads(pickle.dumps(state))
    assert restored.favourite is restored.tree.get_node(3) and outline(restored) == outline(state)
    tree = Tree[str].with_root_node()
    assert isinstance(tree.add_node(("x", -5), tree.root, validate_score_range=False), Node)


def test_import_and_search_load_nothing_heavy():
    program = """
import sys, treequest as tq
algo = tq.ABMCTSM()
algo.step(algo.init_tree(), {"a": lambda parent: ("x", 0.5)})
print(*{name.partition(".")[0] for name in sys.modules})
"""
    loaded = set(run_python("-c", program).split())
    # `logging` can bring in a helper that the standard library does not list as its own.
    at_start = set(run_python("-c", "import logging, sys; print(*sys.modules)").split())
    assert loaded - at_start - sys.stdlib_module_names == {"treequest"}
    assert not loaded & {"asyncio", "sqlite3"}

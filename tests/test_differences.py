"""Where treequest-rs differs from treequest 0.3.3 on purpose. See docs/migration.md."""

import copy
import threading
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

import treequest as tq
from support import ACTIONS, ALGORITHMS, QUEUED, RANDOM, Greedy, each, grow, outline


def choices(algo, state, count, actions=ACTIONS):
    return [(t.node_to_expand, t.action) for t in algo.ask_batch(state, count, actions)[1]]


@each(ALGORITHMS)
@pytest.mark.parametrize(
    ("result", "named"),
    [
        (("x", float("nan")), "NaN"),
        (("x", None), "None"),
        (("x", 1.5), "1.5"),
        (("x", "0.5"), "'0.5'"),
        (("x", np.str_("0.5")), "0.5"),
        (("x", 10**400), "1000"),
        ((None, 0.5), "None"),
        ("xy", "'xy'"),
        (("x", 0.5, 3), "pair"),
    ],
)
def test_a_bad_result_changes_nothing_and_can_be_told_again(make, result, named):
    algo = make()
    if named == "1.5" and make is tq.FrugalSearch:
        result, named = ("x", float("inf")), "inf"
    state, trial = algo.ask(algo.init_tree(), ACTIONS)
    with pytest.raises(ValueError, match=named) as caught:
        algo.tell(state, trial.trial_id, result)
    assert isinstance(caught.value, RuntimeError) and caught.value.result is result
    algo.tell(state, trial.trial_id, ["x", 0.5])
    assert algo.get_state_score_pairs(state) == [("x", 0.5)]


@pytest.mark.parametrize("score", [np.float32(0.5), np.int64(1), Decimal("0.5"), 1, True, np.True_])
def test_scores_are_stored_as_floats(score):
    algo = tq.ABMCTSA()
    stored = algo.step(algo.init_tree(), {"a": lambda parent: ("x", score)}).tree.best().score
    assert type(stored) is float and stored == score


def test_step_shares_states_and_deepcopy_copies_them():
    algo, lock, draft = tq.ABMCTSA(), threading.Lock(), ["draft"]
    old = algo.step(algo.init_tree(), {"a": lambda parent: (lock, 0.5)})
    assert algo.step(old, {"a": lambda parent: (lock, 0.5)}).tree.get_node(0).state is lock
    copied = copy.deepcopy(algo.add_result(algo.init_tree(), (draft, 0.5))).tree.best().state
    assert copied == draft and copied is not draft


@each(RANDOM)
@pytest.mark.parametrize("inplace", [False, True])
def test_a_raising_generator_leaves_no_trial_and_the_retry_draws_afresh(make, inplace):
    algo, parents = make(seed=0), []
    state = grow(algo, 40)

    def broken(parent):
        parents.append(parent)
        raise ConnectionError

    for _ in range(30):
        with pytest.raises(ConnectionError):
            algo.step(state, {"a": broken}, inplace=inplace)
    assert not state.trial_store.running_trials and len(state.tree) == 41
    assert len(set(parents)) > 1


@each(ALGORITHMS)
@pytest.mark.parametrize("before", [0, 1, 8])
def test_changed_actions(make, before):
    np.random.seed(0)
    algo = make()
    state, pending = algo.ask(grow(algo, before), ACTIONS)
    grow(algo, 300, state, actions=["x", "y"])
    assert {action for _, action, _, _ in outline(state)[before:]} == {"x", "y"}
    algo.tell(state, pending.trial_id, ("paid for", 0.5))
    assert outline(state)[-1][1:3] == (pending.action, "paid for")


@pytest.mark.parametrize("name", ["a-beta-stack", "m-stack"])
def test_stack_still_refines_nodes_of_withdrawn_actions_or_of_none(name):
    algo = RANDOM[name](seed=0)
    state = algo.add_result(algo.init_tree(), ("seed", 0.9))
    algo.add_result(state, ("old", 0.9), action="withdrawn")
    assert set(choices(algo, state, 500, ["a"])) == {(-1, "a"), (0, "a"), (1, "a")}


def test_free_slots_go_out_before_repeats():
    algo = tq.StandardMCTS()
    state = algo.init_tree()
    trials = [algo.ask(state, ACTIONS)[1] for _ in range(6)]
    assert [trial.action for trial in trials] == list("aabbcc")
    assert not algo.has_free_slot(state, ACTIONS)
    algo.fail(state, trials[3].trial_id, "timed out")
    failed = state.trial_store.finished_trials[trials[3].trial_id]
    assert (failed.trial_status, failed.error, len(state.tree)) == ("INVALID", "timed out", 1)
    assert algo.has_free_slot(state, ACTIONS)
    assert [algo.ask(state, ACTIONS)[1].action for _ in range(4)] == list("baab")


@each(QUEUED)
def test_surplus_results_are_kept_aside(make):
    algo = make()
    state, trials = algo.ask_batch(grow(algo, 7), 40, ACTIONS)
    for trial in reversed(trials):
        algo.tell(state, trial.trial_id, (trial.trial_id, 0.5))
    store = state.trial_store
    invalid = {key for key, it in store.finished_trials.items() if it.trial_status == "INVALID"}
    assert invalid and store.discarded_results == {key: (key, 0.5) for key in invalid}
    assert len(state.tree) - 8 + len(invalid) == 40
    assert copy.deepcopy(state).trial_store.discarded_results == store.discarded_results


@each(ALGORITHMS)
def test_states_are_never_compared_hashed_or_tested(make):
    class Opaque:
        __hash__ = __eq__ = __lt__ = __bool__ = __len__ = None

    algo = make()
    state = algo.init_tree(Opaque())
    for _ in range(40):
        state = algo.step(state, {"a": lambda parent: (Opaque(), 0.5)})
    assert tq.top_k(state, algo, 3)[0][0] is state.tree.get_node(0).state


@each(QUEUED)
def test_ties_go_to_the_earliest_node(make):
    algo = make()
    state = algo.init_tree()
    for score in (-0.0, 0.0, 0.0, 0.0, 0.0):
        algo.add_result(state, ("x", score))
    assert choices(algo, state, 1) == [(0, "a")]


@each(ALGORITHMS)
@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda a, s: a.ask(s, "gpt"), TypeError, "'gpt'"),
        (lambda a, s: a.ask(s, []), ValueError, "no actions"),
        (lambda a, s: a.step(s, {}), ValueError, "no actions"),
        (lambda a, s: a.step(s, len), TypeError, "must map"),
        (lambda a, s: a.ask(s, ["a", "a"]), ValueError, "more than once"),
        (lambda a, s: a.ask(s, ["a", 3]), TypeError, "text, not 3"),
        (lambda a, s: a.ask_batch(s, -1, ["a"]), ValueError, "batch_size"),
        (lambda a, s: a.ask_batch(s, 10**12, ["a"]), ValueError, "10000000"),
        (lambda a, s: a.ask_batch(s, 1.5, ["a"]), TypeError, "batch_size"),
        (lambda a, s: tq.top_k(s, a, -1), ValueError, "k must"),
        (lambda a, s: a.ask(None, ["a"]), TypeError, "init_tree"),
        (lambda a, s: a.ask(Greedy().init_tree(), ["a"]), TypeError, "belongs to Tree"),
        (lambda a, s: a.add_result(s, ("x", 0.5), parent=9), IndexError, "no node 9"),
    ],
)
def test_bad_arguments_name_their_cause(make, call, error, cause):
    algo = make()
    state = algo.init_tree()
    with pytest.raises(error, match=cause):
        call(algo, state)
    assert not state.trial_store.running_trials
    assert algo.ask(state, (name for name in ACTIONS))[1].action in ACTIONS


def test_another_algorithms_state_is_refused():
    state = grow(tq.StandardMCTS(), 3)
    for call in (tq.ABMCTSA().get_state_score_pairs, lambda it: tq.ABMCTSA().ask(it, ACTIONS)):
        with pytest.raises(TypeError, match="StandardMCTS, so ABMCTSA"):
            call(state)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: tq.ABMCTSA("normal"), "dist_type"),
        (lambda: tq.ABMCTSA(model_selection_strategy="best"), "model_selection_strategy.*stack"),
        (lambda: tq.ABMCTSA(reward_average_priors=1.5), "reward_average_priors"),
        (lambda: tq.ABMCTSA(reward_average_priors="0.5"), "reward_average_priors"),
        (lambda: tq.ABMCTSA(prior_config=tq.PriorConfig("beta", {"a": 0})), "a must be positive"),
        (lambda: tq.ABMCTSA(prior_config=tq.PriorConfig("beta", {"m": 0})), "'m'"),
        (lambda: tq.ABMCTSA(seed=0.5), "seed"),
        (lambda: tq.ABMCTSM(same_score_proportion_threshold=2), "same_score"),
        (lambda: tq.StandardMCTS(samples_per_action=0), "samples_per_action"),
        (lambda: tq.StandardMCTS(samples_per_action=10**12), "samples_per_action.*10000000"),
        (lambda: tq.StandardMCTS(exploration_weight=float("nan")), "exploration_weight"),
        (lambda: tq.TreeOfThoughtsBFSAlgo(breadth_limit=6), "at least breadth_limit"),
        (lambda: tq.BestFirstSearchAlgo(num_samples=2.5), "num_samples"),
    ],
)
def test_bad_options_name_their_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


@pytest.mark.parametrize("dist_type", ["gaussian", "beta"])
def test_average_priors_as_an_int_or_a_partial_dict(dist_type):
    def share_of_a(priors):
        algo = tq.ABMCTSA(dist_type, priors, seed=0)
        state = algo.add_result(algo.init_tree(), ("x", 0.5), action="b")
        return Counter(action for _, action in choices(algo, state, 4000, ["a", "b"]))["a"] / 4000

    assert share_of_a(1) == share_of_a(1.0) > share_of_a(None) + 0.1
    assert share_of_a({"a": 1}) > share_of_a(None) + 0.1
    assert share_of_a({"other": 1}) == share_of_a(None)

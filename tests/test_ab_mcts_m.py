"""AB-MCTS-M as a user sees it. Its sampler is tested in rust/core/tests/mixed_model.rs."""

import random
from collections import Counter

import pytest

import treequest as tq
from support import outline
from treequest.algos.ab_mcts_m.algo import ABMCTSMAdvancedConfig

STRATEGIES = ["multiarm_bandit_thompson", "multiarm_bandit_ucb", "stack"]


def calls_by_action(algo, means, noise, calls=200):
    rng = random.Random(0)
    generators = {
        name: lambda parent, mean=mean: ("x", mean + rng.uniform(-noise, noise))
        for name, mean in means.items()
    }
    state = algo.init_tree()
    for _ in range(calls):
        state = algo.step(state, generators)
    return Counter(action for _, action, _, _ in outline(state))


@pytest.mark.parametrize("seed", range(10))
def test_the_better_action_gets_most_calls(seed):
    assert calls_by_action(tq.ABMCTSM(seed=seed), {"weak": 0.1, "good": 0.8}, 0.1)["good"] > 170


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("centre", [1000, -50])
def test_scores_far_from_the_unit_range(strategy, centre):
    algo = tq.ABMCTSM(
        reward_average_priors=centre,
        model_selection_strategy=strategy,
        _advanced_config=ABMCTSMAdvancedConfig(False, 20, 20, 30),
        seed=0,
    )
    assert calls_by_action(algo, {"weak": centre - 40, "good": centre + 30}, 10)["good"] > 110


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("scores", [[0.0], [1.0], [0, 1], [1e6, 1e6 + 1], [-1e308, 1e308, 1e-300]])
def test_identical_and_extreme_scores_keep_selecting(strategy, scores):
    config = ABMCTSMAdvancedConfig(validate_reward_range=False)
    algo, rng = (
        tq.ABMCTSM(model_selection_strategy=strategy, _advanced_config=config),
        random.Random(0),
    )
    state = algo.init_tree()
    for _ in range(150):
        state = algo.step(state, dict.fromkeys("ab", lambda parent: ("x", rng.choice(scores))))
    assert state.tree.best().score == max(scores) and len(state.tree) == 151


def test_a_dict_of_priors_centres_each_action():
    algo = tq.ABMCTSM(reward_average_priors={"hyped": 0.9, "doubted": 0.1}, seed=0)
    state = algo.add_result(algo.init_tree(), ("x", 0.5), action="plain")
    _, trials = algo.ask_batch(state, 3000, ["doubted", "plain", "hyped"])
    ranking = Counter(trial.action for trial in trials).most_common()
    assert [action for action, _ in ranking] == ["hyped", "plain", "doubted"]


def test_pruning_rounds_half_to_even():
    def reaches_subtree(scores):
        algo = tq.ABMCTSM(seed=0)
        state = algo.init_tree()
        for parent, score in enumerate(scores, -1):
            algo.add_result(state, ("x", score), parent=parent)
        return any(trial.node_to_expand >= 0 for trial in algo.ask_batch(state, 200, ["a"])[1])

    assert not reaches_subtree([0.12, 0.125, 0.12, 0.9])
    assert reaches_subtree([0.13, 0.125, 0.13, 0.9])
    assert reaches_subtree([0.12, 0.12, 0.12])


@pytest.mark.parametrize("workers", [1, 5])
def test_batches_with_process_workers(workers):
    algo = tq.ABMCTSM(max_process_workers=workers)
    state = algo.init_tree()
    for _ in range(10):
        state, trials = algo.ask_batch(state, 5, ["a", "b"])
        for trial in trials:
            state = algo.tell(state, trial.trial_id, ("x", random.random()))
    assert len(tq.top_k(state, algo, 50)) == 50

"""AB-MCTS-M: adaptive branching with a mixed model."""

import os
from dataclasses import dataclass
from typing import Any

from treequest import _checks
from treequest.algos.action_choice import AveragePriors, describe_action_choice
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT

_CPU_COUNT = os.cpu_count() or 1


@dataclass(frozen=True)
class ABMCTSMAdvancedConfig:
    """The scales of the model's priors. With the range check off, any finite score is accepted."""

    validate_reward_range: bool = True
    prior_mu_alpha_sigma: float = 0.2
    prior_sigma_alpha_sigma: float = 0.2
    prior_sigma_y_sigma: float = 0.3


@dataclass(frozen=True)
class PruningConfig:
    min_subtree_size_for_pruning: int
    same_score_proportion_threshold: float


class ABMCTSMState(SearchState[NodeStateT]):
    """The state of an `ABMCTSM` search."""


class ABMCTSM(NativeAlgorithm[NodeStateT, ABMCTSMState[NodeStateT]]):
    """Thompson sampling under a model in which the subtrees of a node share what they learn.

    >>> import treequest as tq
    >>> algo = tq.ABMCTSM(seed=0)
    >>> state = algo.step(algo.init_tree(), {"model": lambda parent: ("an answer", 0.7)})
    >>> tq.top_k(state, algo, k=1)
    [('an answer', 0.7)]

    Args:
        enable_pruning: whether to stop descending into subtrees whose scores are mostly the same.
        reward_average_priors: the expected score of every action, or of each by name.
        model_selection_strategy: "multiarm_bandit_thompson", "multiarm_bandit_ucb" or "stack".
        min_subtree_size_for_pruning: smaller subtrees are never pruned.
        same_score_proportion_threshold: the share of equal scores at which one is pruned.
        max_process_workers: an upper bound on threads. Selection uses only the caller's.
        seed: gives each state its own random stream. Without it, `np.random.seed` applies.
    """

    _policy = "ABMCTSM"
    _state_class = ABMCTSMState

    def __init__(
        self,
        *,
        enable_pruning: bool = True,
        reward_average_priors: AveragePriors = None,
        model_selection_strategy: str = "multiarm_bandit_thompson",
        min_subtree_size_for_pruning: int = 4,
        same_score_proportion_threshold: float = 0.75,
        max_process_workers: int = _CPU_COUNT,
        _advanced_config: ABMCTSMAdvancedConfig | None = None,
        seed: int | None = None,
        direction: str | None = None,
        score_range: tuple[float, float] | None = None,
    ) -> None:
        self.enable_pruning = enable_pruning
        self.reward_average_priors = reward_average_priors
        self.model_selection_strategy = model_selection_strategy
        self.min_subtree_size_for_pruning = min_subtree_size_for_pruning
        self.same_score_proportion_threshold = same_score_proportion_threshold
        self.max_process_workers = _checks.integer("max_process_workers", max_process_workers, 1)
        self._advanced_config = _advanced_config or ABMCTSMAdvancedConfig()
        self.seed = seed
        self._set_scale(direction, score_range)

    @property
    def pruning_config(self) -> PruningConfig:
        return PruningConfig(
            self.min_subtree_size_for_pruning, self.same_score_proportion_threshold
        )

    def _describe(self) -> dict[str, Any]:
        config = self._advanced_config
        if not isinstance(config, ABMCTSMAdvancedConfig):
            raise TypeError(f"_advanced_config must be an ABMCTSMAdvancedConfig, not {config!r}")
        size = self.min_subtree_size_for_pruning
        share = self.same_score_proportion_threshold
        return {
            "pruning": {
                "enabled": bool(self.enable_pruning),
                "min_subtree_size": _checks.integer("min_subtree_size_for_pruning", size),
                "same_score_proportion": _checks.number("same_score_proportion_threshold", share),
            },
            "validate_reward_range": bool(config.validate_reward_range),
            "scales": {
                "mu": _checks.number("prior_mu_alpha_sigma", config.prior_mu_alpha_sigma),
                "sigma_alpha": _checks.number(
                    "prior_sigma_alpha_sigma", config.prior_sigma_alpha_sigma
                ),
                "sigma_y": _checks.number("prior_sigma_y_sigma", config.prior_sigma_y_sigma),
            },
            **describe_action_choice(self.reward_average_priors, self.model_selection_strategy),
        }

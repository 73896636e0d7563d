"""AB-MCTS-A: adaptive branching with conjugate posteriors."""

from typing import Any

from treequest import _core
from treequest.algos.ab_mcts_a.prob_state import PriorConfig
from treequest.algos.action_choice import AveragePriors, describe_action_choice
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class ABMCTSAAlgoState(SearchState[NodeStateT]):
    """The state of an `ABMCTSA` search."""

    @property
    def all_rewards_store(self) -> dict[str, list[float]]:
        """A copy of each action's scores."""
        return _core.scores_by_action(self.tree)


class ABMCTSA(NativeAlgorithm[NodeStateT, ABMCTSAAlgoState[NodeStateT]]):
    """At each node, Thompson sampling decides between a new child and going deeper.

    >>> import treequest as tq
    >>> algo = tq.ABMCTSA("beta", seed=0)
    >>> state = algo.step(algo.init_tree(), {"model": lambda parent: ("an answer", 0.7)})
    >>> tq.top_k(state, algo, k=1)
    [('an answer', 0.7)]

    Args:
        dist_type: "gaussian" or "beta".
        reward_average_priors: the expected score of every action, or of each by name.
        prior_config: the prior in full. It overrides `dist_type`.
        model_selection_strategy: "multiarm_bandit_thompson", "multiarm_bandit_ucb" or "stack".
        seed: gives each state its own random stream. Without it, `np.random.seed` applies.
    """

    _policy = "ABMCTSA"
    _state_class = ABMCTSAAlgoState

    def __init__(
        self,
        dist_type: str = "gaussian",
        reward_average_priors: AveragePriors = None,
        prior_config: PriorConfig | None = None,
        model_selection_strategy: str = "multiarm_bandit_thompson",
        *,
        seed: int | None = None,
        direction: str | None = None,
        score_range: tuple[float, float] | None = None,
    ) -> None:
        if prior_config is None:
            prior_config = PriorConfig(dist_type)
        self.prior_config = prior_config
        self.reward_average_priors = reward_average_priors
        self.model_selection_strategy = model_selection_strategy
        self.seed = seed
        self._set_scale(direction, score_range)

    @property
    def dist_type(self) -> str:
        return self.prior_config.dist_type

    @dist_type.setter
    def dist_type(self, dist_type: str) -> None:
        if getattr(getattr(self, "prior_config", None), "dist_type", None) != dist_type:
            self.prior_config = PriorConfig(dist_type)

    def _describe(self) -> dict[str, Any]:
        if not isinstance(self.prior_config, PriorConfig):
            raise TypeError(f"prior_config must be a PriorConfig, not {self.prior_config!r}")
        return {
            "prior": {self.dist_type: self.prior_config.get_params()},
            **describe_action_choice(self.reward_average_priors, self.model_selection_strategy),
        }

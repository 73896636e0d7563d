"""Monte Carlo tree search with a fixed branching factor."""

import math
from collections.abc import Mapping
from typing import Any

from treequest import _checks
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.algos.views import MetricMapping
from treequest.types import NodeId, NodeStateT


class MCTSState(SearchState[NodeStateT]):
    """The state of a `StandardMCTS` search."""

    @property
    def visit_counts(self) -> Mapping[NodeId, int]:
        return MetricMapping(self.tree, "visits", int)

    @property
    def value_sums(self) -> Mapping[NodeId, float]:
        return MetricMapping(self.tree, "value_sum", float)

    @property
    def priors(self) -> Mapping[NodeId, float]:
        """Each node's share of the softmax over its own and its siblings' scores."""
        return MetricMapping(self.tree, "prior", float)


class StandardMCTS(NativeAlgorithm[NodeStateT, MCTSState[NodeStateT]]):
    """Walks to a leaf by the PUCT rule, and samples each action `samples_per_action` times.

    >>> import treequest as tq
    >>> algo = tq.StandardMCTS(samples_per_action=3)
    >>> state = algo.step(algo.init_tree(), {"model": lambda parent: ("an answer", 0.7)})
    >>> tq.top_k(state, algo, k=1)
    [('an answer', 0.7)]
    """

    _policy = "StandardMCTS"
    _state_class = MCTSState

    def __init__(
        self,
        *,
        samples_per_action: int = 2,
        exploration_weight: float = math.sqrt(2),
        direction: str | None = None,
        score_range: tuple[float, float] | None = None,
    ) -> None:
        self.samples_per_action = samples_per_action
        self.exploration_weight = exploration_weight
        self._set_scale(direction, score_range)

    def _describe(self) -> dict[str, Any]:
        return {
            "samples_per_action": _checks.integer("samples_per_action", self.samples_per_action),
            "exploration_weight": _checks.number("exploration_weight", self.exploration_weight),
        }

"""A bandit over the actions, with no refinement."""

import math
from typing import Any

from treequest import _checks, _core
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class UCBState(SearchState[NodeStateT]):
    """The state of a `MultiArmedBanditUCBAlgo` search."""

    @property
    def scores_by_action(self) -> dict[str, list[float]]:
        """A copy of the scores of each action that has any."""
        return {
            name: scores for name, scores in _core.scores_by_action(self.tree).items() if scores
        }


class MultiArmedBanditUCBAlgo(NativeAlgorithm[NodeStateT, UCBState[NodeStateT]]):
    """Always drafts afresh, with the action whose upper confidence bound is highest.

    >>> import treequest as tq
    >>> algo = tq.MultiArmedBanditUCBAlgo()
    >>> state = algo.step(algo.init_tree(), {"model": lambda parent: ("an answer", 0.7)})
    >>> tq.top_k(state, algo, k=1)
    [('an answer', 0.7)]
    """

    _policy = "MultiArmedBanditUCBAlgo"
    _state_class = UCBState

    def __init__(
        self,
        *,
        exploration_weight: float = math.sqrt(2),
        direction: str | None = None,
        score_range: tuple[float, float] | None = None,
    ) -> None:
        self.exploration_weight = exploration_weight
        self._set_scale(direction, score_range)

    def _describe(self) -> dict[str, Any]:
        return {"exploration_weight": _checks.number("exploration_weight", self.exploration_weight)}

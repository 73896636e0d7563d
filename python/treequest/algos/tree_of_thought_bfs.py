"""The breadth-first search of Tree of Thoughts, on the ask and tell interface."""

from typing import Any

from treequest import _checks
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class ToTBFSState(SearchState[NodeStateT]):
    """The state of a `TreeOfThoughtsBFSAlgo` search."""


class TreeOfThoughtsBFSAlgo(NativeAlgorithm[NodeStateT, ToTBFSState[NodeStateT]]):
    """Gives each of the `breadth_limit` best nodes of a level about `size_limit` children.

    >>> import treequest as tq
    >>> algo = tq.TreeOfThoughtsBFSAlgo(breadth_limit=2, size_limit=4)
    >>> state = algo.step(algo.init_tree(), {"model": lambda parent: ("an answer", 0.7)})
    >>> tq.top_k(state, algo, k=1)
    [('an answer', 0.7)]
    """

    _policy = "TreeOfThoughtsBFSAlgo"
    _state_class = ToTBFSState

    def __init__(
        self,
        *,
        breadth_limit: int = 3,
        size_limit: int = 5,
        direction: str | None = None,
        score_range: tuple[float, float] | None = None,
    ) -> None:
        self.breadth_limit = breadth_limit
        self.size_limit = size_limit
        self._set_scale(direction, score_range)

    def _describe(self) -> dict[str, Any]:
        return {
            "breadth_limit": _checks.integer("breadth_limit", self.breadth_limit),
            "size_limit": _checks.integer("size_limit", self.size_limit),
        }

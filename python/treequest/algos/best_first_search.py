"""Best-first search."""

from typing import Any

from treequest import _checks
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class BFSState(SearchState[NodeStateT]):
    """The state of a `BestFirstSearchAlgo` search."""


class BestFirstSearchAlgo(NativeAlgorithm[NodeStateT, BFSState[NodeStateT]]):
    """Samples each action `num_samples` times on the best node not yet expanded.

    >>> import treequest as tq
    >>> algo = tq.BestFirstSearchAlgo(num_samples=3)
    >>> state = algo.step(algo.init_tree(), {"model": lambda parent: ("an answer", 0.7)})
    >>> tq.top_k(state, algo, k=1)
    [('an answer', 0.7)]
    """

    _policy = "BestFirstSearchAlgo"
    _state_class = BFSState

    def __init__(
        self,
        *,
        num_samples: int = 2,
        direction: str | None = None,
        score_range: tuple[float, float] | None = None,
    ) -> None:
        self.num_samples = num_samples
        self._set_scale(direction, score_range)

    def _describe(self) -> dict[str, Any]:
        return {"num_samples": _checks.integer("num_samples", self.num_samples)}

"""Baselines to measure against. They are ordinary algorithms, with the whole interface."""

from typing import Any

from treequest import _checks
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class RepeatedSampling(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Always drafts afresh. The actions take turns.

    >>> import treequest as tq
    >>> from treequest import bench
    >>> def count_up(parent):
    ...     return (depth := (parent or 0) + 1), depth / 10
    >>> tq.search(count_up, algorithm=bench.RepeatedSampling(), budget=8).best_score
    0.1
    """

    _policy = "RepeatedSampling"


class SequentialRefinement(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Always refines the latest answer. The actions take turns.

    >>> import treequest as tq
    >>> from treequest import bench
    >>> def count_up(parent):
    ...     return (depth := (parent or 0) + 1), depth / 10
    >>> tq.search(count_up, algorithm=bench.SequentialRefinement(), budget=8).best_score
    0.8
    """

    _policy = "SequentialRefinement"


class HillClimbing(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Always refines the best answer, and moves on a tie. The actions take turns.

    >>> import treequest as tq
    >>> from treequest import bench
    >>> def count_up(parent):
    ...     return (depth := (parent or 0) + 1), depth / 10
    >>> tq.search(count_up, algorithm=bench.HillClimbing(), budget=8).best_score
    0.8
    """

    _policy = "HillClimbing"


class MixedRule(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Four drafts, then hill climbing with one call in five a draft. The actions take turns.

    >>> import treequest as tq
    >>> from treequest import bench
    >>> def count_up(parent):
    ...     return (depth := (parent or 0) + 1), depth / 10
    >>> tq.search(count_up, algorithm=bench.MixedRule(), budget=8).best_score
    0.5
    """

    _policy = "MixedRule"


class REx(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Thompson sampling over every node (Tang et al., NeurIPS 2024). The actions take turns.

    A node with score h, refined N times, draws from `Beta(1 + c h, 1 + c (1 - h) + N)`.
    The root counts as a node with score 0.

    >>> import treequest as tq
    >>> from treequest import bench
    >>> tq.search(lambda parent: ("an answer", 0.7), algorithm=bench.REx(c=10), budget=8).calls
    8
    """

    _policy = "REx"

    def __init__(self, *, c: float = 20.0, seed: int | None = None) -> None:
        self.c = c
        self.seed = seed
        self._compile()

    def _describe(self) -> dict[str, Any]:
        return {"c": _checks.number("c", self.c)}

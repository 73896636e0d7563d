"""Baselines to measure against. They are ordinary algorithms, with the whole interface."""

from typing import Any

from treequest import _checks
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class RepeatedSampling(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Always drafts afresh. The actions take turns."""

    _policy = "RepeatedSampling"


class SequentialRefinement(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Always refines the latest answer. The actions take turns."""

    _policy = "SequentialRefinement"


class REx(NativeAlgorithm[NodeStateT, SearchState[NodeStateT]]):
    """Thompson sampling over every node (Tang et al., NeurIPS 2024). The actions take turns.

    A node with score h, refined N times, draws from `Beta(1 + c h, 1 + c (1 - h) + N)`.
    The root counts as a node with score 0.
    """

    _policy = "REx"

    def __init__(self, *, c: float = 20.0, seed: int | None = None) -> None:
        self.c = c
        self.seed = seed
        self._compile()

    def _describe(self) -> dict[str, Any]:
        return {"c": _checks.number("c", self.c)}

"""A search that aims at the best single answer, in the fewest calls."""

from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class FrugalState(SearchState[NodeStateT]):
    """The state of a `FrugalSearch`."""


class FrugalSearch(NativeAlgorithm[NodeStateT, FrugalState[NodeStateT]]):
    """Refines the line of answers most likely to raise the best score, and restarts on a stall.

    It learns what drafting and refining gain with each action, so there is nothing to tune.

    Args:
        seed: gives each state its own random stream. Without it, `np.random.seed` applies.
        direction: "maximize" (the default) or "minimize".
    """

    _policy = "FrugalSearch"
    _state_class = FrugalState

    def __init__(self, seed: int | None = None, *, direction: str | None = None) -> None:
        self.seed = seed
        self._set_scale(direction, None)

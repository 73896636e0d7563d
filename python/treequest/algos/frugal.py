"""A search that aims at the best single answer, for the least money."""

from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.types import NodeStateT


class FrugalState(SearchState[NodeStateT]):
    """The state of a `FrugalSearch`."""


class FrugalSearch(NativeAlgorithm[NodeStateT, FrugalState[NodeStateT]]):
    """Spends each call where the best score should rise the most for the money.

    It learns what drafting and refining gain, and what each action costs, so there is nothing to
    tune. Scores may be on any scale.

    >>> import treequest as tq
    >>> algorithm = tq.FrugalSearch(seed=0, direction="minimize")
    >>> state, trial = algorithm.ask(algorithm.init_tree(), ["small model", "large model"])
    >>> state = algorithm.tell(state, trial.trial_id, tq.Outcome("a program", 184.0, cost=0.02))
    >>> tq.top_k(state, algorithm, k=1)
    [('a program', 184.0)]

    Args:
        seed: gives each state its own random stream. Without it, `np.random.seed` applies.
        direction: "maximize" (the default) or "minimize".
    """

    _policy = "FrugalSearch"
    _state_class = FrugalState

    def __init__(self, seed: int | None = None, *, direction: str | None = None) -> None:
        self.seed = seed
        self._set_scale(direction, None)

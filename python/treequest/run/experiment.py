"""What `bench.compare` gives back for a dataset."""

from typing import Any, Generic

from treequest.run.curves import Curve, Entry
from treequest.run.dataset import DatasetResult, arms_of, describe_run
from treequest.store.database import PathLike
from treequest.tables import Table
from treequest.types import NodeStateT


class Experiment(Generic[NodeStateT]):
    """Several algorithms on one dataset. It prints as a table.

    `metric`, `k` and `missing` are everywhere as for `DatasetResult.curve`.

    >>> from treequest import bench
    >>> count_up = {"up": lambda parent: ((parent or 0) + 1,) * 2}
    >>> experiment = bench.compare(["hill", "repeated"], problems=count_up, budget_each=3)
    >>> experiment.calls, experiment.searches["hill", 0, "up"].best_state
    (6, 3)
    """

    def __init__(self, searches: DatasetResult[Entry, NodeStateT]) -> None:
        self.searches = searches
        """Each search by `(algorithm, seed, problem)`, with all the records and errors."""
        self.calls = searches.calls
        self.cost = searches.cost
        self.stop_reason = searches.stop_reason

    def curves(
        self, metric: str | None = None, *, k: int = 1, missing: float | None = None
    ) -> dict[str, Curve]:
        """By algorithm, the mean over problems and seeds after each search's first n calls.

        >>> from treequest import bench
        >>> count_up = {"up": lambda parent: ((parent or 0) + 1,) * 2}
        >>> experiment = bench.compare(["hill", "repeated"], problems=count_up, budget_each=3)
        >>> experiment.curves()["hill"].mean
        [0.0, 1.0, 2.0, 3.0]
        """
        return arms_of(self.searches).curves(metric, k, missing)

    def table(
        self, metric: str | None = None, *, k: int = 1, missing: float | None = None
    ) -> Table:
        """A row per algorithm, for this metric, or else for the score and for every metric.

        >>> from treequest import bench
        >>> count_up = {"up": lambda parent: ((parent or 0) + 1,) * 2}
        >>> experiment = bench.compare(["hill", "repeated"], problems=count_up, budget_each=3)
        >>> experiment.table()["against_best"]
        [None, -2.0]
        """
        arms = arms_of(self.searches)
        return arms.table([None, *arms.metrics()] if metric is None else [metric], k, missing)

    def plot(
        self,
        path: PathLike | None = None,
        metric: str | None = None,
        *,
        k: int = 1,
        missing: float | None = None,
    ) -> Any:
        """Draws `curves` against calls and money, and returns the Matplotlib figure.

        >>> from treequest import bench
        >>> count_up = {"up": lambda parent: ((parent or 0) + 1,) * 2}
        >>> experiment = bench.compare(["hill", "repeated"], problems=count_up, budget_each=3)
        >>> len(experiment.plot("curves.svg").axes[0].lines)
        2
        """
        return self.searches.plot(path, metric, k=k, missing=missing)

    def __repr__(self) -> str:
        problems = len(arms_of(self.searches).problems)
        heading = f"{len(self.searches):,} searches of {problems:,} problem{'s' * (problems != 1)}"
        return "\n".join([heading, *describe_run(self.searches), "", str(self.table())])

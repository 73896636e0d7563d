"""What a search gives back, at its end and along the way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeAlias, cast

from treequest._core import Node, Summary, Tree
from treequest.algos.base import Algorithm
from treequest.calls.feedback import Feedback
from treequest.calls.records import Records
from treequest.run.examples import Holdout
from treequest.store.writing import WaitingAnswer
from treequest.types import NodeStateT

StopReason: TypeAlias = Literal[
    "budget", "target_score", "max_cost", "time_limit", "interrupted", "error"
]


@dataclass(frozen=True)
class Report(Generic[NodeStateT]):
    """One result, as `on_result` gets it. A checkpoint already holds it."""

    state: NodeStateT
    score: float | None
    action: str
    cost: float
    trial_id: str
    problem: Any = None
    """Its problem's name, under `search_many`."""
    feedback: Feedback | None = None
    """What the scorer returned, if the search has one."""


@dataclass(frozen=True)
class SearchResult(Generic[NodeStateT]):
    """What `search` found. The counts are totals over every run that used the same checkpoint.

    >>> import treequest as tq
    >>> result = tq.search(lambda parent: tq.Outcome("an answer", 0.7, cost=0.25), max_cost=1)
    >>> result.best_state, result.calls, result.cost, result.stop_reason
    ('an answer', 4, 1.0, 'max_cost')
    """

    best_state: NodeStateT | None
    """`None`, like `best_score`, if the search stopped before any answer had a score."""
    best_score: float | None
    """With `rescore` or `examples`, an estimate of the true score of `best_state`."""
    best_error: float | None
    """The standard error of that estimate. `None` unless measurements have shown the noise."""
    stop_reason: StopReason
    calls: int
    """Those that count against `budget`."""
    failures: int
    cost: float
    """All that the calls reported."""
    search_tree: Any = field(repr=False)
    """The algorithm's state, for `top_k`, `render`, `save` and further steps."""
    algorithm: Algorithm[NodeStateT, Any] = field(repr=False)
    lost_calls: int
    """Calls that never returned, and may have been billed."""
    unreported_cost: float
    """An estimate for the calls whose bill is unknown. `max_cost` counts it; `cost` does not."""
    records: Records = field(repr=False, compare=False)
    """A `CallRecord` for every call that was made."""
    holdout: Holdout | None = None
    """With `holdout=`, the scores of the winner and the start on it."""
    _waiting: Mapping[int, WaitingAnswer] | None = field(default=None, repr=False, compare=False)

    @property
    def unscored(self) -> list[NodeStateT]:
        """The answers that the scorer has yet to judge. A resume scores them first."""
        return [answer.state for answer in (self._waiting or {}).values()]

    @property
    def tree(self) -> Tree[NodeStateT]:
        tree: Tree[NodeStateT] = self.search_tree.tree
        return tree

    @property
    def best_node(self) -> Node[NodeStateT] | None:
        return self.tree.best()

    @property
    def best_path(self) -> list[NodeStateT]:
        """The states from the first draft down to the best answer."""
        best = self.best_node
        return [] if best is None else [it.state for it in best.path()[1:] if it.state is not None]


def result_of(
    state: Any, tree: Tree[Any], reason: Any, is_running: bool = False
) -> SearchResult[Any]:
    """A `SearchResult` as far as the tree tells, which is without its algorithm."""
    summary = Summary(tree, is_running=is_running)
    best = tree.best()
    return SearchResult(
        best_state=best.state if best else None,
        best_score=summary.best,
        best_error=best.error if best else None,
        stop_reason=reason,
        calls=summary.calls,
        failures=summary.failures,
        cost=summary.cost,
        search_tree=state,
        algorithm=cast(Any, None),
        lost_calls=summary.lost,
        unreported_cost=summary.unreported_cost,
        records=Records(tree),
        holdout=Holdout.of(tree),
    )

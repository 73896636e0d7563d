"""What `search_many` gives back."""

import math
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

from treequest._core import SCORING_ACTION, Summary
from treequest.run.curves import Arms, Curve
from treequest.run.dataset_records import DatasetRecords
from treequest.run.result import SearchResult, StopReason
from treequest.store.database import PathLike
from treequest.tables import Table
from treequest.totals import call_facts, score_facts
from treequest.types import NodeStateT

NameT = TypeVar("NameT", bound=Hashable)

_ACTIONS_SHOWN = 10


class DatasetResult(Mapping[NameT, SearchResult[NodeStateT]]):
    """Each problem's `SearchResult` by name. The totals include earlier runs on the checkpoint.

    >>> import treequest as tq
    >>> easy = lambda parent: tq.Outcome("right", 1.0, cost=0.25)
    >>> hard = lambda parent: tq.Outcome("wrong", 0.0, cost=0.25)
    >>> result = tq.search_many({"easy": easy, "hard": hard}, max_cost=1, target_score=1)
    >>> result["easy"].best_state
    'right'
    >>> print(result)
    2 problems, 1 solved, mean best score 0.5
    4 calls, 0 failed, cost 1; stopped by max_cost
    """

    def __init__(
        self,
        results: dict[NameT, SearchResult[NodeStateT]],
        stop_reason: StopReason,
        errors: dict[NameT, BaseException],
        target_score: float | None,
    ) -> None:
        self._results = results
        self.stop_reason = stop_reason
        self.errors = errors
        """The last exception of each problem that kept failing in this run."""
        self.target_score = target_score
        self.solved = [name for name in results if results[name].stop_reason == "target_score"]
        """The names of the problems that reached `target_score`."""
        summary = _summary(self)
        # An algorithm written in Python knows of trials that the records do not.
        self.calls = sum(result.calls for result in results.values())
        self.failures = summary.failures
        self.lost_calls = summary.lost
        self.cost = summary.cost
        self.unreported_cost = summary.unreported_cost
        """It can pass the sum over the problems, since it uses the prices that any has seen."""

    def __getitem__(self, name: NameT) -> SearchResult[NodeStateT]:
        return self._results[name]

    def __iter__(self) -> Iterator[NameT]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @cached_property
    def records(self) -> DatasetRecords:
        """Every call in the order started, as a `CallRecord` that also has `problem`."""
        return DatasetRecords({name: result.records for name, result in self.items()})

    def table(self) -> Table:
        """A row per problem.

        >>> import treequest as tq
        >>> result = tq.search_many({"sum": lambda parent: ("4", 1.0)}, budget=3, target_score=1)
        >>> result.table()
        | problem | best_score | action   | calls | failures | cost | stop_reason  |
        | ------- | ---------- | -------- | ----- | -------- | ---- | ------------ |
        | sum     | 1          | generate | 1     | 0        | 0    | target_score |
        """
        results = self._results.values()
        table = Table(problem=list(self), best_score=[result.best_score for result in results])
        if any(result.best_error is not None for result in results):
            table["best_error"] = [result.best_error for result in results]
        table["action"] = list(map(_best_action, results))
        for column in ("calls", "failures", "cost", "stop_reason"):
            table[column] = [getattr(result, column) for result in results]
        return table

    def curve(
        self, metric: str | None = None, *, k: int = 1, missing: float | None = None
    ) -> Curve:
        """The mean over problems of the best score so far, against calls and against money.

        With `rescore`, the answer that a search would have chosen counts at its final estimate.

        >>> import treequest as tq
        >>> answers = iter([(0.9, 0.0), (0.8, 1.0)])
        >>> def generate(parent):
        ...     public, private = next(answers)
        ...     return tq.Outcome("code", public, metrics={"private": private})
        >>> result = tq.search_many({"only": generate}, budget=2)
        >>> result.curve("private").mean[-1], result.curve("private", k=2).mean[-1]
        (0.0, 1.0)

        Args:
            metric: report this entry of `Outcome.metrics` instead, for the answer that has the
                best score.
            k: take the highest `metric` among the `k` answers with the best scores. For a metric
                of 0 or 1, that is pass@k.
            missing: what a problem counts as while it has no value. By default the worst value on
                the curve of any problem, or 0 if that is worse and higher is better.
        """
        return arms_of(self).curves(metric, k, missing).popitem()[1]

    def plot(
        self,
        path: PathLike | None = None,
        metric: str | None = None,
        *,
        k: int = 1,
        missing: float | None = None,
    ) -> Any:
        """Draws `curve` against calls and money, and returns the Matplotlib figure.

        >>> import treequest as tq
        >>> result = tq.search_many({"sum": lambda parent: tq.Outcome("4", 1.0, 0.1)}, budget=3)
        >>> len(result.plot("curve.svg").axes)
        2
        """
        return arms_of(self).plot(path, metric, k, missing)

    def __repr__(self) -> str:
        summary = _summary(self)
        facts = [f"{len(self):,} problem{'s' * (len(self) != 1)}", *score_facts(summary)]
        lines = [", ".join(facts), *describe_run(self)]
        actions = sorted(summary.actions, key=lambda action: -action.calls)
        actions = [action for action in actions if action.cost or action.name != SCORING_ACTION]
        if len(actions) > 1:
            credit = "best answers" if self.target_score is None else "solved"
            fields = {"action": "name", "calls": "calls", "cost": "cost", credit: "wins"}
            shown = actions[:_ACTIONS_SHOWN]
            table = {title: [getattr(row, name) for row in shown] for title, name in fields.items()}
            lines += ["", str(Table(table))]
        if len(actions) > _ACTIONS_SHOWN:
            lines.append(f"and {len(actions) - _ACTIONS_SHOWN:,} more actions")
        return "\n".join(lines)


def arms_of(dataset: DatasetResult[Any, Any]) -> Arms:
    return Arms((name, result.records.tree) for name, result in dataset.items())


def describe_run(dataset: DatasetResult[Any, Any]) -> list[str]:
    lines = [", ".join(call_facts(_summary(dataset)))]
    if dataset.stop_reason:
        lines[0] += f"; stopped by {dataset.stop_reason}"
    if dataset.errors:
        lines.append(f"{len(dataset.errors):,} kept failing; see `errors`")
    return lines


def _summary(dataset: DatasetResult[Any, Any]) -> Summary:
    target = dataset.target_score
    summaries = []
    for result in dataset.values():
        # Scores that a resume could not check reach no target.
        is_unsolved = target is not None and result.stop_reason != "target_score"
        summaries.append(Summary(result.records.tree, math.nan if is_unsolved else target))
    return Summary.merged(summaries)


def _best_action(result: SearchResult[Any]) -> str | None:
    best = result.records.tree.best()
    record = None if best is None else best.record
    return None if record is None else record.action

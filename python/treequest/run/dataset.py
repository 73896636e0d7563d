"""What `search_many` gives back."""

import math
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

from treequest import _checks, _core
from treequest.plotting import figure_class
from treequest.ranker import value_if_missing
from treequest.redaction import printable
from treequest.run.curves import Curve, curve_of
from treequest.run.dataset_records import DatasetRecords
from treequest.run.result import SearchResult, StopReason
from treequest.store.database import PathLike, file_path
from treequest.tables import markdown
from treequest.types import NodeStateT

NameT = TypeVar("NameT", bound=Hashable)

_ACTIONS_SHOWN = 10


class Table(dict[str, list[Any]]):
    """Columns by name. It prints as a table, and `pandas.DataFrame` and Polars take it."""

    def __repr__(self) -> str:
        rows = zip(*self.values(), strict=True)
        return markdown(list(self), [list(map(_cell, row)) for row in rows])


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return printable(" ".join(text.split())).replace("|", r"\|")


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
        direction: str,
        unreported_cost: float,
    ) -> None:
        self._results, self.stop_reason = results, stop_reason
        self.errors = errors
        """The last exception of each problem that kept failing in this run."""
        self.target_score, self._minimize = target_score, direction == "minimize"
        self.solved = [name for name, it in results.items() if it.stop_reason == "target_score"]
        """The names of the problems that reached `target_score`."""
        self.calls = sum(it.calls for it in results.values())
        self.failures = sum(it.failures for it in results.values())
        self.lost_calls = sum(it.lost_calls for it in results.values())
        self.cost = math.fsum(it.cost for it in results.values())
        self.unreported_cost = unreported_cost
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
        table = Table(problem=list(self), best_score=[it.best_score for it in results])
        if any(it.best_error is not None for it in results):
            table["best_error"] = [it.best_error for it in results]
        table["action"] = list(map(_best_action, results))
        for column in ("calls", "failures", "cost", "stop_reason"):
            table[column] = [getattr(it, column) for it in results]
        return table

    def curve(
        self, metric: str | None = None, *, k: int = 1, missing: float | None = None
    ) -> Curve:
        """The mean over problems of the best score so far, against calls and against money.

        With `rescore`, each answer counts at its final estimate, from the call that made it.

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
        metric = None if metric is None else _checks.text("metric", metric)
        missing = None if missing is None else _checks.number("missing", missing)
        k = _checks.integer("k", k, 1)
        return curve_of(self._results.values(), self._minimize, metric, k, missing)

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
        curve = self.curve(metric, k=k, missing=missing)
        axes: dict[str, Any] = {"calls": curve.calls}
        if curve.cost[-1]:
            axes["cost"] = curve.cost
        figure = figure_class()(figsize=(1 + 4 * len(axes), 3.6), layout="constrained")
        panels = figure.subplots(1, len(axes), sharey=True, squeeze=False)[0]
        for panel, (name, values) in zip(panels, axes.items(), strict=True):
            panel.step(values, curve.mean, where="post")
            panel.set_xlabel(name)
            panel.locator_params(axis="x", nbins=5)
            panel.grid(alpha=0.25)
        panels[0].set_ylabel(curve.label, parse_math=False)
        figure.suptitle(f"{len(self):,} problems")
        if path is not None:
            figure.savefig(file_path(path), dpi=110)
        return figure

    def __repr__(self) -> str:
        bests = [it.best_score for it in self.values() if it.best_score is not None]
        facts = [f"{len(self):,} problem{'s' * (len(self) != 1)}"]
        if self.target_score is not None:
            facts.append(f"{len(self.solved):,} solved")
        if bests:
            unscored, missing = len(self) - len(bests), value_if_missing(bests, self._minimize)
            mean = (math.fsum(bests) + unscored * missing) / len(self)
            facts.append(f"mean best score {mean:.6g}")
            if unscored:
                facts.append(f"counting {unscored:,} with no score as {missing:.6g}")
        else:
            facts.append("none with a score")
        lost = f", {self.lost_calls:,} lost" if self.lost_calls else ""
        lines = [
            ", ".join(facts),
            f"{self.calls:,} calls, {self.failures:,} failed{lost}, cost {self.cost:.6g}; "
            f"stopped by {self.stop_reason}",
        ]
        if self.errors:
            lines.append(f"{len(self.errors):,} kept failing; see `errors`")
        return "\n".join(lines + self._describe_actions())

    def _describe_actions(self) -> list[str]:
        totals: dict[str, list[Any]] = {}
        for result in self.values():
            best_action = _best_action(result)
            for account in _core.accounts(result.records.tree):
                row = totals.setdefault(account.action, [account.action, 0, 0.0, 0])
                row[1] += account.calls
                row[2] += account.cost
                if self.target_score is None or result.stop_reason == "target_score":
                    row[3] += account.action == best_action
        if len(totals) < 2:
            return []
        rows = sorted(totals.values(), key=lambda row: -row[1])
        credit = "best answers" if self.target_score is None else "solved"
        shown = [list(map(_cell, row)) for row in rows[:_ACTIONS_SHOWN]]
        more = [f"and {len(rows) - len(shown):,} more actions"] * (len(rows) > len(shown))
        return ["", markdown(["action", "calls", "cost", credit], shown), *more]


def _best_action(result: SearchResult[Any]) -> str | None:
    best = result.records.tree.best()
    record = None if best is None else best.record
    return None if record is None else record.action

"""How a dataset's mean result grew with the calls made and the money spent."""

import math
from bisect import insort
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy

from treequest.ranker import value_if_missing
from treequest.run.result import SearchResult


@dataclass(frozen=True)
class Curve:
    """Three columns, with a row before the first call and one after each call that ended.

    >>> import treequest as tq
    >>> solve = lambda parent: tq.Outcome("an answer", 1.0, cost=0.5)
    >>> curve = tq.search_many({"a": solve, "b": solve}, budget=2).curve()
    >>> curve.calls, curve.cost, curve.mean
    ([0, 1, 2], [0.0, 0.5, 1.0], [0.0, 0.5, 1.0])
    >>> curve.cost_to(0.9)
    1.0
    """

    calls: list[int]
    cost: list[float]
    mean: list[float]
    label: str
    lower_is_better: bool

    def calls_to(self, level: float) -> int | None:
        """The calls after which the mean was first this good, or `None` if it never was."""
        sign = -1 if self.lower_is_better else 1
        reached = (sign * mean >= sign * level for mean in self.mean)
        return next((calls for calls, hit in enumerate(reached) if hit), None)

    def cost_to(self, level: float) -> float | None:
        """The money spent by then."""
        calls = self.calls_to(level)
        return None if calls is None else self.cost[calls]

    def __repr__(self) -> str:
        return f"Curve({self.label}: {self.mean[-1]:.6g} after {self.calls[-1]} calls)"


class _Step(NamedTuple):
    ended_at: float
    cost: float
    score: float | None
    metrics: dict[str, float]


def curve_of(
    results: Collection[SearchResult[Any]],
    minimize: bool,
    metric: str | None,
    k: int,
    missing: float | None,
) -> Curve:
    rows: list[tuple[float, float, float, float]] = []
    metric_names: set[str] = set()
    for result in results:
        before = math.nan
        for ended_at, cost, value in _values(result, minimize, metric, k, metric_names):
            rows.append((ended_at, cost, before, value))
            before = value
    if metric is not None and metric not in metric_names:
        raise ValueError(f"no scored answer has the metric {metric!r}, only {sorted(metric_names)}")
    table = numpy.array(rows).reshape(-1, 4)
    ended, costs, old, new = table[numpy.argsort(table[:, 0], kind="stable")].T
    lower_is_better = minimize and metric is None
    if missing is None:
        missing = value_if_missing(new[~numpy.isnan(new)].tolist(), lower_is_better)
    means = _running_means(old, new, missing, len(results))
    given = int(numpy.count_nonzero(ended == -math.inf))
    spent = numpy.cumsum([0.0, *costs[given:]]).tolist()
    chosen = "chosen answer" if k == 1 else f"best of the top {k}"
    label = "mean best score" if metric is None else f"mean {metric}, {chosen}"
    return Curve(list(range(len(spent))), spent, means[given:], label, lower_is_better)


def _running_means(old: Any, new: Any, missing: float, count: int) -> list[float]:
    """Summed exactly, or one wild score would leave its rounding error on all that follows."""
    means = [missing]
    if math.isnan(missing):
        return means * (len(new) + 1)
    total = Fraction(missing) * count
    for before, after in numpy.nan_to_num([old, new], nan=missing).T.tolist():
        if before != after:
            total += Fraction(after) - Fraction(before)
        means.append(means[-1] if before == after else float(total / count))
    return means


def _values(
    result: SearchResult[Any], minimize: bool, metric: str | None, k: int, metric_names: set[str]
) -> Iterator[tuple[float, float, float]]:
    """When each call ended, its cost, and the problem's value after it, or NaN."""
    leaders: list[tuple[float, _Step]] = []
    value = math.nan
    for step in _steps(result):
        if step.score is not None:
            metric_names.update(step.metrics)
            rank = step.score if minimize else -step.score
            if len(leaders) < k or rank < leaders[-1][0]:
                # Among equal scores the earlier answer stays ahead, as in `top_k`.
                insort(leaders, (rank, step), key=lambda leader: leader[0])
                del leaders[k:]
                if metric is None:
                    value = leaders[0][0] if minimize else -leaders[0][0]
                else:
                    known = (it.metrics[metric] for _, it in leaders if metric in it.metrics)
                    value = max(known, default=math.nan)
        yield step.ended_at, step.cost, value


def _steps(result: SearchResult[Any]) -> list[_Step]:
    """In the order that they ended. Solutions that took no call come first, at minus infinity."""
    steps, made = [], set()
    tree = result.records.tree
    is_measured = tree.measurements > 0
    for record in result.records:
        if record.ended_at is not None and record.status != "refused":
            score = record.score if record.kind == "generate" else None
            if is_measured and record.node is not None:
                # A first score may be luck, and would put the curve above the result.
                score = tree.get_node(record.node).estimate
            steps.append(_Step(record.ended_at, record.cost or 0.0, score, record.metrics))
            made.add(record.node)
    made.discard(None)
    if len(tree) - 1 > len(made):
        given = (node for node in tree.root.children if node.expand_idx not in made)
        steps += [_Step(-math.inf, 0.0, node.estimate, {}) for node in given]
    return sorted(steps, key=lambda step: step.ended_at)

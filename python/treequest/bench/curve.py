"""One algorithm's mean result on one task, against what it has spent."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from treequest.bench.play import Plays
from treequest.bench.tasks.task import Task
from treequest.ranker import value_if_missing


@dataclass(frozen=True)
class Curve:
    """One algorithm's mean result on one task, against what it has spent.

    >>> from treequest import bench
    >>> count_up = lambda parent: ((parent or 0) + 1,) * 2
    >>> result = bench.compare(["hill"], {"count": count_up}, budget=8, seeds=1, workers=1)
    >>> result["count", "hill"].calls_to(5)
    5
    """

    task: str
    algorithm: str
    mean: list[float]
    """The mean best score after 1, 2, ... calls, or after each equal part of `money`."""
    margin: list[float]
    """Half the width of that mean's 95% confidence interval."""
    seconds_per_call: float
    """Spent choosing and recording, without the generator."""
    peak_bytes: int | None
    """The peak memory of the processes that ran it."""
    money: float | None = None
    """What each search could spend, or `None` if calls were counted."""
    sign: int = 1
    """-1 if lower scores are better."""
    is_rank: bool = False
    """Whether a result is a rank among recorded scores, and not a score."""

    @property
    def step(self) -> float:
        """The spend between two points: one call, or a part of the money."""
        return self.money / len(self.mean) if self.money else 1

    def calls_to(self, target: float) -> int | None:
        """The calls after which the mean best score reaches `target`, if it does.

        In a comparison by money, each equal part of the money counts as a call.
        """
        least = self.sign * target - 1e-12 * abs(target)
        earlier = bisect_left(self.mean, least, key=lambda mean: self.sign * mean)
        return earlier + 1 if earlier < len(self.mean) else None

    def cost_to(self, target: float) -> float | None:
        """The money after which the mean best score reaches `target`, if it does."""
        if not self.money:
            raise ValueError(f"{self.task!r} was compared by calls, so use calls_to")
        points = self.calls_to(target)
        return None if points is None else points * self.step

    def saving(self, rival: "Curve", budget: int | None = None) -> float:
        """The budget, over the spend at which this curve reaches the rival's final result.

        If it never does, this is the share of the budget at which the rival reaches this one's.
        `budget` is a number of points, by default all of them.
        """
        budget = budget or len(rival.mean)
        if (ours := self.calls_to(rival.mean[-1])) is not None:
            return budget / ours
        return (rival.calls_to(self.mean[-1]) or budget) / budget


def curves_of(
    name: str, task: Task, plays: Mapping[str, Sequence[Plays]], money: float | None
) -> Iterator[Curve]:
    """One for each algorithm. A search with no score yet counts as the worst result of them all."""
    # Only here, so that commands which compare nothing start without NumPy.
    import numpy

    minimize = task.direction == "minimize"
    tables = [numpy.concatenate([it.curves for it in batches]) for batches in plays.values()]
    results = numpy.unique(tables)
    missing = value_if_missing(results[~numpy.isnan(results)].tolist() or [0.0], minimize)
    for (algorithm, batches), table in zip(plays.items(), tables, strict=True):
        best = numpy.nan_to_num(table, nan=missing)
        yield Curve(
            name,
            algorithm,
            best.mean(axis=0).tolist(),
            (1.96 * best.std(axis=0) / math.sqrt(max(len(best) - 1, 1))).tolist(),
            sum(it.seconds for it in batches) / max(sum(it.calls for it in batches), 1),
            max(batch.peak_bytes or 0 for batch in batches) or None,
            money,
            -1 if minimize else 1,
            task.rank is not None,
        )

"""One algorithm's mean result on one task, against what it has spent."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from treequest.bench.play import Plays
from treequest.bench.tasks.task import Task


@dataclass(frozen=True)
class Curve:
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

    @classmethod
    def of(
        cls, name: str, algorithm: str, batches: Sequence[Plays], money: float | None, task: Task
    ) -> "Curve":
        import numpy

        best = numpy.concatenate([batch.curves for batch in batches])
        return cls(
            name,
            algorithm,
            best.mean(axis=0).tolist(),
            (1.96 * best.std(axis=0) / math.sqrt(max(len(best) - 1, 1))).tolist(),
            sum(it.seconds for it in batches) / max(sum(it.calls for it in batches), 1),
            max(batch.peak_bytes or 0 for batch in batches) or None,
            money,
            1 if task.direction == "maximize" else -1,
        )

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

    def saving(self, rival: "Curve") -> float:
        """The budget, over the spend at which this curve reaches the rival's final result.

        If it never does, this is the share of the budget at which the rival reaches this one's.
        """
        if (ours := self.calls_to(rival.mean[-1])) is not None:
            return len(self.mean) / ours
        return (rival.calls_to(self.mean[-1]) or len(rival.mean)) / len(rival.mean)

"""One algorithm's mean result on one task, against what it has spent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from treequest import _core
from treequest.bench.play import Plays, Terms
from treequest.bench.tasks.task import Task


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
        """The calls after which the mean best score reaches `target` for good, if it does.

        In a comparison by money, each equal part of the money counts as a call.
        """
        least = self.sign * target - 1e-12 * abs(target)
        # A noisy search's mean can fall again, and touching the target by luck is no saving.
        short = (calls for calls, mean in enumerate(self.mean, 1) if self.sign * mean < least)
        last_short = max(short, default=0)
        return last_short + 1 if last_short < len(self.mean) else None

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
    name: str, task: Task, plays: Mapping[str, Sequence[Plays]], terms: Terms
) -> Iterator[Curve]:
    """One for each algorithm. A search with no score yet counts as the worst result of them all."""
    minimize = task.direction == "minimize"
    results = [[seed for batch in batches for seed in batch.results] for batches in plays.values()]
    means = _core.mean_results(results, terms.budget, minimize)
    for (algorithm, batches), (mean, margin) in zip(plays.items(), means, strict=True):
        calls = sum(batch.calls for batch in batches)
        yield Curve(
            name,
            algorithm,
            mean,
            margin,
            sum(batch.seconds for batch in batches) / max(calls, 1),
            max(batch.peak_bytes or 0 for batch in batches) or None,
            terms.money,
            -1 if minimize else 1,
            task.rank is not None,
        )

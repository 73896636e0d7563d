"""The results of a comparison, as figures, a table, JSON and a plot."""

import json
import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from treequest.bench.catalogue import AB_MCTS
from treequest.bench.play import Plays
from treequest.plotting import figure_class
from treequest.store.database import PathLike
from treequest.tables import markdown


@dataclass(frozen=True)
class Curve:
    """One algorithm on one task."""

    task: str
    algorithm: str
    mean: list[float]
    """The mean best score after 1, 2, ... calls."""
    margin: list[float]
    """Half the width of that mean's 95% confidence interval."""
    seconds_per_call: float
    """Spent choosing and recording, without the generator."""
    peak_bytes: int | None
    """The peak memory of the processes that ran it."""

    @classmethod
    def of(cls, task: str, algorithm: str, batches: Sequence[Plays]) -> "Curve":
        import numpy

        best = numpy.concatenate([batch.curves for batch in batches])
        seeds = len(best)
        return cls(
            task,
            algorithm,
            best.mean(axis=0).tolist(),
            (1.96 * best.std(axis=0) / math.sqrt(max(seeds - 1, 1))).tolist(),
            sum(batch.seconds for batch in batches) / best.size,
            max(batch.peak_bytes or 0 for batch in batches) or None,
        )

    def calls_to(self, target: float) -> int | None:
        """The calls after which the mean best score reaches `target`, if it does."""
        earlier = bisect_left(self.mean, target - 1e-12)
        return earlier + 1 if earlier < len(self.mean) else None


@dataclass(frozen=True)
class Comparison:
    """Index it by `[task, algorithm]` for a `Curve`."""

    curves: list[Curve]
    seeds: int
    concurrency: int
    simulated: list[str]
    """The tasks that are simulations rather than real problems."""

    def __getitem__(self, key: tuple[str, str]) -> Curve:
        return {(curve.task, curve.algorithm): curve for curve in self.curves}[key]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(curve.task for curve in self.curves))

    def label(self, task: str) -> str:
        return f"{task} (simulated)" if task in self.simulated else task

    def default_target(self, task: str) -> float:
        """The best final score among the AB-MCTS algorithms, or among all if none of them ran."""
        finals = {it.algorithm: it.mean[-1] for it in self.curves if it.task == task}
        return max([finals[name] for name in AB_MCTS if name in finals] or finals.values())

    def _rows(self, target: float | None) -> list[tuple[Curve, float]]:
        return [
            (it, self.default_target(it.task) if target is None else target) for it in self.curves
        ]

    def table(self, target: float | None = None) -> str:
        header = [
            "task",
            "algorithm",
            "best score",
            "target",
            "calls to it",
            "µs a call",
            "peak MB",
        ]
        rows = [
            [
                self.label(curve.task),
                curve.algorithm,
                f"{curve.mean[-1]:.3f} ± {curve.margin[-1]:.3f}",
                f"{goal:.3f}",
                str(curve.calls_to(goal) or "-"),
                f"{curve.seconds_per_call * 1e6:.1f}",
                f"{curve.peak_bytes / 1e6:.0f}" if curve.peak_bytes else "-",
            ]
            for curve, goal in self._rows(target)
        ]
        return markdown(header, rows)

    __str__ = table

    def to_json(self, path: PathLike, target: float | None = None) -> None:
        curves = [
            {**vars(curve), "target": goal, "calls_to_target": curve.calls_to(goal)}
            for curve, goal in self._rows(target)
        ]
        Path(path).write_text(json.dumps({**vars(self), "curves": curves}) + "\n")

    def plot(self, path: PathLike) -> None:
        """Draws best score against calls, one panel a task. It needs the `bench` extra."""
        columns = min(len(self.tasks), math.ceil(math.sqrt(len(self.tasks))) + 1)
        rows = math.ceil(len(self.tasks) / columns)
        figure = figure_class()(
            figsize=(max(3.4 * columns, 6.5), 2.7 * rows + 1), layout="constrained"
        )
        for number, task in enumerate(self.tasks, 1):
            axes = figure.add_subplot(rows, columns, number)
            for curve in (curve for curve in self.curves if curve.task == task):
                calls = range(1, len(curve.mean) + 1)
                [line] = axes.plot(calls, curve.mean, label=curve.algorithm.replace("$", r"\$"))
                bands = [
                    (mean - gap, mean + gap)
                    for mean, gap in zip(curve.mean, curve.margin, strict=True)
                ]
                axes.fill_between(
                    calls, *zip(*bands, strict=True), color=line.get_color(), alpha=0.18, lw=0
                )
            axes.set_title(self.label(task), fontsize=10, parse_math=False)
            axes.grid(alpha=0.25)
        figure.legend(handles=axes.lines, loc="outside upper center", ncols=min(2 * columns + 1, 7))
        figure.supxlabel("calls")
        figure.supylabel("mean best score, with 95% band")
        figure.savefig(path, dpi=110)

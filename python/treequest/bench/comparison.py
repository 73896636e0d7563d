"""The results of a comparison, as figures, a table, JSON and a plot."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treequest.bench.catalogue import AB_MCTS
from treequest.bench.curve import Curve
from treequest.plotting import draw_band, new_figure
from treequest.store.database import PathLike
from treequest.tables import markdown


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. It prints as a table. Index it by `[task, algorithm]` for a `Curve`."""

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
        """The task's name in tables and plots, which says if its results are not real scores."""
        if self.rival(task).is_rank:
            return f"{task} (ranks)"
        return f"{task} (simulated)" if task in self.simulated else task

    def rival(self, task: str) -> Curve:
        """The AB-MCTS algorithm that ended best, or the best of all if none of them ran."""
        curves = [curve for curve in self.curves if curve.task == task]
        rivals = [curve for curve in curves if curve.algorithm in AB_MCTS] or curves
        return max(rivals, key=lambda curve: curve.sign * curve.mean[-1])

    def default_target(self, task: str) -> float:
        """The final result of `rival`."""
        return self.rival(task).mean[-1]

    def saving(self, task: str, algorithm: str, rival: str | None = None) -> float:
        """How many times less `algorithm` spends than `rival`, by default the best AB-MCTS.

        What the rival spends after its last gain is left out, so its saving against itself is 1.
        """
        theirs = self[task, rival] if rival else self.rival(task)
        return self[task, algorithm].saving(theirs, theirs.calls_to(theirs.mean[-1]))

    def _rows(self, target: float | None) -> list[tuple[Curve, float]]:
        return [
            (curve, self.default_target(curve.task) if target is None else target)
            for curve in self.curves
        ]

    def _decimal_places(self, task: str) -> int:
        """Three, or more where the task's results are tiny or bunched."""
        curves = [curve for curve in self.curves if curve.task == task]
        finals = [curve.mean[-1] for curve in curves]
        spread = max(max(finals) - min(finals), *(curve.margin[-1] for curve in curves))
        size = max(map(abs, finals))
        # A spread this small is only the rounding of the mean.
        detail = spread if spread > 1e-12 * size else size
        return max(3, 1 - math.floor(math.log10(detail))) if detail else 3

    def table(self, target: float | None = None) -> str:
        """Markdown, with what each algorithm spends to reach `target` or `default_target`."""
        header = [
            "task",
            "algorithm",
            "best score",
            "target",
            "spend to it",
            "saving",
            "µs per call",
            "peak MB",
        ]
        places = {task: self._decimal_places(task) for task in self.tasks}
        rows = [
            [
                self.label(curve.task),
                curve.algorithm,
                "{1:.{0}f} ± {2:.{0}f}".format(
                    places[curve.task], curve.mean[-1], curve.margin[-1]
                ),
                f"{goal:.{places[curve.task]}f}",
                _spend_text(curve, goal),
                f"{self.saving(curve.task, curve.algorithm):.2f}x",
                f"{curve.seconds_per_call * 1e6:.1f}",
                f"{curve.peak_bytes / 1e6:.0f}" if curve.peak_bytes else "-",
            ]
            for curve, goal in self._rows(target)
        ]
        return markdown(header, rows)

    __str__ = table

    def to_json(self, path: PathLike, target: float | None = None) -> None:
        """Writes the figures of `table`, and every curve in full."""
        curves = [
            {
                **vars(curve),
                "target": goal,
                "calls_to_target": None if curve.money else curve.calls_to(goal),
                "cost_to_target": curve.cost_to(goal) if curve.money else None,
                "saving": self.saving(curve.task, curve.algorithm),
            }
            for curve, goal in self._rows(target)
        ]
        Path(path).write_text(json.dumps({**vars(self), "curves": curves}) + "\n")

    def plot(self, path: PathLike | None = None) -> Any:
        """Draws best score against spend, a panel per task, and returns the Matplotlib figure."""
        columns = min(len(self.tasks), math.ceil(math.sqrt(len(self.tasks))) + 1)
        rows = math.ceil(len(self.tasks) / columns)
        figure = new_figure(max(3.4 * columns, 6.5), 2.7 * rows + 1)
        for number, task in enumerate(self.tasks, 1):
            axes = figure.add_subplot(rows, columns, number)
            for curve in (curve for curve in self.curves if curve.task == task):
                spends = [curve.step * point for point in range(1, len(curve.mean) + 1)]
                draw_band(axes, curve.algorithm, spends, curve.mean, curve.margin)
            axes.set_title(self.label(task), fontsize=10, parse_math=False)
            axes.set_xlabel("cost" if curve.money else "calls")
        figure.legend(handles=axes.lines, loc="outside upper center", ncols=min(2 * columns + 1, 7))
        figure.supylabel("mean best score, with 95% band")
        if path is not None:
            figure.savefig(path)
        return figure


def _spend_text(curve: Curve, target: float) -> str:
    if curve.money:
        return "-" if (cost := curve.cost_to(target)) is None else f"cost {cost:.3g}"
    return "-" if (calls := curve.calls_to(target)) is None else f"{calls} calls"

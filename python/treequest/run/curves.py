"""How the mean result of many searches grew with the calls made and the money spent."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from treequest import _checks, _core
from treequest._core import Summary, Tree
from treequest.plotting import draw_band, new_figure
from treequest.store.database import PathLike, file_path
from treequest.tables import Table

_PLOTTED_POINTS = 2000


@dataclass(frozen=True)
class Curve:
    """Columns with a row before the first call, and one after each call.

    A dataset's `calls` and `cost` are its totals. An experiment's are those of one problem.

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
    margin: Sequence[float] = ()
    """Half the width of the mean's 95% interval. A single search has none."""
    against_best: float | None = None
    """The last mean, less that of the algorithm which ended best."""
    against_best_margin: float | None = None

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


class Entry(NamedTuple):
    """The name of one search in an experiment."""

    algorithm: str
    seed: int
    problem: Any


class Arms:
    """Searches by algorithm and problem. A dataset is one arm, whose name is empty."""

    def __init__(self, named_trees: Iterable[tuple[Any, Tree[Any]]]) -> None:
        arms: dict[str, dict[Any, list[Tree[Any]]]] = {}
        for name, tree in named_trees:
            entry = name if isinstance(name, Entry) else Entry("", 0, name)
            arms.setdefault(entry.algorithm, {}).setdefault(entry.problem, []).append(tree)
        self.is_experiment = list(arms) != [""]
        first, *others = arms.values()
        self.problems = [name for name in first if all(name in arm for arm in others)]
        """Those that every algorithm has, since the others would favour one."""
        self._by_problem = {name: list(map(arm.get, self.problems)) for name, arm in arms.items()}
        self._trees = {
            name: [tree for problem in self.problems for tree in arm[problem]]
            for name, arm in arms.items()
        }
        self._all_trees = [tree for trees in self._trees.values() for tree in trees]

    def metrics(self) -> list[str]:
        return _core.metric_names(self._all_trees)

    def curves(
        self,
        metric: str | None = None,
        k: int = 1,
        missing: float | None = None,
        most_points: int | None = None,
    ) -> dict[str, Curve]:
        k = _checks.integer("k", k, 1)
        missing = None if missing is None else _checks.number("missing", missing)
        label = "best score"
        if metric is not None:
            label = _checks.text("metric", metric) + f", best of the top {k}" * (k > 1)
        lower = metric is None and any(tree.direction == "minimize" for tree in self._all_trees)
        trees = list(self._by_problem.values())
        found = _core.mean_curves(trees, self.is_experiment, metric, k, lower, missing, most_points)
        curves = (Curve(label=label, lower_is_better=lower, **fields) for fields in found)
        return dict(zip(self._trees, curves, strict=True))

    def table(
        self, metrics: Iterable[str | None], k: int = 1, missing: float | None = None
    ) -> Table:
        """A row for each metric and algorithm. A column that would be empty is left out."""
        totals = {name: Summary.merged(map(Summary, trees)) for name, trees in self._trees.items()}
        rows = []
        for metric in metrics:
            curves = self.curves(metric, k, missing, None if self.is_experiment else 1)
            least_cost = min(curve.cost[-1] for curve in curves.values())
            for name, curve in curves.items():
                row = {
                    "measure": curve.label,
                    "algorithm": name or None,
                    "mean": curve.mean[-1],
                    "mean_margin": curve.margin[-1] if curve.margin else None,
                    "against_best": curve.against_best,
                    "against_best_margin": curve.against_best_margin,
                }
                if self.is_experiment:
                    row["calls"] = totals[name].calls / totals[name].searches
                    row["cost"] = totals[name].cost / totals[name].searches or None
                if least_cost and len(curves) > 1:
                    point = bisect_right(curve.cost, least_cost * (1 + 1e-9)) - 1
                    row["at_equal_cost"] = curve.mean[point]
                    row["at_equal_cost_margin"] = curve.margin[point] if curve.margin else None
                rows.append(row)
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return Table({name: cells for name, cells in columns.items() if set(cells) != {None}})

    def plot(self, path: PathLike | None, metric: str | None, k: int, missing: float | None) -> Any:
        curves = self.curves(metric, k, missing, _PLOTTED_POINTS)
        is_priced = any(curve.cost[-1] for curve in curves.values())
        spends = ["calls", "cost"] if is_priced else ["calls"]
        figure = new_figure(2 + 4 * len(spends), 4)
        panels = figure.subplots(1, len(spends), sharey=True, squeeze=False)[0]
        for panel, spend in zip(panels, spends, strict=True):
            for name, curve in curves.items():
                draw_band(panel, name, getattr(curve, spend), curve.mean, curve.margin)
            panel.set_xlabel(spend + " per problem" * self.is_experiment)
        panels[0].set_ylabel(curve.label, parse_math=False)
        if self.is_experiment:
            figure.legend(handles=panels[0].lines, loc="outside right center")
        figure.suptitle(f"Mean of {len(self.problems):,} problems, with its 95% interval")
        if path is not None:
            figure.savefig(file_path(path))
        return figure

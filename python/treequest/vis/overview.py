"""The overview of a checkpoint that holds many searches, such as a dataset's."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from treequest import _core
from treequest.ranker import value_if_missing
from treequest.store.following import FollowedSearch, Follower
from treequest.vis.renderers.labels import short_label
from treequest.vis.renderers.output import Basename, open_output
from treequest.vis.renderers.page import page_settings, write_page
from treequest.vis.stored import best_nodes, page_update

_TASK_LENGTH = 300


class OverviewRow(NamedTuple):
    number: int
    task: str
    solved: bool | None
    """Whether it has reached its `target_score`, if it has one."""
    best: float | None
    minimize: bool
    calls: int
    running: int
    """The calls that have not ended. If no process is writing the file, they are lost."""
    failures: int
    lost: int
    cost: float
    unreported_cost: float


def overview_row(search: FollowedSearch) -> OverviewRow:
    accounts = _core.accounts(search.tree)
    best = next((node.estimate for node in best_nodes(search, 1)), None)
    target = search.about.get("target_score")
    solved = _core.reaches(search.tree, target) if isinstance(target, int | float) else None
    return OverviewRow(
        search.number,
        short_label(search.task or "(no task)", _TASK_LENGTH),
        solved,
        best,
        search.tree.direction == "minimize",
        sum(it.calls for it in accounts),
        sum(it.running for it in accounts),
        sum(it.failures for it in accounts),
        sum(it.lost for it in accounts),
        sum(it.cost for it in accounts),
        sum(it.unreported_cost for it in accounts),
    )


def totals_text(rows: Collection[OverviewRow], alive: bool) -> str:
    parts = [f"{len(rows):,} searches"]
    if any(row.solved is not None for row in rows):
        parts.append(f"{sum(bool(row.solved) for row in rows):,} solved")
    parts += _score_facts(rows)
    parts.append(f"{sum(row.calls for row in rows):,} calls")
    unended = sum(row.running for row in rows)
    counts = {
        "running": unended if alive else 0,
        "failed": sum(row.failures for row in rows),
        "lost": sum(row.lost for row in rows) + (0 if alive else unended),
    }
    parts += [f"{count:,} {name}" for name, count in counts.items() if count]
    if cost := sum(row.cost for row in rows):
        parts.append(f"cost {cost:.6g}")
    if unknown := sum(row.unreported_cost for row in rows):
        parts.append(f"and about {unknown:.2g} that was never reported")
    return ", ".join(parts)


def _score_facts(rows: Collection[OverviewRow]) -> list[str]:
    """The mean is the one that `search_many` prints. Searches of both directions have none."""
    bests = [row.best for row in rows if row.best is not None]
    unscored, directions = len(rows) - len(bests), {row.minimize for row in rows}
    if not bests or len(directions) > 1:
        return [f"{unscored:,} with no score"] if unscored else []
    [minimize] = directions
    missing = value_if_missing(bests, minimize)
    mean = math.fsum(best / len(rows) for best in [*bests, *[missing] * unscored])
    facts = [f"mean best {mean:.6g}{' (lower is better)' * minimize}"]
    if unscored:
        facts.append(f"counting {unscored:,} with no score as {missing:.6g}")
    return facts


def page_rows(rows: Collection[OverviewRow], alive: bool) -> list[dict[str, object]]:
    return [{**row._asdict(), "running": row.running * alive} for row in rows]


def render_overview(file: Follower, basename: Basename) -> None:
    """Writes one page: the table of the searches, and behind each line that search's viewer."""
    rows = list(map(overview_row, file.searches.values()))

    def blocks() -> Iterator[tuple[str, object]]:
        summary = totals_text(rows, file.alive)
        yield "overview", {"searches": page_rows(rows, file.alive), "summary": summary}
        for number, search in file.searches.items():
            yield f"search{number}", page_update(search, file.alive)

    with open_output(basename, "html") as output:
        write_page(output, page_settings(name=file.path.name), blocks())

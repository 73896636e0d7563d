"""The overview of a checkpoint that holds many searches, such as a dataset's."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from treequest import _core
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
    calls: int
    running: int
    """The calls that have not ended. If no process is writing the file, they are lost."""
    failures: int
    cost: float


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
        sum(it.calls for it in accounts),
        sum(it.running for it in accounts),
        sum(it.failures for it in accounts),
        sum(it.cost for it in accounts),
    )


def totals_text(rows: Collection[OverviewRow], alive: bool) -> str:
    bests = [row.best for row in rows if row.best is not None]
    parts = [f"{len(rows):,} searches"]
    if any(row.solved is not None for row in rows):
        parts.append(f"{sum(bool(row.solved) for row in rows):,} solved")
    if bests:
        parts.append(f"mean best {math.fsum(best / len(bests) for best in bests):.4g}")
    if len(bests) < len(rows):
        parts.append(f"{len(rows) - len(bests):,} with no score")
    parts.append(f"{sum(row.calls for row in rows):,} calls")
    if running := sum(row.running for row in rows):
        parts.append(f"{running:,} {'running' if alive else 'lost'}")
    if failures := sum(row.failures for row in rows):
        parts.append(f"{failures:,} failed")
    if cost := sum(row.cost for row in rows):
        parts.append(f"cost {cost:.6g}")
    return ", ".join(parts)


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

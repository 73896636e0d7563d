"""A checkpoint's searches as the commands and pages show them, from their stored text alone."""

import time
from collections.abc import Sequence
from typing import Any

from treequest import _core
from treequest._core import Node
from treequest.algos.state import SearchState
from treequest.store.following import FollowedSearch
from treequest.vis.build_snapshot import build_snapshot
from treequest.vis.presentation import Presentation
from treequest.vis.renderers.page import search_header
from treequest.vis.snapshot import VisualizationSnapshot

_TIME_UNITS = [(86400, "d"), (3600, "h"), (60, "min"), (1, "s")]


def presentation_of(search: FollowedSearch) -> Presentation:
    return Presentation.from_json(search.about.get("presentation"))


def algorithm_of(search: FollowedSearch) -> str:
    return str(search.about.get("algorithm")).removesuffix("Algo")


def best_nodes(search: FollowedSearch, count: int) -> list[Node[str]]:
    return list(map(search.tree.get_node, _core.best_estimated(search.tree, count)))


def _annotations(search: FollowedSearch) -> dict[str, Any]:
    given = {"task": search.task, "target score": search.about.get("target_score")}
    return {name: value for name, value in given.items() if value is not None}


def snapshot_of(search: FollowedSearch, alive: bool) -> VisualizationSnapshot[str]:
    snapshot = build_snapshot(SearchState(search.tree), annotations=_annotations(search))
    snapshot.metadata["algorithm"] = algorithm_of(search)
    snapshot.presentation, snapshot.is_running = presentation_of(search), alive
    return snapshot


def page_update(
    search: FollowedSearch, alive: bool, first_row: int = 0, first_end: int = 0
) -> dict[str, Any]:
    """What a page lacks, if it has this many nodes and has heard of this many ends of calls."""
    tree = search.tree
    columns = _core.shape_columns(tree, first_row)
    if first_row == 0 and columns["state_repr"][0] is None:
        columns["state_repr"][0] = "ROOT"
    records, ended, running, ends = _core.record_columns(tree, first_row, first_end)
    header = search_header(
        algorithm_of(search),
        tree.direction == "minimize",
        presentation_of(search),
        [list(pair) for pair in _annotations(search).items()],
        (ended, running),
        alive=alive,
        answers=_core.answers(tree),
    )
    sizes = {"firstRow": first_row, "rows": len(tree), "ends": ends}
    columns |= records | _core.estimate_columns(tree)
    return {**sizes, "header": header, "columns": columns}


def status_text(alive: bool, result_times: Sequence[float | None]) -> str:
    """Whether a process is writing the file, and when it last heard a result."""
    state = "running" if alive else "not running"
    if (last := max(filter(None, result_times), default=None)) is None:
        return f"{state}, no result yet" if alive else state
    seconds = max(0.0, time.time() - last)
    length, unit = next((it for it in _TIME_UNITS if seconds >= 2 * it[0]), _TIME_UNITS[-1])
    return f"{state}, last result {seconds // length:.0f} {unit} ago"

"""A checkpoint's searches as the commands and pages show them, from their stored text alone."""

import time
from typing import Any

from treequest import _core
from treequest._core import Node
from treequest.algos.state import SearchState
from treequest.store.following import FollowedSearch
from treequest.vis.build_snapshot import build_snapshot, holdout_facts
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


def run_facts(search: FollowedSearch, alive: bool, is_whole_run: bool = False) -> dict[str, str]:
    """Its limits, and why it or its whole run stopped, if the file says."""
    if not (limits := search.about.get("limits")):
        return {}
    facts = {"limits": ", ".join(f"{name} {limit:.12g}" for name, limit in limits.items())}
    if reason := search.about.get("run_stop_reason" if is_whole_run else "stop_reason"):
        facts["stopped by"] = reason
    elif not alive:
        facts["stopped by"] = "a kill or a crash"
    return facts


def _annotations(search: FollowedSearch, alive: bool) -> dict[str, Any]:
    given = {"task": search.task, "target score": search.about.get("target_score")}
    known = {name: value for name, value in given.items() if value is not None}
    return known | run_facts(search, alive) | holdout_facts(search.tree)


def snapshot_of(search: FollowedSearch, alive: bool) -> VisualizationSnapshot[str]:
    snapshot = build_snapshot(SearchState(search.tree), annotations=_annotations(search, alive))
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
        [list(pair) for pair in _annotations(search, alive).items()],
        (ended, running),
        alive=alive,
        answers=_core.answers(tree),
    )
    sizes = {"firstRow": first_row, "rows": len(tree), "ends": ends}
    columns |= records | _core.estimate_columns(tree)
    return {**sizes, "header": header, "columns": columns}


def status_text(alive: bool, last_result_at: float | None) -> str:
    """Whether a process is writing the file, and when it last heard a result."""
    state = "running" if alive else "not running"
    if last_result_at is None:
        return f"{state}, no result yet" if alive else state
    seconds = max(0.0, time.time() - last_result_at)
    length, unit = next((unit for unit in _TIME_UNITS if seconds >= 2 * unit[0]), _TIME_UNITS[-1])
    return f"{state}, last result {seconds // length:.0f} {unit} ago"

"""A snapshot as the interactive page."""

from collections.abc import Iterable, Iterator
from typing import Any

from treequest.vis.renderers.color_utils import ColorMap, checked_color
from treequest.vis.renderers.data import node_fields
from treequest.vis.renderers.outline import Outline, outline_of
from treequest.vis.renderers.output import Basename, choose_format, open_output
from treequest.vis.renderers.page import BLOCK_ROWS, page_settings, search_header, write_page
from treequest.vis.snapshot import (
    ESTIMATES,
    RECORD_FIELDS,
    Html,
    Table,
    VisualizationSnapshot,
    may_be_edited,
    standard_metadata,
    table_of,
)

FORMATS = ("html",)
DETAILS = ("state_repr", "trial_id", "created_at", "completed_at", "annotations", "algo_metrics")


def render_html(
    snapshot: VisualizationSnapshot[Any],
    output_basename: Basename,
    *,
    format: str = "html",
    theme: str = "light",
    color_map: ColorMap = None,
    include_fields: Iterable[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
    include_notes: bool = True,
) -> None:
    """Writes the viewer, as one file that works offline.

    What the `include_` options leave out is not in the file. The shape and scores always are.
    The calls' notes hold prompts and replies, so they are also left out wherever the states are.

    >>> import treequest as tq
    >>> from treequest import vis
    >>> result = tq.search(lambda parent: ("an answer", 0.5), budget=3)
    >>> vis.render_html(vis.build_snapshot(result.search_tree), "search", theme="dark")
    """
    format = choose_format(format, FORMATS)
    settings = page_settings(theme, color_map)
    fields = node_fields(include_fields, include_algo_metrics, include_annotations)
    outline = outline_of(snapshot)
    metrics = outline.nodes.metrics if "algo_metrics" in fields else []

    columns = _columns(outline, fields)
    if not (include_notes and "state_repr" in fields):
        columns.pop("notes", None)
    columns.update((f"metric{index}", metric[2]) for index, metric in enumerate(metrics))
    if callable(color_map):
        columns["color"] = [
            None if score is None else checked_color(color_map, score) for score in outline.scores
        ]
    standard = {*standard_metadata("", 0, 0, 0), "direction"}
    annotations = [[str(key), it] for key, it in snapshot.metadata.items() if key not in standard]
    header = search_header(
        str(snapshot.metadata.get("algorithm", "")),
        outline.minimize,
        snapshot.presentation,
        annotations if include_annotations else [],
        _calls_without_nodes(snapshot, outline.nodes),
        alive=snapshot.is_running,
        answers=snapshot.answers,
        metrics=[label for _, label, _ in metrics],
    )
    with open_output(output_basename, format) as file:
        write_page(file, settings, _blocks(header, columns))


def _blocks(header: object, columns: dict[str, list[Any]]) -> Iterator[tuple[str, object]]:
    yield "header", header
    for name, column in columns.items():
        for start in range(0, len(column), BLOCK_ROWS):
            yield name, column[start : start + BLOCK_ROWS]


def _columns(outline: Outline, fields: list[str]) -> dict[str, list[Any]]:
    given = outline.nodes.columns
    columns = {"id": given["id"], "parent": outline.parents, "score": outline.scores}
    wanted = [*(name for name in DETAILS if name in fields), *RECORD_FIELDS, *ESTIMATES]
    columns.update((name, given[name]) for name in wanted if name in given)
    if "estimate" in given:
        columns.update(score=given["score"], estimate=outline.scores)
    if "action_from_parent" in fields:
        columns["action"] = outline.actions
    if Html in map(type, columns.get("state_repr", ())):
        columns["is_html"] = [type(text) is Html for text in columns["state_repr"]]
    return columns


def _calls_without_nodes(
    snapshot: VisualizationSnapshot[Any], nodes: Table
) -> tuple[list[Any], list[Any]]:
    """The ended ones and the running ones: from the calls' records, or else from the trials."""
    if snapshot.other_calls and not may_be_edited(snapshot, "trials"):
        return snapshot.other_calls
    trials = table_of(snapshot, "trials")
    statuses = trials.columns["trial_status"]
    ended: list[Any] = []
    running: list[Any] = []
    if statuses.count("COMPLETE") == trials.size:
        return ended, running
    row_of = {trial_id: row for row, trial_id in enumerate(nodes.columns["trial_id"])}
    # The row of the last node made before each.
    after = 0
    names = ("trial_id", "trial_status", "node_to_expand", "action", "error")
    for trial_id, status, parent, action, error in zip(*map(trials.column, names), strict=True):
        if status == "COMPLETE":
            after = max(after, row_of.get(trial_id, 0))
            continue
        call = {"call": None, "after": after, "parent": parent, "action": action, "error": error}
        call["status"] = "surplus" if error is None else "failed"
        (running if status == "RUNNING" else ended).append(call)
    return ended, running

"""What a static picture shows: the whole tree, or its best nodes with their ancestors."""

import heapq
import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from treequest import _checks
from treequest.vis.renderers.color_utils import (
    ROOT_COLOR,
    UNSCORED_COLOR,
    ColorMap,
    colors_by_score,
)
from treequest.vis.renderers.labels import score_format, short_label
from treequest.vis.renderers.outline import NO_PARENT, Outline, outline_of
from treequest.vis.snapshot import VisualizationSnapshot

ACTION_LENGTH = 30


class Box(NamedTuple):
    id: int
    score: str | None
    """As it is written. `None` for the root."""
    text: str
    color: str
    on_best_path: bool
    parent_id: int | None
    """The nearest ancestor in the picture."""
    action: str
    bridge: str
    """Says how many ancestors lie between it and `parent_id`, if any do."""


@dataclass
class Picture:
    boxes: list[Box]
    note: list[str]
    """Lines that say how many nodes are left out, if any are."""


def plan_picture(
    snapshot: VisualizationSnapshot[Any], max_nodes: int, label_length: int, color_map: ColorMap
) -> Picture:
    """`max_nodes` counts the root."""
    limit = _checks.integer("max_nodes", max_nodes, 1)
    outline = outline_of(snapshot)
    ids, texts = outline.nodes.columns["id"], outline.nodes.columns["state_repr"]

    size = outline.nodes.size
    ranking = _best_rows(outline, snapshot.answers, limit if size > limit else 1)
    path = _path_from(ranking[0], outline) if ranking else []
    gap: dict[int, int] = {}
    if size <= limit:
        rows = set(range(size))
    elif len(path) > limit:
        # Too deep to show whole: keep both ends of the path, and bridge its middle.
        top = max(1, limit // 4)
        lower, upper = path[: limit - top], path[-top:]
        rows, gap = {*lower, *upper}, dict.fromkeys(lower[-1:], upper[0])
    else:
        rows = _with_ancestors(ranking, outline, limit)

    boxes, on_path = [], set(path)
    scores = [outline.scores[row] for row in rows]
    colors = colors_by_score(color_map, scores, outline.minimize)
    text_of = score_format(scores, 2, padded=True)
    measurements = outline.nodes.columns.get("measurements")
    name_of = cache(lambda action: "" if action is None else short_label(action, ACTION_LENGTH))
    for row in sorted(rows):
        score, action = outline.scores[row], name_of(outline.actions[row])
        parent = gap.get(row, outline.parents[row])
        bridge = f"{len(path) - limit:,} more in between" if row in gap else ""
        parent_id = None if parent == NO_PARENT else ids[parent]
        is_root = parent_id is None and score is None
        color = ROOT_COLOR if is_root else UNSCORED_COLOR if score is None else colors[score]
        label = None if is_root else text_of(score)
        if measurements and measurements[row]:
            label = f"{label} (measured again {measurements[row]}x)"
        text = short_label(texts[row], label_length)
        boxes.append(Box(ids[row], label, text, color, row in on_path, parent_id, action, bridge))

    left_out = size - len(rows)
    note = ["The best nodes and their ancestors", f"{left_out:,} of {size - 1:,} nodes left out"]
    return Picture(boxes, note if left_out else [])


def _best_rows(outline: Outline, answers: list[int] | None, count: int) -> list[int]:
    """A workflow's answers come before its partial states."""
    sign = -1 if outline.minimize else 1
    merits: list[Any] = [-math.inf if it is None else sign * it for it in outline.scores]
    if answers:
        places = {node: place for place, node in enumerate(reversed(answers), 1)}
        ids = outline.nodes.columns["id"]
        merits = [(places.get(node, 0), merit) for node, merit in zip(ids, merits, strict=True)]
    return heapq.nlargest(count, range(len(merits)), key=merits.__getitem__)


def _path_from(row: int, outline: Outline) -> list[int]:
    path = []
    while row != NO_PARENT:
        path.append(row)
        row = outline.parents[row]
    return path


def _with_ancestors(ranking: list[int], outline: Outline, limit: int) -> set[int]:
    """Takes nodes in order of merit, until one does not fit together with its ancestors."""
    rows: set[int] = set()
    for row in ranking:
        added = []
        while row != NO_PARENT and row not in rows:
            added.append(row)
            row = outline.parents[row]
        if len(rows) + len(added) > limit:
            break
        rows.update(added)
    return rows

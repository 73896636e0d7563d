"""The shape of a snapshot's tree, as the viewer and the pictures need it."""

import math
from dataclasses import dataclass
from typing import Any

from treequest import _checks
from treequest.vis.errors import InvalidStateError
from treequest.vis.snapshot import Table, VisualizationSnapshot, may_be_edited, table_of

NO_PARENT = -1


@dataclass
class Outline:
    """Every list is by row of `nodes`, in which a parent comes before its children."""

    nodes: Table
    parents: list[int]
    scores: list[float | None]
    """The estimates, where there are any. `None` for the root and for an unscored answer."""
    actions: list[str | None]
    minimize: bool = False


def outline_of(snapshot: VisualizationSnapshot[Any]) -> Outline:
    nodes = table_of(snapshot, "nodes")
    if may_be_edited(snapshot, "nodes") or may_be_edited(snapshot, "edges"):
        outline = _edited_outline(nodes, table_of(snapshot, "edges"))
    else:
        outline = _plain_outline(nodes)
    if estimates := outline.nodes.columns.get("estimate"):
        pairs = zip(outline.scores, estimates, strict=True)
        outline.scores = [score if None in (score, it) else it for score, it in pairs]
    outline.minimize = snapshot.metadata.get("direction") == "minimize"
    return outline


def _plain_outline(nodes: Table) -> Outline:
    columns = nodes.columns
    parents = [NO_PARENT, *(parent + 1 for parent in columns["parent_id"][1:])]
    return Outline(nodes, parents, [None, *columns["score"][1:]], columns["action_from_parent"])


def _edited_outline(nodes: Table, edges: Table) -> Outline:
    """Nodes may come in any order. One whose parent was removed starts a tree of its own."""
    ids, parent_ids = nodes.columns["id"], nodes.columns["parent_id"]
    row_of = {node: row for row, node in enumerate(ids)}
    if len(row_of) < nodes.size:
        raise InvalidStateError("two nodes of the snapshot have the same id")
    parents = [row_of.get(parent, NO_PARENT) for parent in parent_ids]
    actions = list(nodes.columns["action_from_parent"])
    for source, target, action in zip(
        *map(edges.column, ("source", "target", "action")), strict=True
    ):
        if source in row_of and target in row_of:
            parents[row_of[target]] = row_of[source]
            actions[row_of[target]] = action or actions[row_of[target]]
    scores = [
        None if parent_id is None and parent == NO_PARENT else _finite_or_none(score)
        for parent_id, parent, score in zip(
            parent_ids, parents, nodes.columns["score"], strict=True
        )
    ]

    new_row = _parents_first(parents)

    def reordered(column: list[Any]) -> list[Any]:
        return [column[row] for row in new_row]

    columns = {name: reordered(column) for name, column in nodes.columns.items()}
    metrics = [(key, label, reordered(values)) for key, label, values in nodes.metrics]
    return Outline(
        Table(nodes.size, columns, metrics),
        [new_row.get(parent, NO_PARENT) for parent in reordered(parents)],
        reordered(scores),
        reordered(actions),
    )


def _finite_or_none(score: Any) -> float | None:
    if score is None or (isinstance(score, float) and not math.isfinite(score)):
        return None
    return _checks.number("a node's score", score)


def _parents_first(parents: list[int]) -> dict[int, int]:
    """The new place of each row, in the new order. Rows move only where they must."""
    places: dict[int, int] = {}
    for row in range(len(parents)):
        waiting = []
        while row != NO_PARENT and row not in places:
            waiting.append(row)
            if len(waiting) > len(parents):
                raise InvalidStateError("a node of the snapshot is its own ancestor")
            row = parents[row]
        for ancestor in reversed(waiting):
            places[ancestor] = len(places)
    return places

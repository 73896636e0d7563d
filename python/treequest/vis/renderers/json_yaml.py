"""A snapshot as JSON or YAML."""

from collections.abc import Iterable
from typing import Any

from treequest import _checks, _core
from treequest.vis.renderers.data import node_fields, write_data
from treequest.vis.renderers.output import Basename, choose_format, open_output
from treequest.vis.snapshot import ESTIMATES, FIELDS, Table, VisualizationSnapshot, table_of

FORMATS = ("json", "yaml")
MAX_INDENT = 255


def dump_snapshot(
    snapshot: VisualizationSnapshot[Any],
    output_basename: Basename,
    *,
    format: str,
    include_fields: Iterable[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
    indent: int | None = 2,
) -> None:
    """Writes `nodes`, `edges`, `trials` and `metadata`. The `include_` options trim each node.

    >>> import treequest as tq
    >>> from treequest import vis
    >>> result = tq.search(lambda parent: ("an answer", 0.5), budget=2)
    >>> vis.dump_snapshot(vis.build_snapshot(result.search_tree), "search", format="json")
    """
    format = choose_format(format, FORMATS)
    if indent is not None:
        indent = min(_checks.integer("indent", indent, 0), MAX_INDENT)
    fields = {
        "nodes": node_fields(include_fields, include_algo_metrics, include_annotations),
        "edges": FIELDS["edges"],
        "trials": [name for name in FIELDS["trials"] if name != "error"],
    }
    if include_fields is None:
        fields["nodes"] += [it for it in ESTIMATES if it in table_of(snapshot, "nodes").columns]
    tables = {part: _rows(table_of(snapshot, part), names) for part, names in fields.items()}
    with open_output(output_basename, format) as file:
        write_data(file, {**tables, "metadata": snapshot.metadata}, format, indent)
        file.write(b"\n")


def _rows(table: Table, fields: list[str]) -> _core.Rows:
    shape: dict[str, Any] = {}
    columns = []
    for name in fields:
        shape[name] = ... if name in table.columns else {}
        if name in table.columns:
            columns.append(table.columns[name])
        elif name == "algo_metrics":
            for key, label, values in table.metrics:
                shape[name][key] = {"display_name": label, "display_value": ...}
                columns.append(values)
    return _core.Rows(shape, columns, table.size)

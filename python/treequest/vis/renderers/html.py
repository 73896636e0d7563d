"""The interactive page: the files of `vis/viewer` and a search's data, joined into one."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from treequest.vis.renderers.color_utils import ROOT_COLOR, ColorMap, ColorScale
from treequest.vis.renderers.data import node_fields, write_data
from treequest.vis.renderers.outline import Outline, outline_of
from treequest.vis.renderers.output import Basename, choose_format, open_output
from treequest.vis.snapshot import Html, Table, VisualizationSnapshot, standard_metadata, table_of

FORMATS = ("html",)
THEMES = ("light", "dark", "auto")

VIEWER = Path(__file__).parent.parent / "viewer"
# They share one scope, and only the last runs anything when it loads.
SCRIPTS = (
    "dom model captions filters layout camera bands paint tree chart diff frame details lists main"
)
# The page parses a block of a column only when it needs a row of it.
BLOCK_ROWS = 2000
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
) -> None:
    """Writes the viewer, as one file that works offline.

    What the `include_` options leave out is not in the file. The shape and scores always are.
    """
    format = choose_format(format, FORMATS)
    if theme not in THEMES:
        raise ValueError(f"theme must be one of {THEMES}, not {theme!r}")
    fields = node_fields(include_fields, include_algo_metrics, include_annotations)
    outline = outline_of(snapshot)
    scale = ColorScale(color_map, outline.scores)
    metrics = outline.nodes.metrics if "algo_metrics" in fields else []

    columns = _columns(outline, fields)
    columns.update((f"metric{index}", metric[2]) for index, metric in enumerate(metrics))
    if scale.function:
        columns["color"] = list(map(scale, outline.scores))
    standard = standard_metadata("", 0, 0, 0)
    annotations = [[str(key), it] for key, it in snapshot.metadata.items() if key not in standard]
    header = {
        "algorithm": str(snapshot.metadata.get("algorithm", "")),
        "annotations": annotations if include_annotations else [],
        "theme": theme,
        "blockRows": BLOCK_ROWS,
        "scale": {
            "low": scale.low,
            "high": scale.high,
            "palette": scale.palette,
            "root": ROOT_COLOR,
        },
        "metrics": [label for _, label, _ in metrics],
        "trials": _trials_without_nodes(table_of(snapshot, "trials"), outline.nodes),
    }

    before, after = _page()
    with open_output(output_basename, format) as file:
        file.write(before)
        _write_block(file, "header", header)
        for name, column in columns.items():
            for start in range(0, len(column), BLOCK_ROWS):
                _write_block(file, name, column[start : start + BLOCK_ROWS])
        file.write(after)


def _columns(outline: Outline, fields: list[str]) -> dict[str, list[Any]]:
    given = outline.nodes.columns
    columns = {"id": given["id"], "parent": outline.parents, "score": outline.scores}
    columns.update((name, given[name]) for name in DETAILS if name in fields and name in given)
    if "action_from_parent" in fields:
        columns["action"] = outline.actions
    if Html in map(type, columns.get("state_repr", ())):
        columns["is_html"] = [type(text) is Html for text in columns["state_repr"]]
    return columns


def _trials_without_nodes(trials: Table, nodes: Table) -> list[dict[str, Any]]:
    """The running and invalid trials. `after` is the row of the last node made before each."""
    statuses = trials.columns["trial_status"]
    if statuses.count("COMPLETE") == trials.size:
        return []
    row_of = {trial_id: row for row, trial_id in enumerate(nodes.columns["trial_id"])}
    found, after = [], 0
    for row, trial_id in enumerate(trials.columns["trial_id"]):
        if statuses[row] == "COMPLETE":
            after = max(after, row_of.get(trial_id, 0))
        else:
            names = ("node_to_expand", "action", "trial_status", "error")
            found.append({"after": after, **{name: trials.columns[name][row] for name in names}})
    return found


def _write_block(file: BinaryIO, name: str, value: object) -> None:
    file.write(f'<script type="application/json" data-name="{name}">'.encode())
    write_data(file, value, "script")
    file.write(b"</script>\n")


@cache
def _page() -> tuple[bytes, bytes]:
    """What comes before the data, and what comes after."""

    def read(name: str) -> str:
        return (VIEWER / name).read_text("utf-8")

    script = "\n".join(read(f"{name}.js") for name in SCRIPTS.split())
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = read("page.html").replace("{{digest}}", digest).replace("{{style}}", read("style.css"))
    before, after = page.replace("{{script}}", script).split("{{data}}")
    return before.encode(), after.encode()

"""Mermaid flowcharts, bare or in a Markdown code block."""

import re
from functools import lru_cache
from typing import Any

from treequest import _checks
from treequest.vis.renderers.color_utils import ColorMap, ink_on
from treequest.vis.renderers.labels import score_label
from treequest.vis.renderers.output import Basename, choose_format, open_output
from treequest.vis.renderers.picture import Box, plan_picture
from treequest.vis.snapshot import VisualizationSnapshot

FORMATS = ("mermaid", "md", "markdown")
# Mermaid refuses a diagram of over 50,000 characters or 500 edges.
DRAWABLE_NODES = 150
LABEL_LENGTH = 30

# Mermaid reads a label as HTML, Markdown, TeX and icon names.
_MARKUP = re.compile(r"""["#$%&*:;<>@\[\\\]_`{|}~]""")
# Mermaid finds these even as entities, so an invisible character has to split them.
_READ_AFTER_DECODING = ("$$", "\\n", ":fa-")
_LIST_MARKER = re.compile(r"^[-+]|(?<=\d)[.)](?= |$)")


def render_mermaid(
    snapshot: VisualizationSnapshot[Any],
    output_basename: Basename,
    *,
    format: str = "mermaid",
    theme: str = "default",
    max_nodes: int | None = None,
    color_map: ColorMap = None,
) -> None:
    """Writes the tree as a flowchart, with thick edges on the path to its best node.

    Of more than `max_nodes` (by default 150), it shows the best with their ancestors.
    """
    format = choose_format(format, FORMATS)
    if not re.fullmatch(r"[a-zA-Z-]+", _checks.text("theme", theme)):
        raise ValueError(f"theme must name a Mermaid theme, such as 'dark', not {theme!r}")
    limit = DRAWABLE_NODES if max_nodes is None else max_nodes
    picture = plan_picture(snapshot, limit, LABEL_LENGTH, color_map)

    lines = [f"%%{{init: {{'theme':'{theme}'}}}}%%", "graph TD"]
    if picture.note:
        lines.append(f'    note["{"<br/>".join(picture.note)}"]')
    lines += map(_node, picture.boxes)
    lines += (_edge(box) for box in picture.boxes if box.parent_id is not None)
    if format != "mermaid":
        format, lines = "md", ["```mermaid", *lines, "```"]
    with open_output(output_basename, format) as file:
        file.write("\n".join([*lines, ""]).encode())


@lru_cache(maxsize=64)
def _whole_label(text: str) -> str:
    """Text that no heading precedes could also start a Markdown list."""
    return _LIST_MARKER.sub(_entity, _MARKUP.sub(_entity, text))


def _entity(match: re.Match[str]) -> str:
    joiner = "\u2060" if match.string.startswith(_READ_AFTER_DECODING, match.start()) else ""
    return f"#{ord(match[0])};{joiner}"


def _node(box: Box) -> str:
    node, score, text, color = box[:4]
    if score is None:
        label = _whole_label(text) or " "
    else:
        label = f"ID: {node}<br/>Score: {score_label(score)}<br/>{_MARKUP.sub(_entity, text)}"
    return f'    node{node}["{label}"]\n    style node{node} fill:{color},color:{ink_on(color)}'


def _edge(box: Box) -> str:
    arrow = "-.->" if box.bridge else "==>" if box.on_best_path else "-->"
    text = box.bridge or _whole_label(box.action)
    label = f'|"{text}"|' if text else ""
    return f"    node{box.parent_id} {arrow}{label} node{box.id}"

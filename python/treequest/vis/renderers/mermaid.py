"""Mermaid flowcharts, bare or in a Markdown code block."""

import re
from typing import Any

from treequest import _checks
from treequest.vis.renderers.color_utils import ColorMap, ink_on
from treequest.vis.renderers.output import Basename, choose_format, open_output
from treequest.vis.renderers.picture import Box, Picture, plan_picture
from treequest.vis.snapshot import VisualizationSnapshot

FORMATS = ("mermaid", "md", "markdown")
# Mermaid refuses a diagram of over 50,000 characters or 500 edges.
MOST_CHARACTERS = 50_000
DRAWABLE_NODES = 150
LABEL_LENGTH = 30

# Mermaid reads a label as HTML and Markdown. An entity ends in ";", so that is replaced first.
_MARKUP = ';"$%&*:<>@[\\]_`{|}~'
# It finds TeX, line breaks and icons even in entities, so an invisible character splits them.
# The first is there twice for a run of three.
_SPLIT = [("$", "$"), ("$", "$"), ("\\", "n"), (":", "fa-")]
_LIST_MARKER = re.compile(r"^(?:[-+]|\d+[.)])(?= |$)")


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

    >>> import treequest as tq
    >>> result = tq.search(lambda parent: ("an answer", 0.5), budget=2)
    >>> from treequest import vis
    >>> vis.render_mermaid(vis.build_snapshot(result.search_tree), "search", format="md")
    """
    format = choose_format(format, FORMATS)
    if not re.fullmatch(r"[a-zA-Z-]+", _checks.text("theme", theme)):
        raise ValueError(f"theme must name a Mermaid theme, such as 'dark', not {theme!r}")
    limit = DRAWABLE_NODES if max_nodes is None else max_nodes
    picture = plan_picture(snapshot, limit, LABEL_LENGTH, color_map)

    lines = _diagram(picture, theme)
    # Escapes can make labels many times longer. Too many nodes, though, are the caller's choice.
    if _is_too_long(lines) and len(picture.boxes) <= 3 * DRAWABLE_NODES:
        shorter = (_diagram(_shortened(picture, it), theme) for it in (30, 20, 12, 6, 3, 0))
        lines = next((it for it in shorter if not _is_too_long(it)), lines)
    if format != "mermaid":
        format, lines = "md", ["```mermaid", *lines, "```"]
    with open_output(output_basename, format) as file:
        file.write("\n".join([*lines, ""]).encode())


def _diagram(picture: Picture, theme: str) -> list[str]:
    lines = [f"%%{{init: {{'theme':'{theme}'}}}}%%", "graph TD"]
    if picture.note:
        lines.append(f'    note["{"<br/>".join(picture.note)}"]')
    boxes = picture.boxes
    literal = _literals([*(box.text for box in boxes), *{box.action for box in boxes}])
    lines += [_node(box, literal[box.text]) for box in boxes]
    return lines + [_edge(box, literal[box.action]) for box in boxes if box.parent_id is not None]


def _is_too_long(lines: list[str]) -> bool:
    """Mermaid counts UTF-16 units."""
    return len("\n".join([*lines, ""]).encode("utf-16-le")) // 2 > MOST_CHARACTERS


def _shortened(picture: Picture, length: int) -> Picture:
    def cut(label: str) -> str:
        return label[:length] + "…" * (len(label) > length)

    boxes = [box._replace(text=cut(box.text), action=cut(box.action)) for box in picture.boxes]
    return Picture(boxes, picture.note)


def _literals(labels: list[str]) -> dict[str, str]:
    """Each label's escaped form. Labels are printable, so they can be escaped as one text."""
    text = "\n".join(labels).replace("#", "\0")
    for first, second in _SPLIT:
        text = text.replace(first + second, f"{first}\u2060{second}")
    for character in _MARKUP:
        text = text.replace(character, f"#{ord(character)};")
    return dict(zip(labels, text.replace("\0", "#35;").split("\n"), strict=False))


def _alone(label: str) -> str:
    """With no heading before it, a label could also start a Markdown list."""
    return f"\u2060{label}" if _LIST_MARKER.match(label) else label


def _node(box: Box, text: str) -> str:
    name, score, color = f"node{box.id}", box.score, box.color
    heading = f"ID: {box.id}<br/>Score: {score}<br/>"
    label = (_alone(text) or " ") if score is None else heading + text
    return f'    {name}["{label}"]\n    style {name} fill:{color},color:{ink_on(color)}'


def _edge(box: Box, action: str) -> str:
    arrow = "-.->" if box.bridge else "==>" if box.on_best_path else "-->"
    label = f'|"{box.bridge or _alone(action)}"|' if box.bridge or action else ""
    return f"    node{box.parent_id} {arrow}{label} node{box.id}"

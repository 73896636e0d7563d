"""PDF, PNG, SVG and JPEG, drawn by Graphviz."""

from typing import TYPE_CHECKING, Any

from treequest import _checks
from treequest.vis.errors import DependencyNotFoundError, RenderError
from treequest.vis.renderers.color_utils import ColorMap, ink_on
from treequest.vis.renderers.labels import printable
from treequest.vis.renderers.output import Basename, choose_format, open_output
from treequest.vis.renderers.picture import Box, plan_picture
from treequest.vis.snapshot import VisualizationSnapshot

if TYPE_CHECKING:
    from graphviz import Digraph  # type: ignore[import-untyped]

FORMATS = ("png", "pdf", "svg", "jpg", "jpeg")
READABLE_NODES = 60
# Graphviz refuses text of over 16,384 bytes, and escaping can make a character take five.
LONGEST_LABEL = 2000
FONT, LINE, BEST_PATH = "Helvetica", "#9aa3b0", "#d55e00"


def render_graphviz(
    snapshot: VisualizationSnapshot[Any],
    output_basename: Basename,
    *,
    format: str,
    title: str | None = None,
    show_scores: bool = True,
    max_label_length: int = 20,
    color_map: ColorMap = None,
    max_nodes: int | None = None,
) -> None:
    """Draws the tree, with the path to its best node marked.

    Of more than `max_nodes` (by default 60), it shows the best with their ancestors.

    >>> import treequest as tq
    >>> from treequest import vis
    >>> state = tq.search(lambda parent: ("a haiku", 0.5), budget=3).search_tree
    >>> vis.render_graphviz(vis.build_snapshot(state), "search", format="pdf", title="Haiku")
    """
    format = choose_format(format, FORMATS)
    graph = build_graph(snapshot, title, show_scores, max_label_length, color_map, max_nodes)
    save_graph(graph, output_basename, format)


def build_graph(
    snapshot: VisualizationSnapshot[Any],
    title: str | None,
    show_scores: bool,
    max_label_length: int,
    color_map: ColorMap,
    max_nodes: int | None,
) -> "Digraph":
    try:
        import graphviz
    except ImportError as error:
        raise DependencyNotFoundError("images need a package: pip install graphviz") from error

    def label(*lines: str) -> str:
        # Graphviz reads backslash escapes, character entities, and <...> as markup.
        text = "\n".join(filter(None, lines))
        text = text[:LONGEST_LABEL] + "…" * (len(text) > LONGEST_LABEL)
        escaped = (graphviz.escape(line.replace("&", "&amp;")) for line in text.split("\n"))
        literal: str = graphviz.nohtml("\\n".join(escaped))
        return literal

    length = min(_checks.integer("max_label_length", max_label_length, 0), LONGEST_LABEL)
    limit = READABLE_NODES if max_nodes is None else max_nodes
    picture = plan_picture(snapshot, limit, length, color_map)
    title = snapshot.presentation.title if title is None else str(title)
    caption = [*(title or "")[: LONGEST_LABEL + 1].splitlines()]
    caption = [label(*map(printable, caption)), label(*picture.note)]
    graph = graphviz.Digraph(
        graph_attr={
            "label": graphviz.nohtml("\\n".join(filter(None, caption))),
            "labelloc": "t",
            "pad": "0.2",
        },
        node_attr={"shape": "box", "style": "filled,rounded", "color": LINE, "height": "0.3"},
        edge_attr={"color": LINE, "fontcolor": "#4b5563", "arrowhead": "none"},
    )
    graph.graph_attr.update(nodesep="0.08", fontname=FONT)
    graph.node_attr.update(fontname=FONT, fontsize="10", margin="0.1,0.04")
    graph.edge_attr.update(fontname=FONT, fontsize="10")
    if _is_mostly_a_chain(picture.boxes):
        graph.graph_attr.update(ranksep="0.1")
    else:
        graph.graph_attr.update(rankdir="LR", ranksep="0.6", splines="line")
        graph.edge_attr.update(headport="w", tailport="e")

    for box in picture.boxes:
        marked = {"color": BEST_PATH, "penwidth": "2.2"} if box.on_best_path else {}
        text = label(_heading(box, show_scores), box.text)
        graph.node(str(box.id), text, fillcolor=box.color, fontcolor=ink_on(box.color), **marked)
        if box.parent_id is not None:
            bridge = {"label": f"  {box.bridge}", "style": "dashed"} if box.bridge else {}
            graph.edge(str(box.parent_id), str(box.id), **bridge, **marked)
    return graph


def _is_mostly_a_chain(boxes: list[Box]) -> bool:
    """Boxes are wider than they are tall, so the longer side of the tree runs down the page."""
    leaves = len({box.id for box in boxes} - {box.parent_id for box in boxes})
    return sum(box.on_best_path for box in boxes) > leaves


def _heading(box: Box, show_scores: bool) -> str:
    """The action is named here, since among many siblings an edge's label is hard to place."""
    if box.score is None:
        return ""
    score = f"Score: {box.score}" if show_scores else ""
    return "  ".join(filter(None, [f"#{box.id}", score, box.action]))


def save_graph(graph: "Digraph", basename: Basename, format: str) -> None:
    import graphviz

    try:
        image = graph.pipe(format=format, quiet=True)
    except graphviz.ExecutableNotFound as error:
        raise DependencyNotFoundError(
            "images need Graphviz, and its program `dot` is not on the PATH. Install it with "
            "`apt install graphviz`, `brew install graphviz` or `winget install graphviz`, "
            'or use format="html", which needs nothing.'
        ) from error
    except graphviz.CalledProcessError as error:
        raise RenderError(f"Graphviz could not draw the {format}: {error}") from error
    with open_output(basename, format) as file:
        file.write(image)

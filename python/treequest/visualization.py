"""The older way to draw a tree. `treequest.render` does more."""

import warnings
from typing import TYPE_CHECKING, Any

from treequest._core import Tree
from treequest.vis import DependencyNotFoundError, build_snapshot
from treequest.vis.renderers.graphviz_renderer import build_graph, save_graph
from treequest.vis.renderers.output import Basename

if TYPE_CHECKING:
    from graphviz import Digraph  # type: ignore[import-untyped]


def visualize_tree_graphviz(
    tree: Tree[Any],
    save_path: Basename | None = None,
    show_scores: bool = True,
    max_label_length: int = 20,
    title: str | None = None,
    format: str = "png",
    *,
    max_nodes: int | None = None,
) -> "Digraph | None":
    """The tree as a graph, which is also written to `<save_path>.<format>` if a path is given.

    Where Graphviz is needed and missing, this warns and returns `None`.
    """
    try:
        snapshot = build_snapshot(tree)
        graph = build_graph(snapshot, title, show_scores, max_label_length, None, max_nodes)
        if save_path:
            save_graph(graph, save_path, format)
    except DependencyNotFoundError as error:
        warnings.warn(str(error), stacklevel=2)
        return None
    return graph

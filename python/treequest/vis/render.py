"""One entry point for every format."""

import copy
import os
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from treequest.vis.build_snapshot import annotated, build_snapshot
from treequest.vis.renderers import graphviz_renderer, html, json_yaml, mermaid
from treequest.vis.renderers.output import Basename, choose_format
from treequest.vis.snapshot import VisualizationSnapshot

RENDERERS: dict[str, Callable[..., None]] = {
    **dict.fromkeys(html.FORMATS, html.render_html),
    **dict.fromkeys(graphviz_renderer.FORMATS, graphviz_renderer.render_graphviz),
    **dict.fromkeys(mermaid.FORMATS, mermaid.render_mermaid),
    **dict.fromkeys(json_yaml.FORMATS, json_yaml.dump_snapshot),
}


def render(
    search_tree: Any,
    output_basename: Basename,
    *,
    format: str,
    state_formatter: Callable[[Any], str] | None = None,
    annotations: Mapping[str, Any] | None = None,
    **renderer_kwargs: Any,
) -> None:
    """Writes a search state, a tree or a snapshot to `<output_basename>.<extension>`.

    `format` is html, png, pdf, svg, jpg, jpeg, mermaid, md, markdown, json or yaml. The other
    options are those of `render_html`, `render_graphviz`, `render_mermaid` or `dump_snapshot`.

    >>> import treequest as tq
    >>> result = tq.search(lambda parent: ("an answer", 0.5), budget=2)
    >>> tq.render(result.search_tree, "search", format="html", annotations={"task": "Answer."})
    """
    renderer = RENDERERS[choose_format(format, RENDERERS)]
    if isinstance(search_tree, VisualizationSnapshot):
        if state_formatter is not None:
            message = "a snapshot holds only text; give state_formatter to build_snapshot instead"
            warnings.warn(message, stacklevel=2)
        snapshot = copy.copy(search_tree)
        snapshot.metadata = annotated(snapshot.metadata, annotations)
    else:
        snapshot = build_snapshot(search_tree, state_formatter, annotations)

    basename = os.fspath(output_basename)
    if os.path.isdir(basename or ".") or basename.endswith(("/", os.sep)):
        basename = os.path.join(basename, time.strftime("treequest_%Y%m%d_%H%M%S"))
        warnings.warn(f"the output path is a directory, so the name is {basename}", stacklevel=2)
    renderer(snapshot, basename, format=format, **renderer_kwargs)

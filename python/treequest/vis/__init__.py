"""Pages, pictures and data files of a search, all made from one neutral snapshot."""

from treequest.vis.algo_adapters import VisualizerAdapter, register_adapter
from treequest.vis.build_snapshot import build_snapshot
from treequest.vis.errors import (
    DependencyNotFoundError,
    InvalidStateError,
    RenderError,
    SecurityWarning,
    VisualizationError,
)
from treequest.vis.presentation import Presentation
from treequest.vis.render import render
from treequest.vis.renderers.graphviz_renderer import render_graphviz
from treequest.vis.renderers.html import render_html
from treequest.vis.renderers.json_yaml import dump_snapshot
from treequest.vis.renderers.mermaid import render_mermaid
from treequest.vis.snapshot import (
    EdgeSnapshot,
    Html,
    NodeSnapshot,
    TrialSnapshot,
    VisualizationSnapshot,
)

__all__ = [
    "DependencyNotFoundError",
    "EdgeSnapshot",
    "Html",
    "InvalidStateError",
    "NodeSnapshot",
    "Presentation",
    "RenderError",
    "SecurityWarning",
    "TrialSnapshot",
    "VisualizationError",
    "VisualizationSnapshot",
    "VisualizerAdapter",
    "build_snapshot",
    "dump_snapshot",
    "register_adapter",
    "render",
    "render_graphviz",
    "render_html",
    "render_mermaid",
]

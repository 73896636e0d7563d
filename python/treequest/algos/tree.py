"""The search tree and its nodes, both implemented in the core."""

from treequest._core import Node, Tree

__all__ = ["Node", "Tree"]

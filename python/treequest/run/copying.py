"""A call gets its own copy of its parent, so that changing it cannot change the tree."""

import copy
from typing import Any

from treequest._core import Tree

IMMUTABLE = frozenset({type(None), str, bytes, int, float, bool, complex, object})


def own_copy(state: Any, tree: Tree[Any]) -> Any:
    """`state` itself, if it cannot change or cannot be copied."""
    if isinstance(state, tuple) and IMMUTABLE.issuperset(map(type, state)):
        return state
    try:
        return copy.deepcopy(state, {id(tree): tree})
    except Exception:
        return state

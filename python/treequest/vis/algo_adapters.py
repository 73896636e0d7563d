"""How an algorithm of your own gives its name and its figures for each node."""

from typing import Any, Protocol

from treequest import _checks
from treequest._core import Node


class VisualizerAdapter(Protocol):
    """What `register_adapter` takes, to describe the states of an algorithm of your own."""

    def extract_node_metrics(self, algo_state: Any, node: Node[Any]) -> dict[str, Any]:
        """Each value is plain, or a dict of `display_name` and `display_value`."""

    def get_algorithm_name(self, algo_state: Any) -> str:
        """The name that a picture or a page shows."""


_adapters: dict[str, VisualizerAdapter] = {}


def register_adapter(state_type_name: str, adapter: VisualizerAdapter) -> None:
    """Uses `adapter` for the states whose class, or one of its bases, has this name.

    >>> class BeamAdapter:
    ...     def get_algorithm_name(self, algo_state):
    ...         return "Beam search"
    ...
    ...     def extract_node_metrics(self, algo_state, node):
    ...         return {"kept": node.expand_idx in algo_state.beam}
    >>> register_adapter("MyBeamState", BeamAdapter())
    """
    for method in ("extract_node_metrics", "get_algorithm_name"):
        if not callable(getattr(adapter, method, None)):
            raise TypeError(f"the adapter {adapter!r} has no method {method}")
    _adapters[_checks.text("state_type_name", state_type_name)] = adapter


def get_adapter(algo_state: object) -> VisualizerAdapter | None:
    names = (cls.__name__ for cls in type(algo_state).__mro__)
    return next((_adapters[name] for name in names if name in _adapters), None)

"""Reads a search into a snapshot."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.algos.views import TrialStoreView
from treequest.run.examples import Holdout
from treequest.text import state_text
from treequest.vis.algo_adapters import get_adapter
from treequest.vis.errors import InvalidStateError
from treequest.vis.presentation import Presentation
from treequest.vis.snapshot import (
    FIELDS,
    Html,
    Table,
    VisualizationSnapshot,
    from_tables,
    standard_metadata,
)

Columns = dict[str, list[Any]]

# Each field of a node that its trial supplies, and the trial's name for it.
_FROM_TRIAL = {
    "action_from_parent": "action",
    "created_at": "created_at",
    "completed_at": "completed_at",
    "status": "trial_status",
}


def build_snapshot(
    search_tree: Any,
    state_formatter: Callable[[Any], str] | None = None,
    annotations: Mapping[str, Any] | None = None,
) -> VisualizationSnapshot[Any]:
    """A snapshot of any algorithm's state, or of a bare tree. `annotations` join its metadata.

    >>> import treequest as tq
    >>> result = tq.search(lambda parent: ("an answer", 0.5), budget=2)
    >>> [node.state_repr for node in build_snapshot(result.search_tree).nodes]
    ['ROOT', 'an answer', 'an answer']
    """
    tree = search_tree if isinstance(search_tree, Tree) else getattr(search_tree, "tree", None)
    if not isinstance(tree, Tree):
        kind = type(search_tree).__name__
        raise InvalidStateError(f"expected a search state with a Tree as its 'tree', not a {kind}")
    if state_formatter is not None and not callable(state_formatter):
        raise TypeError(f"state_formatter must be a function, not {state_formatter!r}")

    states, nodes, trials, metrics = _core.tree_columns(tree)
    size = len(states)
    nodes["id"] = list(range(-1, size - 1))
    nodes["state_repr"] = _state_texts(states, state_formatter)
    if own_trials := _own_trials(search_tree):
        trials = {name: [getattr(it, name, None) for it in own_trials] for name in FIELDS["trials"]}
        _join_trials(nodes, own_trials)

    algorithm = algorithm_name(tree)
    if adapter := get_adapter(search_tree):
        algorithm, metrics = adapter.get_algorithm_name(search_tree), []
        nodes["algo_metrics"] = _map_or_warn(
            "extract_node_metrics",
            lambda node: dict(adapter.extract_node_metrics(search_tree, node)),
            lambda node: {},
            tree.get_nodes()[:size],
        )

    edges = {"source": "parent_id", "target": "id", "action": "action_from_parent"}
    tables = {
        "nodes": Table(size, nodes, metrics),
        "edges": Table(size - 1, {name: nodes[origin][1:] for name, origin in edges.items()}),
        "trials": Table(len(trials["trial_id"]), trials),
    }
    metadata = standard_metadata(algorithm, size - 1, size - 1, tables["trials"].size)
    if tree.direction == "minimize":
        metadata["direction"] = "minimize"
    snapshot = from_tables(tables, annotated(metadata | holdout_facts(tree), annotations))
    if _core.has_calls(tree):
        records, ended, running, _ = _core.record_columns(tree, 0, 0)
        records |= _core.estimate_columns(tree)
        nodes.update((name, column[:size]) for name, column in records.items())
        snapshot.other_calls = ended, running
    snapshot.answers = _core.answers(tree)
    if isinstance(presentation := getattr(search_tree, "presentation", None), Presentation):
        snapshot.presentation = presentation
    return snapshot


def algorithm_name(tree: Tree[Any]) -> str:
    name = _core.tree_options(tree).algorithm
    return "Unknown" if name == "Tree" else name.removesuffix("Algo")


def holdout_facts(tree: Tree[Any]) -> dict[str, str]:
    holdout = Holdout.of(tree)
    return {"holdout": str(holdout)} if holdout else {}


def annotated(metadata: dict[str, Any], annotations: Mapping[str, Any] | None) -> dict[str, Any]:
    if annotations is not None and not isinstance(annotations, Mapping):
        raise TypeError(f"annotations must be a dict, not {annotations!r}")
    return {**metadata, **(annotations or {})}


def _state_texts(states: list[Any], formatter: Callable[[Any], str] | None) -> list[str]:
    heading = ["ROOT"] if states[0] is None else []
    states = states[len(heading) :]
    if formatter is None:
        return [*heading, *map(state_text, states)]
    return heading + _map_or_warn(
        "state_formatter", lambda state: Html(formatter(state)), state_text, states
    )


def _map_or_warn(
    name: str, function: Callable[[Any], Any], default: Callable[[Any], Any], items: list[Any]
) -> list[Any]:
    """A fault in a user's function must not cost them the picture of a long search."""
    results, failures, first = [], 0, None
    for item in items:
        try:
            results.append(function(item))
        except Exception as error:
            results.append(default(item))
            failures, first = failures + 1, first or repr(error)
    if failures:
        message = f"{name} raised {first}; the default is used for {failures} of {len(items)} nodes"
        warnings.warn(message, stacklevel=4)
    return results


def _own_trials(state: Any) -> list[Any]:
    """The trials that a user's algorithm keeps in Python."""
    store = getattr(state, "trial_store", None)
    if isinstance(store, TrialStoreView):
        return []
    parts = (getattr(store, name, {}) for name in ("finished_trials", "running_trials"))
    return [trial for part in parts for trial in list(part.values())]


def _join_trials(nodes: Columns, trials: list[Any]) -> None:
    by_id = {trial.trial_id: trial for trial in trials}
    for row, trial in enumerate(map(by_id.get, nodes["trial_id"])):
        if trial is not None:
            for name, origin in _FROM_TRIAL.items():
                nodes[name][row] = getattr(trial, origin)

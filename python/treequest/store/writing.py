"""Writes a search to a checkpoint, whole or as it grows."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from treequest import _core
from treequest._core import Mark, Tree
from treequest.algos.state import SearchState
from treequest.errors import CheckpointError
from treequest.store.database import Database, Entry, PathLike, Stream
from treequest.store.pickling import dumps
from treequest.text import state_text

_SEARCH_STREAMS = [stream for stream in Stream if stream is not Stream.REJECTED]


def save(search_tree: Any, path: PathLike) -> None:
    """Writes a search to one SQLite file. It replaces a checkpoint, and no other kind of file."""
    search_tree = getattr(search_tree, "search_tree", search_tree)
    if not isinstance(getattr(search_tree, "tree", None), Tree):
        raise TypeError(f"expected a search state, which has a tree, not {search_tree!r}")
    with closing(Database(Path(path))) as database:
        Writer(database).commit(search_tree, search_tree.tree)


def algorithm_name(state: Any, tree: Tree[Any]) -> str:
    """A built-in algorithm's name, or the state's class for a user's own."""
    name = _core.tree_options(tree).algorithm
    return type(state).__qualname__ if name == "Tree" else name


class Writer:
    """Commits a built-in algorithm's search by appending what is new.

    A user's own state class can only be pickled whole, so it is rewritten each time.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._mark: Mark | None = None

    def resume(self, tree: Tree[Any]) -> None:
        """Notes that the file already holds all of `tree`."""
        self._mark = _core.dump_history(tree)[3]

    def check_state(self, node_state: Any, tree: Tree[Any]) -> None:
        """A state that cannot be stored must stay out of the tree, or later commits would fail."""
        if type(node_state) is not str:
            dumps(node_state, tree, f"a state of type {type(node_state).__name__}")

    def commit(self, state: Any, tree: Tree[Any]) -> None:
        since = self._mark if isinstance(state, SearchState) else None
        history, states, discarded, mark = _core.dump_history(tree, since)
        entries = [(Stream.HISTORY, history), *_state_entries(states, discarded, tree)]
        if since is None:
            root = _core.root_state(tree)
            about = {
                "algorithm": algorithm_name(state, tree),
                "root": None if root is None else state_text(root),
            }
            entries.append((Stream.ABOUT, json.dumps(about).encode()))
            entries.append((Stream.SHELL, dumps((state, root), tree, "the search's state")))
        self._database.commit(entries, replacing=_SEARCH_STREAMS if since is None else ())
        self._mark = mark

    def reject(self, trial_id: str, result: Any, tree: Tree[Any]) -> None:
        """Keeps a refused result if it can. The refusal itself is reported by the caller."""
        with suppress(CheckpointError):
            self._database.commit([(Stream.REJECTED, dumps((trial_id, result), tree, "a result"))])


def _state_entries(states: list[Any], discarded: list[Any], tree: Tree[Any]) -> Iterator[Entry]:
    if states:
        all_text = set(map(type, states)) == {str}
        texts = states if all_text else list(map(state_text, states))
        yield Stream.TEXTS, json.dumps(texts, separators=(",", ":")).encode()
        yield Stream.STATES, b"" if all_text else dumps(states, tree, "a node's state")
    if discarded:
        yield Stream.DISCARDED, dumps(discarded, tree, "a discarded state")

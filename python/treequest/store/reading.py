"""Opens a checkpoint: whole, or as text alone."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.errors import CheckpointError
from treequest.store import database
from treequest.store.database import PathLike, Stream
from treequest.store.pickling import Unpickler


def load(path: PathLike) -> Any:
    """The search in a checkpoint, or in a pickle from treequest 0.2 or 0.3.

    This runs pickle, so load only files that you trust.
    """
    file = Path(path)
    if database.is_sqlite(file):
        return load_checkpoint(file)[0]
    from treequest.store.upstream import load_pickle

    return load_pickle(file)


def load_checkpoint(path: Path) -> tuple[Any, Tree[Any]]:
    wanted = [Stream.HISTORY, Stream.TEXTS, Stream.STATES, Stream.DISCARDED, Stream.SHELL]
    entries = database.read(path, wanted)
    if len(entries[Stream.SHELL]) != 1 or len(entries[Stream.TEXTS]) != len(entries[Stream.STATES]):
        raise _incomplete(path)
    tree = _core.restore_tree(entries[Stream.HISTORY])
    states = chain.from_iterable(
        Unpickler(pickled, tree).load() if pickled else _parse(texts, list, path)
        for texts, pickled in zip(entries[Stream.TEXTS], entries[Stream.STATES], strict=True)
    )
    discarded = chain.from_iterable(Unpickler(it, tree).load() for it in entries[Stream.DISCARDED])
    state, root = Unpickler(entries[Stream.SHELL][0], tree).load()
    tree.__setstate__((root, list(states), list(discarded)))
    return state, tree


def load_text(path: PathLike) -> tuple[str, SearchState[str]]:
    """The algorithm's name, and the search with each state as its stored text. No pickle runs."""
    file = Path(path)
    entries = database.read(file, [Stream.HISTORY, Stream.TEXTS, Stream.ABOUT])
    if len(entries[Stream.ABOUT]) != 1:
        raise _incomplete(file)
    about = _parse(entries[Stream.ABOUT][0], dict, file)
    tree = _core.restore_tree(entries[Stream.HISTORY])
    texts = chain.from_iterable(_parse(it, list, file) for it in entries[Stream.TEXTS])
    discarded = [""] * len(_core.discarded_results(tree))
    tree.__setstate__((about.get("root"), list(texts), discarded))
    return str(about.get("algorithm")), SearchState(tree)


def load_rejected(path: PathLike) -> list[tuple[str, Any]]:
    """`(trial_id, result)` for each result that had a bad score or none. This runs pickle."""
    entries = database.read(Path(path), [Stream.REJECTED])
    return [Unpickler(entry).load() for entry in entries[Stream.REJECTED]]


def _parse(data: bytes, kind: type, path: Path) -> Any:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise CheckpointError(f"checkpoint {path} is damaged: its stored text is unreadable")
    return value


def _incomplete(path: Path) -> CheckpointError:
    return CheckpointError(f"checkpoint {path} is damaged: parts of it are missing")

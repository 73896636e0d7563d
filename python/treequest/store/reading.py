"""Opens a search in a checkpoint: whole, or as text alone."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from treequest import _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.calls.records import Records
from treequest.errors import CheckpointError
from treequest.redaction import error_text
from treequest.store.database import (
    NO_KEY,
    PathLike,
    Snapshot,
    Stream,
    file_path,
    incomplete,
    is_sqlite,
    snapshot,
)
from treequest.store.pickling import MissingClassError, Unpickler
from treequest.store.tasks import content_key

logger = logging.getLogger("treequest.search")

_KEPT_APART = (Stream.REJECTED, Stream.REPLIES, Stream.WAITING)
WHOLE_SEARCH = [stream for stream in Stream if stream not in _KEPT_APART]
_TASKS_LISTED = 5

Entries = dict[Stream, list[bytes]]


class UnreadableState(str):
    """The stored text of a state that does not unpickle."""


class StoredSearch(NamedTuple):
    state: Any
    tree: Tree[Any]
    unreadable_nodes: list[int]


def load(path: PathLike, task: Any = None) -> Any:
    """A search in a checkpoint, or in a pickle from treequest 0.2 or 0.3.

    `task` picks one of several searches. This runs pickle, so load only files that you trust.

    >>> import treequest as tq
    >>> _ = tq.search(lambda parent: ("4", 1.0), budget=3, checkpoint="sums.db", task="2 + 2")
    >>> tq.load("sums.db", task="2 + 2").tree.best().state
    '4'
    """
    file = file_path(path)
    if is_sqlite(file):
        return restore(_read(file, task, WHOLE_SEARCH), file).state
    from treequest.store.upstream import load_pickle

    return load_pickle(file)


def load_records(path: PathLike, task: Any = None) -> Records:
    """The record of every call of a search in a checkpoint. No pickle runs.

    >>> import treequest as tq
    >>> _ = tq.search(lambda parent: ("4", 1.0), budget=3, checkpoint="calls.db")
    >>> [record.status for record in tq.store.load_records("calls.db")]
    ['ok', 'ok', 'ok']
    """
    history = _read(file_path(path), task, [Stream.HISTORY])[Stream.HISTORY]
    return Records(_core.restore_tree(history))


def load_text(path: PathLike, task: Any = None) -> tuple[str, SearchState[str]]:
    """The algorithm's name, and the search with each state as its stored text. No pickle runs."""
    file = file_path(path)
    entries = _read(file, task, [Stream.HISTORY, Stream.TEXTS, Stream.ABOUT, Stream.REVISED])
    about, tree = read_about(entries, file), _core.restore_tree(entries[Stream.HISTORY])
    texts = list(chain.from_iterable(read_texts(entries, file)))
    for (node, text), _ in read_labelled(entries[Stream.REVISED], file):
        texts[node] = text
    discarded = [""] * len(_core.discarded_results(tree))
    tree.__setstate__((about.get("root"), texts, discarded))
    return str(about.get("algorithm")), SearchState(tree)


def load_rejected(path: PathLike, task: Any = None) -> list[tuple[str, Any]]:
    """`(trial_id, result)` for each result that was refused, or whose scorer raised.

    Records hold the text of such an answer. This gives the object itself, and so runs pickle.

    >>> import contextlib, treequest as tq
    >>> with contextlib.suppress(tq.InvalidResultError):
    ...     tq.search(lambda parent: ("4", "good"), budget=3, checkpoint="bad.db")
    >>> [result for trial_id, result in tq.store.load_rejected("bad.db")]
    [('4', 'good')]
    """
    entries = _read(file_path(path), task, [Stream.REJECTED])
    return [Unpickler(entry).load() for entry in entries[Stream.REJECTED]]


def _read(path: Path, task: Any, wanted: Iterable[Stream]) -> Entries:
    with snapshot(path) as file:
        return find_search(file, task, list(wanted))[1]


def find_search(file: Snapshot, task: Any, wanted: list[Stream]) -> tuple[str, Entries]:
    """With no task: the search that has no key, or else the only one."""
    key = NO_KEY if task is None else content_key(task)
    if task is None and len(keys := file.task_keys(2)) == 1:
        key = keys[0]
    if (entries := file.entries(key, wanted)) is not None:
        return key, entries
    problem = f"has no task {task!r:.60}"
    if task is None:
        problem = f"holds {len(file.task_keys())} searches"
    raise CheckpointError(f"checkpoint {file.path} {problem}; pick a task from: {list_tasks(file)}")


def list_tasks(file: Snapshot) -> str:
    """The first few, for a message."""
    keys = file.task_keys(_TASKS_LISTED + 1)
    abouts = (read_about(file.entries(key, [Stream.ABOUT]) or {}, file.path) for key in keys)
    listed = [f"{about.get('task')!r:.60}" for about in abouts]
    if len(listed) > _TASKS_LISTED:
        listed[-1] = "..."
    return ", ".join(listed) or "no search yet"


def read_about(entries: Entries, path: Path) -> dict[str, Any]:
    if len(entries.get(Stream.ABOUT, ())) != 1:
        raise incomplete(path)
    about: dict[str, Any] = _parse(entries[Stream.ABOUT][0], dict, path)
    return about


def restore(entries: Entries, path: Path) -> StoredSearch:
    """A state that does not unpickle is replaced by its text, so that the others still open."""
    pickles = entries[Stream.STATES]
    if len(entries[Stream.SHELL]) != 1 or len(entries[Stream.TEXTS]) != len(pickles):
        raise incomplete(path)
    tree = _core.restore_tree(entries[Stream.HISTORY])
    states: list[Any] = []
    unreadable: list[int] = []
    errors: list[CheckpointError] = []
    for texts, pickled in zip(read_texts(entries, path), pickles, strict=True):
        try:
            states += Unpickler(pickled, tree).load() if pickled else texts
        except CheckpointError as error:
            errors.append(error)
            unreadable += range(len(states), len(states) + len(texts))
            states += map(UnreadableState, texts)
    if errors:
        # Defining the class again brings everything back, which beats going on without it.
        if len(errors) == len(pickles) and isinstance(errors[0], MissingClassError):
            raise errors[0]
        message = "%d state(s) in %s cannot be unpickled, so their text stands in for them: %s"
        logger.warning(message, len(unreadable), path, error_text(errors[0]))
    for (node, _), pickled in read_labelled(entries[Stream.REVISED], path):
        with suppress(CheckpointError):
            [states[node]] = Unpickler(pickled, tree).load()
    discarded = chain.from_iterable(Unpickler(it, tree).load() for it in entries[Stream.DISCARDED])
    state, root = Unpickler(entries[Stream.SHELL][0], tree, states).load()
    tree.__setstate__((root, states, list(discarded)))
    return StoredSearch(state, tree, unreadable)


def read_labelled(entries: list[bytes], path: Path) -> Iterator[tuple[list[Any], bytes]]:
    """The label and the pickle of each entry."""
    for entry in entries:
        label, _, pickled = entry.partition(b"\n")
        yield _parse(label, list, path), pickled


def read_texts(entries: Entries, path: Path) -> list[list[str]]:
    """One list per entry. They are parsed together, which is several times quicker."""
    lists: list[list[str]] = _parse(b"[%b]" % b",".join(entries[Stream.TEXTS]), list, path)
    if len(lists) != len(entries[Stream.TEXTS]) or not {list}.issuperset(map(type, lists)):
        raise _unreadable(path)
    return lists


def _parse(data: bytes, kind: type, path: Path) -> Any:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise _unreadable(path)
    return value


def _unreadable(path: Path) -> CheckpointError:
    return CheckpointError(f"checkpoint {path} is damaged: its stored text is unreadable")

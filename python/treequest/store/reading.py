"""Opens a search in a checkpoint: whole, or as text alone."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, compress, count
from typing import Any, NamedTuple

from treequest import _core
from treequest._core import LongText, Tree
from treequest.algos.state import SearchState
from treequest.calls.records import Records
from treequest.errors import CheckpointError
from treequest.redaction import error_text
from treequest.store.database import NO_KEY, PathLike, Snapshot, file_path, is_sqlite, snapshot
from treequest.store.entries import Entries, Stream, incomplete
from treequest.store.pickling import MissingClassError, OtherPythonError, Unpickler
from treequest.store.tasks import content_key

logger = logging.getLogger("treequest.search")

_KEPT_APART = (Stream.REJECTED, Stream.REPLIES, Stream.WAITING, Stream.PIECES)
WHOLE_SEARCH = [stream for stream in Stream if stream not in _KEPT_APART]
TEXT_STREAMS = [Stream.ABOUT, Stream.HISTORY, Stream.TEXTS, Stream.REVISED]
_TASKS_LISTED = 5
_PICKLE_MAGIC = b"\x80"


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
        return restore(_read(file, task, WHOLE_SEARCH)).state
    with file.open("rb") as opened:
        if opened.peek(1)[:1] != _PICKLE_MAGIC:
            raise CheckpointError(f"{file} is neither a treequest checkpoint nor a pickle")
        loaded = Unpickler(opened.read()).load()
    if not isinstance(getattr(loaded, "tree", None), Tree):
        raise CheckpointError(f"{file} holds a {type(loaded).__name__}, not the state of a search")
    return loaded


def load_records(path: PathLike, task: Any = None) -> Records:
    """The record of every call of a search in a checkpoint. No pickle runs.

    >>> import treequest as tq
    >>> _ = tq.search(lambda parent: ("4", 1.0), budget=3, checkpoint="calls.db")
    >>> [record.status for record in tq.store.load_records("calls.db")]
    ['ok', 'ok', 'ok']
    """
    entries = _read(path, task, [Stream.HISTORY])
    return Records(_core.restore_tree(entries[Stream.HISTORY], entries.pieces))


def load_text(path: PathLike, task: Any = None) -> tuple[str, SearchState[Any]]:
    """The algorithm's name, and the search with each state as its stored text. No pickle runs."""
    entries = _read(path, task, TEXT_STREAMS)
    return str(entries.about().get("algorithm")), SearchState(text_tree(entries))


def text_tree(entries: Entries, earlier: Tree[Any] | None = None) -> Tree[Any]:
    """Each state is a `str`, or a `LongText` that gives one. `entries` may continue `earlier`."""
    texts, _ = entries.pieces.texts(entries[Stream.TEXTS])
    if earlier is None:
        tree = _core.restore_tree(entries[Stream.HISTORY], entries.pieces)
        discarded = [""] * len(_core.discarded_results(tree))
        tree.__setstate__((entries.about().get("root"), texts, discarded))
    else:
        tree = earlier
        _core.extend_tree(tree, entries[Stream.HISTORY], entries.pieces, texts)
    for (node, text), _ in entries.labelled(Stream.REVISED):
        tree.get_node(int(node)).state = text
    return tree


def load_rejected(path: PathLike, task: Any = None) -> list[tuple[str, Any]]:
    """`(trial_id, result)` for each result that was refused, or whose scorer raised.

    Records hold the text of such an answer. This gives the object itself, and so runs pickle.

    >>> import contextlib, treequest as tq
    >>> with contextlib.suppress(tq.InvalidResultError):
    ...     tq.search(lambda parent: ("4", "good"), budget=3, checkpoint="bad.db")
    >>> [result for trial_id, result in tq.store.load_rejected("bad.db")]
    [('4', 'good')]
    """
    pickles = _read(path, task, [Stream.REJECTED]).pickles(Stream.REJECTED)
    return [Unpickler(pickled).load() for pickled in pickles]


def _read(path: PathLike, task: Any, wanted: Iterable[Stream]) -> Entries:
    """With no task: the search that has no key, or else the only one."""
    key = NO_KEY if task is None else content_key(task)
    with snapshot(file_path(path)) as file:
        if task is None and len(keys := file.task_keys(2)) == 1:
            key = keys[0]
        if (entries := file.entries(key, wanted)) is not None:
            return entries
        problem = f"has no task {task!r:.60}"
        if task is None:
            problem = f"holds {len(file.task_keys())} searches"
        listed = list_tasks(file)
    raise CheckpointError(f"checkpoint {file.path} {problem}; pick a task from: {listed}")


def list_tasks(file: Snapshot) -> str:
    """The first few, for a message."""
    length = len(file.task_keys(_TASKS_LISTED + 1))
    abouts = (file.entries_of(index + 1, [Stream.ABOUT]).about() for index in range(length))
    listed = [f"{about.get('task')!r:.60}" for about in abouts]
    if length > _TASKS_LISTED:
        listed[-1] = "..."
    return ", ".join(listed) or "no search yet"


def restore(entries: Entries, state_class: type = SearchState) -> StoredSearch:
    """A state that does not unpickle is replaced by its text, so that the others still open.

    If the root is one of those, the state around it is made anew, as a `state_class`.
    """
    if len(entries[Stream.SHELL]) != 1 or len(entries[Stream.TEXTS]) != len(entries[Stream.STATES]):
        raise incomplete(entries.path)
    tree = _core.restore_tree(entries[Stream.HISTORY], entries.pieces)
    states, unreadable = _restore_states(entries, tree)
    for (node, _), pickled in entries.labelled(Stream.REVISED):
        with suppress(CheckpointError):
            [states[int(node)]] = Unpickler(pickled, tree).load()
    discarded = (Unpickler(pickled, tree).load() for pickled in entries.pickles(Stream.DISCARDED))
    try:
        state, root = Unpickler(entries[Stream.SHELL][0], tree, states).load()
    except OtherPythonError as error:
        if not issubclass(state_class, SearchState):
            raise
        logger.warning("The text of the root in %s stands in for it: %s", entries.path, error)
        state = state_class(tree)
        root = (text := entries.about().get("root")) and UnreadableState(text)
    tree.__setstate__((root, states, list(chain.from_iterable(discarded))))
    return StoredSearch(state, tree, unreadable)


def _restore_states(entries: Entries, tree: Tree[Any]) -> tuple[list[Any], list[int]]:
    """The nodes' states, and the numbers of those that are only text."""
    pickles = entries.pickles(Stream.STATES)
    states, bounds = entries.pieces.texts(entries[Stream.TEXTS])
    unreadable: list[int] = []
    errors: list[CheckpointError] = []
    for index in compress(count(), pickles):
        start, end = bounds[index : index + 2]
        try:
            states[start:end] = Unpickler(pickles[index], tree).load()
        except CheckpointError as error:
            errors.append(error)
            unreadable += range(start, end)
            states[start:end] = map(UnreadableState, states[start:end])
    if errors:
        # Defining the class again brings everything back, which beats going on without it.
        if len(errors) == len(pickles) and isinstance(errors[0], MissingClassError):
            raise errors[0]
        message = "%d state(s) in %s cannot be unpickled, so their text stands in for them: %s"
        logger.warning(message, len(unreadable), entries.path, error_text(errors[0]))
    return [str(state) if type(state) is LongText else state for state in states], unreadable

"""A checkpoint that is open for writing: which search a task resumes, and `save`."""

import json
import logging
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.errors import CheckpointError
from treequest.store.database import NO_KEY, Change, Database, PathLike, Snapshot, file_path
from treequest.store.entries import Entries, Stream
from treequest.store.pickling import Unpickler
from treequest.store.reading import WHOLE_SEARCH, StoredSearch, UnreadableState, list_tasks, restore
from treequest.store.tasks import Task, content_key
from treequest.store.writing import WaitingAnswer, Writer, algorithm_name

logger = logging.getLogger("treequest.search")


class _SharedFile:
    """Searches of one process share a file's writer, each for its own keys."""

    def __init__(self, path: Path) -> None:
        self.database = Database(path)
        self.users = 0
        self.claimed: set[str] = set()


_open_files: dict[tuple[int, Path], _SharedFile] = {}
_opening = threading.RLock()


class Checkpoint:
    def __init__(self, path: PathLike) -> None:
        self.path = file_path(path)
        self._name = os.getpid(), self.path.resolve()
        self._claimed: set[str] = set()
        with _opening:
            self._file = _open_files.get(self._name) or _SharedFile(self.path)
            self._file.users += 1
            _open_files[self._name] = self._file
        self._is_open = True
        self.make_room = self._file.database.make_room
        with self._file.database.reading() as file:
            self.existed = file.format > 0

    def _reserve(self, key: str) -> None:
        with _opening:
            if key in self._file.claimed:
                raise CheckpointError(
                    f"another search is writing to checkpoint {self.path} for the same task; "
                    "give each its own task="
                )
            self._file.claimed.add(key)
            self._claimed.add(key)

    def claim(self, task: Task, state: Any, tree: Tree[Any]) -> tuple[Writer, StoredSearch | None]:
        """The writer of a task's search, and what is stored of it. `state` is a new search."""
        self._reserve(task.key)
        writer = Writer(task, state, tree)
        with self._file.database.reading() as file:
            key = task.key
            entries = file.entries(key, WHOLE_SEARCH)
            if entries is None and task.source != "task":
                key, entries = self._find_under_other_key(file, task)
        if entries is None:
            return writer, None
        stored = restore(entries, type(state))
        root = _core.root_state(tree)
        stored_root = _core.root_state(stored.tree)
        if root is not None and isinstance(stored_root, UnreadableState):
            _core.set_root_state(stored.tree, root)
        elif root is not None and content_key(root) != content_key(stored_root):
            if key != task.key:
                return writer, None
            raise CheckpointError(
                f"checkpoint {self.path} has another root_state for this task; pass another "
                "task=, or leave root_state out to resume with the stored one"
            )
        self._check_same_search(stored, state, tree)
        if key != task.key:
            self._reserve(key)
        writer.resume(key, entries, stored.tree)
        return writer, stored

    def read(self, key: str, wanted: Iterable[Stream]) -> Entries:
        """Some streams of a search that `claim` has found."""
        with self._file.database.reading() as file:
            return file.entries(key, wanted) or Entries(self.path, wanted)

    def list_tasks(self) -> str:
        with self._file.database.reading() as file:
            return list_tasks(file)

    def read_waiting(self, key: str, tree: Tree[Any]) -> dict[int, WaitingAnswer]:
        """A search's answers that await their first score, by call."""
        if not (calls := set(_core.waiting_calls(tree))):
            return {}
        waiting = {}
        entries = self.read(key, [Stream.WAITING])
        for (call, action, trial_id, cost), pickled in entries.labelled(Stream.WAITING):
            try:
                if int(call) in calls:
                    [state] = Unpickler(pickled, tree).load()
                    waiting[int(call)] = WaitingAnswer(state, action, trial_id, float(cost))
            except CheckpointError as error:
                logger.warning(
                    "An answer in %s must go on waiting for a score: %s", self.path, error
                )
        return waiting

    def _find_under_other_key(self, file: Snapshot, task: Task) -> tuple[str, Entries | None]:
        """A search whose task was never recorded goes to the first that fits it. And a file's only
        search, if its root is its key, can be resumed without that root."""
        keys = file.task_keys(2) if task.key == NO_KEY else [NO_KEY]
        found = file.entries(keys[0], [Stream.ABOUT]) if len(keys) == 1 else None
        if found is not None:
            source = found.about().get("task_source")
            if source == ("root_state" if task.key == NO_KEY else None):
                return keys[0], file.entries(keys[0], WHOLE_SEARCH)
        return task.key, None

    def _check_same_search(self, stored: StoredSearch, state: Any, tree: Tree[Any]) -> None:
        found = algorithm_name(stored.state, stored.tree)
        given = algorithm_name(state, tree)
        if found != given:
            raise CheckpointError(
                f"checkpoint {self.path} holds a search by {found}, not {given}; "
                "pass that algorithm, or another task= or file"
            )
        if stored.tree.direction != tree.direction:
            raise CheckpointError(
                f"checkpoint {self.path} holds a search with direction={stored.tree.direction!r}; "
                "pass that direction, or another task= or file"
            )

    def commit(self, searches: Iterable[tuple[Writer, Any, Tree[Any]]]) -> None:
        """Stores what is new in each `(writer, state, tree)`, in one transaction."""
        changes = [(writer, writer.change(state, tree)) for writer, state, tree in searches]
        if due := [change for _, change in changes if change]:
            self._file.database.commit(due)
        for writer, _ in changes:
            writer.committed()

    def save(self, state: Any, task: Task, waiting: Mapping[int, WaitingAnswer]) -> None:
        """Replaces an earlier stage of the same search. Any other is kept, under another name."""
        tree = state.tree
        writer = Writer(task, state, tree)
        changes = []
        with self._file.database.reading() as file:
            keys = file.task_keys(2)
            for key in dict.fromkeys([task.key, *(keys if len(keys) == 1 else [])]):
                if (entries := file.entries(key, [Stream.HISTORY, Stream.ABOUT])) is None:
                    continue
                if _core.continues(tree, entries[Stream.HISTORY], entries.pieces) and (
                    key == task.key or task.key == NO_KEY
                ):
                    writer.take_over(key, entries)
                elif key == task.key:
                    changes.append(self._set_aside(file, key, entries.about()))
        self._reserve(writer.key)
        for call, answer in waiting.items():
            writer.keep_waiting(call, answer, tree)
        if writer.key == NO_KEY:
            writer.about["task_source"] = None
        self._file.database.commit([*changes, *filter(None, [writer.change(state, tree)])])

    def _set_aside(self, file: Snapshot, key: str, about: dict[str, Any]) -> Change:
        keys = set(file.task_keys())
        names = (Task.of(f"earlier {number}") for number in range(1, len(keys) + 2))
        task = next(name for name in names if name.key not in keys)
        message = "%s held another search, which is kept: tq.load(path, task=%r)"
        logger.warning(message, self.path, task.text)
        about = {**about, "task": task.text, "task_source": task.source}
        return Change(task.key, [(Stream.ABOUT, json.dumps(about).encode())], [Stream.ABOUT], key)

    def close(self) -> None:
        with _opening:
            if not self._is_open:
                return
            self._is_open = False
            self._file.claimed -= self._claimed
            self._file.users -= 1
            if not self._file.users:
                del _open_files[self._name]
                self._file.database.close()


def save(search_tree: Any, path: PathLike, task: Any = None) -> None:
    """Writes a search, or a `SearchResult`, to a checkpoint. No search in the file is lost.

    >>> import treequest as tq
    >>> tq.save(tq.search(lambda parent: ("4", 1.0), budget=3), "saved.db")
    >>> len(tq.load("saved.db").tree)
    4
    """
    waiting = getattr(search_tree, "_waiting", None) or {}
    search_tree = getattr(search_tree, "search_tree", search_tree)
    if not isinstance(getattr(search_tree, "tree", None), Tree):
        raise TypeError(f"expected a search state, which has a tree, not {search_tree!r}")
    with closing(Checkpoint(path)) as checkpoint:
        checkpoint.save(search_tree, Task.of(task), waiting)

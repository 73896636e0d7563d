"""Reads all the searches in a checkpoint as text, and then only what is added. No pickle runs."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.store.database import NewEntry, PathLike, Stream, file_path, incomplete, snapshot
from treequest.store.lock import has_writer
from treequest.store.reading import read_about, read_texts

_STREAMS = [Stream.ABOUT, Stream.HISTORY, Stream.TEXTS]
# A writer cannot commit while a reader is at work, so a visit takes only so much. A reader that is
# far behind takes more each time, since it must wait for a pause before every visit.
_FIRST_VISIT_BYTES, _LONGEST_VISIT_BYTES = 1 << 16, 1 << 22


class FollowedSearch:
    """One search, which is decoded only when its `tree` is read."""

    def __init__(self, number: int, path: Path) -> None:
        self.number, self._path = number, path
        self.about: dict[str, Any] = {}
        self.position = 0
        """Of its latest entry in the file."""
        self.origin = ""
        """Changes whenever its history is read from the start, as after it was stored afresh."""
        self._tree: Tree[str] | None = None
        self._undecoded: dict[Stream, list[bytes]] = {Stream.HISTORY: [], Stream.TEXTS: []}
        self._last_chunk = b""
        self._may_restart = False

    @property
    def task(self) -> str | None:
        task = self.about.get("task")
        return None if task is None else str(task)

    @property
    def tree(self) -> Tree[str]:
        """Each state is its stored text."""
        if chunks := self._undecoded[Stream.HISTORY]:
            texts = list(chain.from_iterable(read_texts(self._undecoded, self._path)))
            if self._tree is None:
                tree = _core.restore_tree(chunks)
                discarded = [""] * len(_core.discarded_results(tree))
                tree.__setstate__((self.about.get("root"), texts, discarded))
                self._tree, self.origin = tree, os.urandom(8).hex()
            else:
                _core.extend_tree(self._tree, chunks, texts)
            self._undecoded = {Stream.HISTORY: [], Stream.TEXTS: []}
        if self._tree is None or not self.about:
            raise incomplete(self._path)
        return self._tree

    def take(self, entry: NewEntry) -> None:
        self.position = entry.position
        if entry.stream is Stream.ABOUT:
            self.about = read_about({Stream.ABOUT: [entry.data]}, self._path)
            self._may_restart = bool(self._last_chunk)
            return
        if entry.stream is Stream.HISTORY:
            if self._may_restart and _core.restarts_history(self._last_chunk, entry.data):
                self._tree, self._undecoded = None, {Stream.HISTORY: [], Stream.TEXTS: []}
            self._last_chunk, self._may_restart = entry.data, False
        self._undecoded[entry.stream].append(entry.data)


def read_search(path: Path, number: int) -> FollowedSearch:
    """One search as it is now, without the cost of reading the file's others."""
    with snapshot(path) as file:
        entries = file.entries(file.task_keys(number)[-1], _STREAMS) or {}
    search = FollowedSearch(number, path)
    for stream, items in entries.items():
        for data in items:
            search.take(NewEntry(0, number, stream, data))
    return search


class Follower:
    def __init__(self, path: PathLike, streams: Sequence[Stream] = _STREAMS) -> None:
        self.path, self._streams = file_path(path), streams
        self.alive = False
        """Whether a process was writing the file at the last `refresh`."""
        self._start_again()
        self.refresh()

    def _start_again(self) -> None:
        self.searches: dict[int, FollowedSearch] = {}
        """By their numbers, which count from 1 in the order that they were started."""
        self.position = 0
        self.opening = os.urandom(8).hex()
        """Changes whenever the file has to be read from its start."""
        self._landmark: NewEntry | None = None

    def refresh(self) -> set[int]:
        """Reads what is new, and returns the numbers of the searches that changed."""
        # Asked first, so that a search which ends meanwhile is not taken for a killed one.
        self.alive, changed, is_more = has_writer(self.path), set(), True
        enough_bytes = _FIRST_VISIT_BYTES
        while is_more:
            with snapshot(self.path) as file:
                # The file has been replaced, or a search in it rewritten.
                if self._landmark and not file.holds(self._landmark):
                    self._start_again()
                entries, is_more = file.entries_after(self.position, self._streams, enough_bytes)
            enough_bytes = min(4 * enough_bytes, _LONGEST_VISIT_BYTES)
            for entry in entries:
                if entry.search not in self.searches:
                    self.searches[entry.search] = FollowedSearch(entry.search, self.path)
                self.searches[entry.search].take(entry)
                self.position = entry.position
                changed.add(entry.search)
                if entry.stream is Stream.HISTORY:
                    self._landmark = entry
        self.searches = dict(sorted(self.searches.items())) if changed else self.searches
        return changed

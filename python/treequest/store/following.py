"""Reads all the searches in a checkpoint as text, and then only what is added. No pickle runs."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from treequest._core import Tree
from treequest.store.database import LOG, PathLike, Row, file_path, snapshot
from treequest.store.entries import Entries, Stream
from treequest.store.lock import has_writer
from treequest.store.reading import TEXT_STREAMS, text_tree

# A writer cannot commit while a reader is at work, so a visit takes only so much. A reader that is
# far behind takes more each time, since it must wait for a pause before every visit.
_FIRST_VISIT_BYTES = 1 << 16
_LONGEST_VISIT_BYTES = 1 << 22


class FollowedSearch:
    """One search, which is decoded only when its `tree` is read."""

    def __init__(self, number: int, entries: Entries) -> None:
        self.number = number
        self.position = 0
        """Of its latest row in the file."""
        self.origin = ""
        """Changes whenever its history is read from the start, as after it was stored afresh."""
        self._undecoded = entries
        self._tree: Tree[Any] | None = None

    @cached_property
    def about(self) -> dict[str, Any]:
        return self._undecoded.about()

    @property
    def task(self) -> str | None:
        task = self.about.get("task")
        return None if task is None else str(task)

    @property
    def tree(self) -> Tree[Any]:
        """Each state is its stored text: a `str`, or a `LongText` that gives one."""
        if self._tree is None:
            self.origin = os.urandom(8).hex()
        if self._tree is None or self._undecoded[Stream.HISTORY]:
            self._tree = text_tree(self._undecoded, self._tree)
            for stream in (Stream.HISTORY, Stream.TEXTS, Stream.REVISED):
                self._undecoded[stream] = []
        return self._tree

    def take(self, stream: int, restarts: bool, entries: list[bytes]) -> None:
        self._undecoded.add(stream, restarts, entries)
        if stream == Stream.ABOUT:
            vars(self).pop("about", None)
        elif restarts:
            self._tree = None


def read_search(path: Path, number: int) -> FollowedSearch:
    """One search as it is now, without the cost of reading the file's others."""
    with snapshot(path) as file:
        return FollowedSearch(number, file.entries_of(number, TEXT_STREAMS))


class Follower:
    def __init__(
        self, path: PathLike, streams: Sequence[Stream] = (*TEXT_STREAMS, Stream.PIECES)
    ) -> None:
        self.path = file_path(path)
        self._streams = streams
        self.alive = False
        """Whether a process was writing the file at the last `refresh`."""
        self._start_again(None)
        self.refresh()

    def _start_again(self, token: int | None) -> None:
        self.searches: dict[int, FollowedSearch] = {}
        """By their numbers, which count from 1 in the order that they were started."""
        self.position = 0
        self.opening = os.urandom(8).hex()
        """Changes whenever the file has to be read from its start."""
        self._token = token
        self._read_from_log: Counter[tuple[int, int]] = Counter()
        """By search and stream, how many entries will come again when the log is folded."""

    def refresh(self) -> set[int]:
        """Reads what is new, and returns the numbers of the searches that changed."""
        # Asked first, so that a search which ends meanwhile is not taken for a killed one.
        self.alive = has_writer(self.path)
        changed: set[int] = set()
        enough_bytes = _FIRST_VISIT_BYTES
        is_more = True
        while is_more:
            rows, is_more = self._visit(enough_bytes)
            for row in rows:
                changed.update(self._take(row))
            enough_bytes = min(4 * enough_bytes, _LONGEST_VISIT_BYTES)
        if changed:
            self.searches = dict(sorted(self.searches.items()))
        return changed

    def _visit(self, enough_bytes: int) -> tuple[list[Row], bool]:
        """The next rows, and whether more may follow."""
        rows = []
        with snapshot(self.path) as file:
            [(token, last)] = file.select(
                "SELECT max(token), (SELECT max(id) FROM parts) FROM file"
            )
            # The file has been replaced, by another or by an earlier copy of itself.
            if token != self._token or (last or 0) < self.position:
                self._start_again(token)
            for row in file.rows("id > ?", self.position, self._streams, order="id"):
                rows.append(row)
                if (enough_bytes := enough_bytes - len(row.data)) <= 0:
                    return rows, True
        return rows, False

    def _take(self, row: Row) -> list[int]:
        self.position = row.position
        groups = row.groups(self._streams)
        for number, stream, restarts, entries in groups:
            # The core knows by itself which events it has had.
            if row.search == LOG and stream != Stream.HISTORY:
                self._read_from_log[number, stream] += len(entries)
            elif (known := self._read_from_log.pop((number, stream), 0)) and not restarts:
                del entries[:known]
            if number not in self.searches:
                self.searches[number] = FollowedSearch(number, Entries(self.path, TEXT_STREAMS))
            self.searches[number].take(stream, restarts, entries)
            self.searches[number].position = row.position
        return [group[0] for group in groups]

"""The checkpoint file: named byte streams that only append, in one SQLite table.

It uses a rollback journal rather than a write-ahead log, so that the one file holds every commit
even after a crash, and can live on a network file system.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TypeAlias

from treequest.errors import CheckpointError
from treequest.store.lock import WriterLock

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"TQrs")
# SQLite refuses a blob of a gigabyte.
_PART_BYTES = 1 << 24
_BUSY_SECONDS = 60


class Stream(IntEnum):
    HISTORY = 1
    """Chunks of the core's history, one an entry."""
    TEXTS = 2
    """JSON lists of the nodes' text."""
    STATES = 3
    """Pickled lists of the nodes' states. An empty entry means that they are their own text."""
    DISCARDED = 4
    """Pickled lists of the states told for invalid trials."""
    ABOUT = 5
    """JSON: the algorithm's name and the root's text."""
    SHELL = 6
    """A pickle of the state object, without its tree, and of the root's state."""
    REJECTED = 7
    """Pickles of `(trial_id, result)` for results with a bad score or none."""


Entry: TypeAlias = tuple[Stream, bytes]


def is_sqlite(path: Path) -> bool:
    """Asks SQLite, since closing the file any other way would drop this process's locks on it."""
    path.stat()
    try:
        with closing(_connect(path, "rw")) as connection:
            connection.execute("PRAGMA application_id")
    except sqlite3.Error as error:
        return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB
    return True


@contextmanager
def _explained(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise CheckpointError(f"cannot {verb} checkpoint {path}: {error}") from error


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    # Even a reader opens for writing where it may, to roll back a commit that a crash cut short.
    uri = f"{path.resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)


def _holds_checkpoint(connection: sqlite3.Connection, path: Path) -> bool:
    """False for an empty file. Raises for anything else that this release cannot read."""
    [(owner,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    if path.stat().st_size == 0:
        return False
    if owner != _APPLICATION_ID:
        raise CheckpointError(f"{path} is not a treequest checkpoint")
    if version > FORMAT:
        raise CheckpointError(
            f"{path} is in checkpoint format {version}, and this release reads up to format "
            f"{FORMAT}; upgrade treequest-rs"
        )
    return True


def read(path: Path, wanted: Iterable[Stream]) -> dict[Stream, list[bytes]]:
    """The entries of some streams, all as of one commit."""
    entries: dict[Stream, list[bytes]] = {stream: [] for stream in wanted}
    path.stat()
    with _explained(path, "read"), closing(_connect(path, "rw")) as connection:
        connection.execute("BEGIN")
        if not _holds_checkpoint(connection, path):
            raise CheckpointError(f"{path} is empty, so it is not a treequest checkpoint")
        marks = ", ".join("?" * len(entries))
        query = f"SELECT stream, more, crc, data FROM parts WHERE stream IN ({marks}) ORDER BY id"
        rows = connection.execute(query, list(entries)).fetchall()
    parts: list[bytes] = []
    for stream, more, crc, data in rows:
        if not isinstance(data, bytes) or zlib.crc32(data) != crc:
            raise CheckpointError(f"checkpoint {path} is damaged: a checksum does not match")
        parts.append(data)
        if not more:
            entries[stream].append(b"".join(parts))
            parts.clear()
    return entries


class Database:
    """The one writer of a checkpoint file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.is_dir():
            raise CheckpointError(f"{path} is a folder; give the path of a file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with _explained(path, "lock"):
            self._lock = WriterLock(path)
        self._connection: sqlite3.Connection | None = None
        try:
            with _explained(path, "open"):
                self._connection = _connect(path, "rwc")
                self.exists = _holds_checkpoint(self._connection, path)
                # Reusing the journal halves the cost of a commit. `close` removes it.
                self._connection.execute("PRAGMA journal_mode = PERSIST")
                self._connection.execute("PRAGMA synchronous = FULL")
        except BaseException:
            self._release()
            raise

    def commit(self, entries: Iterable[Entry], *, replacing: Iterable[Stream] = ()) -> None:
        """Appends the entries and empties the streams in `replacing`: all of it, or none."""
        connection = self._connection
        if connection is None:
            raise CheckpointError(f"checkpoint {self.path} is closed")
        with _explained(self.path, "write"), connection:
            connection.execute("BEGIN IMMEDIATE")
            if not self.exists:
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FORMAT}")
                connection.execute(
                    "CREATE TABLE parts (id INTEGER PRIMARY KEY, stream INTEGER NOT NULL,"
                    " more INTEGER NOT NULL, crc INTEGER NOT NULL, data BLOB NOT NULL)"
                )
            for stream in replacing:
                connection.execute("DELETE FROM parts WHERE stream = ?", (stream,))
            connection.executemany("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?)", _parts(entries))
        self.exists = True

    def close(self) -> None:
        try:
            if self._connection is not None:
                with _explained(self.path, "close"):
                    self._connection.execute("PRAGMA journal_mode = DELETE")
        finally:
            self._release()

    def _release(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
        self._lock.release()


def _parts(entries: Iterable[Entry]) -> Iterator[tuple[int, bool, int, memoryview]]:
    for stream, data in entries:
        for start in range(0, len(data) or 1, _PART_BYTES):
            part = memoryview(data)[start : start + _PART_BYTES]
            yield int(stream), start + _PART_BYTES < len(data), zlib.crc32(part), part

"""The checkpoint file: for each search, named byte streams that only append, in SQLite.

It uses a rollback journal rather than a write-ahead log, so that the one file holds every commit
even after a crash, and can live on a network file system.
"""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from treequest.errors import CheckpointError
from treequest.store.lock import WriterLock, sqlite_uri

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT = 3
NO_KEY = ""
_APPLICATION_ID = int.from_bytes(b"TQrs")
# SQLite refuses a blob of a gigabyte.
_PART_BYTES = 1 << 24
_CACHE_KIB = 1 << 16
_BUSY_SECONDS = 60
_FIRST_RETRY_SECONDS = 0.0002

# By format, what makes the next one. Format 1 held a single search, which had no key.
_UPGRADES = [
    [
        f"PRAGMA application_id = {_APPLICATION_ID}",
        "CREATE TABLE parts (id INTEGER PRIMARY KEY, stream INTEGER NOT NULL,"
        " more INTEGER NOT NULL, crc INTEGER NOT NULL, data BLOB NOT NULL)",
    ],
    [
        "ALTER TABLE parts ADD COLUMN search INTEGER NOT NULL DEFAULT 1",
        "CREATE INDEX parts_by_search ON parts (search)",
        "CREATE TABLE searches (id INTEGER PRIMARY KEY, key TEXT UNIQUE, parts INTEGER NOT NULL)",
        "INSERT INTO searches SELECT 1, '', count(*) FROM parts GROUP BY search",
    ],
    # Format 3 adds streams, and events to the history.
    [],
]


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
    """JSON: the algorithm's name, the task's and the root's text, and the search's id."""
    SHELL = 6
    """A pickle of the state object, without its tree, and of the root's state."""
    REJECTED = 7
    """Pickles of `(trial_id, result)` for results with a bad score or none."""
    REPLIES = 8
    """A workflow's pickles: dicts of its calls' values by key, and what each call used."""
    WAITING = 9
    """Answers as they were proposed: a line of JSON that names the call, and then a pickle."""
    REVISED = 10
    """States that were scored anew: a line of JSON with the node and its text, and a pickle."""


Entry: TypeAlias = tuple[Stream, bytes]


class Change(NamedTuple):
    """What one commit does to one search."""

    key: str
    entries: Sequence[Entry]
    replacing: Sequence[Stream] = ()
    """The streams that lose their earlier entries."""
    former_key: str | None = None


class NewEntry(NamedTuple):
    position: int
    search: int
    stream: Stream
    data: bytes


def file_path(path: PathLike) -> Path:
    return Path(path).expanduser()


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
    uri = sqlite_uri(path, mode)
    return sqlite3.connect(
        uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True, check_same_thread=False
    )


def _format(connection: sqlite3.Connection, path: Path) -> int:
    """Zero for an empty file. It raises for anything else that this release cannot read."""
    [(owner,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    [(pages,)] = connection.execute("PRAGMA page_count")
    [(page_size,)] = connection.execute("PRAGMA page_size")
    if (size := path.stat().st_size) == 0:
        return 0
    if owner != _APPLICATION_ID or version < 1:
        raise CheckpointError(f"{path} is not a treequest checkpoint")
    if version > FORMAT:
        raise CheckpointError(
            f"{path} is in checkpoint format {version}, and this release reads up to format "
            f"{FORMAT}; upgrade treequest-rs"
        )
    # SQLite reads the missing end of a page as zeros.
    if size < pages * page_size:
        raise CheckpointError(f"checkpoint {path} is damaged: it is cut short")
    return int(version)


class Snapshot:
    """A checkpoint as of one commit. It holds writers up, so keep it briefly."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self.path = connection, path
        self.format = _format(connection, path)
        # An older file is read as if it had today's tables.
        self._tables = {
            0: "WITH searches (id, key, parts) AS (SELECT 0, '', 0 WHERE 0) ",
            1: "WITH searches (id, key, parts) AS (SELECT 1, '', count(*) FROM main.parts),"
            " parts AS (SELECT *, 1 AS search FROM main.parts) ",
        }.get(self.format, "")

    def _select(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(self._tables + query, values)

    def task_keys(self, limit: int = -1) -> list[str]:
        """Of its searches, the oldest first."""
        rows = self._select("SELECT key FROM searches ORDER BY id LIMIT ?", limit)
        return [key for (key,) in rows]

    def entries(self, key: str, wanted: Iterable[Stream]) -> dict[Stream, list[bytes]] | None:
        """Some streams of one search, or `None` if there is no such search."""
        found = self._select("SELECT id, parts FROM searches WHERE key = ?", key).fetchall()
        if not found:
            return None
        [(search, part_count)] = found[:1]
        entries: dict[Stream, list[bytes]] = {stream: [] for stream in wanted}
        rows = self._select(
            f"SELECT id, stream, more, crc, CASE WHEN stream IN ({_numbers(entries)}) THEN data END"
            " FROM parts WHERE search = ? ORDER BY id",
            search,
        ).fetchall()
        if len(rows) != part_count:
            raise incomplete(self.path)
        for _, stream, data in self._joined([row for row in rows if row[1] in entries]):
            entries[stream].append(data)
        return entries

    def entries_after(
        self, position: int, wanted: Iterable[Stream], enough_bytes: int
    ) -> tuple[list[NewEntry], bool]:
        """The next entries of all searches in the order written, and whether more may follow.

        A replaced stream starts again from its start.
        """
        rows = self._select(
            "SELECT id, search, stream, more, crc, data FROM parts"
            f" WHERE id > ? AND stream IN ({_numbers(wanted)}) ORDER BY id",
            position,
        )
        entries = []
        with closing(rows):
            for (at, search), stream, data in self._joined((row[:2], *row[2:]) for row in rows):
                entries.append(NewEntry(at, search, Stream(stream), data))
                if (enough_bytes := enough_bytes - len(data)) <= 0:
                    return entries, True
        return entries, False

    def holds(self, entry: NewEntry) -> bool:
        """Whether an entry that was read earlier is still in its place."""
        last_part = entry.data[max(0, len(entry.data) - 1) // _PART_BYTES * _PART_BYTES :]
        found = self._select("SELECT crc FROM parts WHERE id = ?", entry.position).fetchall()
        return found == [(zlib.crc32(last_part),)]

    def _joined(self, rows: Iterable[Sequence[Any]]) -> Iterator[tuple[Any, Any, bytes]]:
        parts: list[bytes] = []
        for tag, stream, more, crc, data in rows:
            if type(data) is not bytes or zlib.crc32(data) != crc:
                raise CheckpointError(
                    f"checkpoint {self.path} is damaged: a checksum does not match"
                )
            if more:
                parts.append(data)
            else:
                yield tag, stream, b"".join([*parts, data]) if parts else data
                parts = []
        if parts:
            raise incomplete(self.path)


def incomplete(path: Path) -> CheckpointError:
    return CheckpointError(f"checkpoint {path} is damaged: parts of it are missing")


def _numbers(streams: Iterable[Stream]) -> str:
    return ", ".join(str(int(stream)) for stream in streams)


def _begin_reading(connection: sqlite3.Connection) -> None:
    """SQLite's own wait tries ten times a second, which misses a busy writer's brief pauses."""
    connection.execute("PRAGMA busy_timeout = 0")
    connection.execute("BEGIN")
    started = time.monotonic()
    while True:
        try:
            connection.execute("PRAGMA schema_version")
            return
        except sqlite3.OperationalError as error:
            waited = time.monotonic() - started
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or waited > _BUSY_SECONDS:
                raise
            time.sleep(_FIRST_RETRY_SECONDS * (1 + waited))


@contextmanager
def snapshot(path: Path) -> Iterator[Snapshot]:
    path.stat()
    with _explained(path, "read"), closing(_connect(path, "rw")) as connection:
        _begin_reading(connection)
        if not (opened := Snapshot(connection, path)).format:
            raise CheckpointError(f"{path} is empty, so it is not a treequest checkpoint")
        yield opened


class Database:
    """The one writer of a checkpoint file. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.is_dir():
            raise CheckpointError(f"{path} is a folder; give the path of a file")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._turn = threading.Lock()
        self._ids: dict[str, int] = {}
        """Of the searches, by key."""
        with ExitStack() as cleanup:
            with _explained(path, "lock"):
                cleanup.callback(WriterLock(path).release)
            with _explained(path, "open"):
                self._connection = cleanup.enter_context(closing(_connect(path, "rwc")))
                self._reader = Snapshot(self._connection, path)
                # Reusing the journal halves the cost of a commit. `close` removes it.
                self._connection.execute("PRAGMA journal_mode = PERSIST")
                self._connection.execute("PRAGMA synchronous = FULL")
                # Without this, macOS may leave a commit in the disk's cache.
                self._connection.execute("PRAGMA fullfsync = ON")
                # A dataset's commits touch pages all over the index.
                self._connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            self._cleanup = cleanup.pop_all()

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        with self._turn, _explained(self.path, "read"):
            yield self._reader

    def commit(self, changes: Iterable[Change]) -> None:
        """All of the changes, or none. The first commit upgrades an older file."""
        connection = self._connection
        with self._turn, _explained(self.path, "write"):
            # A rollback takes back the ids of new searches.
            ids, self._ids = self._ids, {}
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for version in range(self._reader.format, FORMAT):
                    for statement in [*_UPGRADES[version], f"PRAGMA user_version = {version + 1}"]:
                        connection.execute(statement)
                self._apply(changes, ids)
            self._ids = ids
            if self._reader.format != FORMAT:
                self._reader = Snapshot(connection, self.path)

    def _apply(self, changes: Iterable[Change], ids: dict[str, int]) -> None:
        """A dataset's commit changes many searches, so their rows go in together."""
        execute, execute_many = self._connection.execute, self._connection.executemany
        rows: list[tuple[object, ...]] = []
        counts: list[tuple[int, int]] = []
        replaced: list[tuple[int, Sequence[Stream]]] = []
        for key, entries, replacing, former_key in changes:
            if former_key is not None:
                execute("UPDATE searches SET key = ? WHERE key = ?", (key, former_key))
                ids.clear()
            if key not in ids:
                ids[key] = self._find_or_add(key)
            search, before = ids[key], len(rows)
            for stream, data in entries:
                if len(data) <= _PART_BYTES:
                    rows.append((int(stream), 0, zlib.crc32(data), data, search))
                else:
                    rows += _parts(stream, data, search)
            counts.append((len(rows) - before, search))
            if replacing:
                replaced.append((search, replacing))
        last = execute("SELECT max(id) FROM parts").fetchone()[0] if replaced else None
        execute_many("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?)", rows)
        # After the insert, so that no id is used twice and a reader can ask for what is new.
        for search, streams in replaced:
            delete = "DELETE FROM parts WHERE search = ? AND id <= ? AND stream IN "
            deleted = execute(f"{delete}({_numbers(streams)})", (search, last)).rowcount
            counts.append((-deleted, search))
        execute_many("UPDATE searches SET parts = parts + ? WHERE id = ?", counts)

    def _find_or_add(self, key: str) -> int:
        execute = self._connection.execute
        execute("INSERT OR IGNORE INTO searches VALUES (NULL, ?, 0)", (key,))
        [(search,)] = execute("SELECT id FROM searches WHERE key = ?", (key,))
        return int(search)

    def close(self) -> None:
        with self._cleanup, _explained(self.path, "close"):
            self._connection.execute("PRAGMA journal_mode = DELETE")


def _parts(stream: Stream, data: bytes, search: int) -> Iterator[tuple[object, ...]]:
    for start in range(0, len(data), _PART_BYTES):
        part = memoryview(data)[start : start + _PART_BYTES]
        yield int(stream), start + _PART_BYTES < len(data), zlib.crc32(part), part, search

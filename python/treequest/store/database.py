"""The checkpoint file: for each search, named streams of entries, in SQLite.

A commit is one row of the *log*, so it costs the same however many searches it changes. Now and
then the log is *folded* into a row for each stream of each search, so that each is read alone.

It uses a rollback journal rather than a write-ahead log, so that the one file holds every commit
even after a crash, and can live on a network file system.
"""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from treequest import _core
from treequest.errors import CheckpointError
from treequest.store.entries import Entries, Stream, damaged, incomplete
from treequest.store.lock import WriterLock, sqlite_uri

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT = 3
NO_KEY = ""
LOG = 0
"""The search and the stream of the log's rows."""
_APPLICATION_ID = int.from_bytes(b"TQrs")
# SQLite refuses a blob of a gigabyte.
_PART_BYTES = 1 << 24
_BUSY_SECONDS = 60
_FIRST_RETRY_SECONDS = 0.0002
# The log is folded at this length, plus enough for each search that its rows are worth their cost.
_LOG_BYTES = 1 << 20
_LOG_BYTES_PER_SEARCH = 1 << 12
# Room that is kept for replies: some for any one that is unusually long, and some for each.
_LEAST_ROOM = 1 << 19
_ROOM_PER_CALL = 1 << 14
# The journal holds the dozen pages that a commit changes.
_JOURNAL_BYTES = 1 << 17
_PAGE_BYTES = 4096

_SETTINGS = """
    -- Reusing the journal halves the cost of a commit, and keeps its room. `close` removes it.
    PRAGMA journal_mode = PERSIST;
    PRAGMA journal_size_limit = -1;
    PRAGMA synchronous = FULL;
    -- Without this, macOS may leave a commit in the disk's cache.
    PRAGMA fullfsync = ON;
    -- Wiping freed pages would copy them all to the journal first.
    PRAGMA secure_delete = OFF;
"""

# By format, what makes the next one. Format 1 held a single search, which had no key. Up to
# format 2, each row was one entry.
_UPGRADES = [
    [
        "PRAGMA auto_vacuum = INCREMENTAL",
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
    [
        "ALTER TABLE parts ADD COLUMN is_bundle INTEGER NOT NULL DEFAULT 0",
        f"INSERT INTO searches VALUES ({LOG}, NULL, 0)",
        "CREATE TABLE file (token INTEGER NOT NULL, longest_text INTEGER NOT NULL)",
        "INSERT INTO file VALUES (random(), 0)",
        "CREATE TABLE ballast (zeros BLOB)",
    ],
]
# An older file is read as if it had today's tables.
_OLD_FILE = "file (token, longest_text) AS (SELECT crc, 0 FROM main.parts LIMIT 1) "
_TODAYS_TABLES = {
    0: "WITH searches (id, key, parts) AS (SELECT 0, NULL, 0), file (longest_text) AS (SELECT 0) ",
    1: "WITH searches (id, key, parts) AS (SELECT 1, '', count(*) FROM main.parts),"
    f" parts AS (SELECT *, 1 AS search, 0 AS is_bundle FROM main.parts), {_OLD_FILE}",
    2: f"WITH parts AS (SELECT *, 0 AS is_bundle FROM main.parts), {_OLD_FILE}",
}


Entry: TypeAlias = tuple[Stream, bytes]
Group: TypeAlias = tuple[int, int, bool, list[bytes]]
"""A search, a stream, whether that loses its earlier entries, and its next ones."""


class Change(NamedTuple):
    """What one commit does to one search."""

    key: str
    entries: Sequence[Entry]
    replacing: Sequence[Stream] = ()
    """The streams that lose their earlier entries."""
    former_key: str | None = None
    longest_text: int = 0
    """The most that one text of a reply has added."""


class Row(NamedTuple):
    position: int
    search: int
    stream: int
    is_bundle: bool
    data: bytes

    def groups(self, streams: Sequence[int], search: int | None = None) -> list[Group]:
        if self.is_bundle:
            return _core.unbundle(self.data, streams, search)
        return [(self.search, self.stream, False, [self.data])]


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
    except (sqlite3.Error, UnicodeDecodeError, OSError) as error:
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
        raise damaged(path, "it is cut short")
    return int(version)


class Snapshot:
    """A checkpoint as of one commit. It holds writers up, so keep it briefly."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self.path = path
        self.format = _format(connection, path)

    def select(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(_TODAYS_TABLES.get(self.format, "") + query, values)

    def task_keys(self, limit: int = -1) -> list[str]:
        """Of its searches, the oldest first."""
        rows = self.select("SELECT key FROM searches WHERE id > ? ORDER BY id LIMIT ?", LOG, limit)
        return [key for (key,) in rows]

    def entries(self, key: str, wanted: Iterable[Stream]) -> Entries | None:
        """Some streams of one search, or `None` if there is no such search."""
        found = self.select("SELECT id FROM searches WHERE key = ?", key).fetchone()
        return self.entries_of(found[0], wanted) if found else None

    def entries_of(self, search: int, wanted: Iterable[Stream]) -> Entries:
        entries = Entries(self.path, wanted)
        streams = [*entries, Stream.PIECES]
        for row in self.rows_of(search, streams):
            for _, stream, restarts, added in row.groups(streams, search):
                entries.add(stream, restarts, added)
        return entries

    def rows_of(self, search: int, streams: Iterable[int]) -> list[Row]:
        """With those of the log, which come last."""
        among = f"IN (?1, {LOG})"
        expected = f"SELECT total(parts) FROM searches WHERE id {among}"
        check = f"SELECT count(*) = ({expected}) FROM parts WHERE search {among}"
        if self.select(check, search).fetchone() != (True,):
            raise incomplete(self.path)
        return sorted(self.rows(f"search {among}", search, streams, order="search, id"))

    def rows(self, condition: str, value: int, streams: Iterable[int], order: str) -> Iterator[Row]:
        """Those of some streams and of the log, each joined from its parts."""
        numbers = ", ".join(f"{stream:d}" for stream in [*streams, LOG])
        cursor = self.select(
            "SELECT id, search, stream, is_bundle, more, crc, data FROM parts"
            f" WHERE {condition} AND stream IN ({numbers}) ORDER BY {order}",
            value,
        )
        parts: list[bytes] = []
        with closing(cursor):
            for position, search, stream, is_bundle, more, crc, data in cursor:
                if type(data) is not bytes or zlib.crc32(data) != crc:
                    raise damaged(self.path, "a checksum does not match")
                parts.append(data)
                if not more:
                    yield Row(position, search, stream, is_bundle, b"".join(parts))
                    parts.clear()
        if parts:
            raise incomplete(self.path)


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
        self._turn = threading.RLock()
        self._ids: dict[str, int] = {}
        """Of the searches, by key."""
        self._log_bytes = 0
        self._last_commit_bytes = 0
        self._room = 0
        """Bytes that the file has on the disk, and does not use yet."""
        with ExitStack() as cleanup:
            with _explained(path, "lock"):
                cleanup.callback(WriterLock(path).release)
            with _explained(path, "open"):
                self._connection = cleanup.enter_context(closing(_connect(path, "rwc")))
                self._reader = Snapshot(self._connection, path)
                self._connection.executescript(_SETTINGS)
                cleanup.callback(self._connection.execute, "PRAGMA journal_mode = DELETE")
                [(self._longest_text,)] = self._reader.select("SELECT longest_text FROM file")
                # A crash leaves a log, which every search that resumes would have to read.
                if self._reader.format == FORMAT and self._reader.rows_of(LOG, []):
                    self._fold()
            self._cleanup = cleanup.pop_all()

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        with self._turn, _explained(self.path, "read"), self._connection:
            # One lock for all its queries.
            self._connection.execute("BEGIN")
            yield self._reader

    @contextmanager
    def _transaction(self, verb: str = "write") -> Iterator[sqlite3.Connection]:
        """All of its changes, or none. The first one upgrades an older file."""
        connection = self._connection
        with self._turn, _explained(self.path, verb):
            # A rollback takes back the ids of new searches.
            with ExitStack() as on_failure, connection:
                on_failure.callback(self._ids.clear)
                connection.execute("BEGIN")
                for version in range(self._reader.format, FORMAT):
                    for statement in [*_UPGRADES[version], f"PRAGMA user_version = {version + 1}"]:
                        connection.execute(statement)
                yield connection
                [(free_pages,)] = connection.execute("PRAGMA freelist_count")
                connection.commit()
                on_failure.pop_all()
            self._room = free_pages * _PAGE_BYTES
            if self._reader.format != FORMAT:
                self._reader = Snapshot(connection, self.path)

    def commit(self, changes: Sequence[Change]) -> None:
        longest_text = max(change.longest_text for change in changes)
        if longest_text > self._longest_text:
            # Apart, so that the next run knows what room it needs even if this reply finds none.
            with self._transaction() as connection:
                connection.execute("UPDATE file SET longest_text = ?", (longest_text,))
            self._longest_text = longest_text
        with self._transaction():
            bundle = _core.bundle_changes(list(map(self._numbered, changes)))
            self._insert(LOG, LOG, bundle)
            self._last_commit_bytes = len(bundle)
            self._log_bytes += len(bundle)
        if self._log_bytes > _LOG_BYTES + _LOG_BYTES_PER_SEARCH * len(self._ids):
            # The log is safe where it is, so a disk with no room for this loses nothing.
            with suppress(CheckpointError):
                self._fold()

    def _numbered(self, change: Change) -> tuple[int, Sequence[Entry], Sequence[Stream]]:
        execute = self._connection.execute
        key, entries, replacing, former_key, _ = change
        if former_key is not None:
            execute("UPDATE searches SET key = ? WHERE key = ?", (key, former_key))
            self._ids.clear()
        if key not in self._ids:
            if execute("INSERT OR IGNORE INTO searches VALUES (NULL, ?, 0)", (key,)).rowcount:
                replacing = ()
            [(self._ids[key],)] = execute("SELECT id FROM searches WHERE key = ?", (key,))
        return self._ids[key], entries, replacing

    def _insert(self, search: int, stream: int, bundle: bytes) -> None:
        starts = range(0, len(bundle), _PART_BYTES)
        for start in starts:
            part = bundle[start : start + _PART_BYTES]
            values = stream, start != starts[-1], zlib.crc32(part), part, search
            self._connection.execute("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?, 1)", values)
        self._count(search, len(starts))

    def _delete(self, search: int, stream: int, last: int) -> None:
        query = "DELETE FROM parts WHERE search = ? AND stream = ? AND id <= ?"
        self._count(search, -self._connection.execute(query, (search, stream, last)).rowcount)

    def _count(self, search: int, parts: int) -> None:
        query = "UPDATE searches SET parts = parts + ? WHERE id = ?"
        self._connection.execute(query, (parts, search))

    def _fold(self) -> None:
        """A new row's id is one above the highest. So the log's last row goes last, and then no id
        is used twice, and a reader can ask for what is new."""
        with self._transaction():
            if not (log := self._reader.rows_of(LOG, [])):
                return
            last = log[-1].position
            self._delete(LOG, LOG, last - 1)
            groups = _core.regroup([row.data for row in log], Stream.HISTORY)
            for search, stream, restarts, bundle in groups:
                if restarts:
                    self._delete(search, stream, last)
                self._insert(search, stream, bundle)
            self._delete(LOG, LOG, last)
            self._log_bytes = 0

    def make_room(self, calls: int) -> None:
        """Takes from the disk what the replies of so many calls may need, before any is paid for.

        Pages that were written and freed stay with the file, whatever else fills the disk.
        """
        # A reply's text is in its state and in its record, and a user's algorithm is stored whole.
        per_call = _ROOM_PER_CALL + 2 * self._longest_text
        needed = _LEAST_ROOM + calls * per_call + self._last_commit_bytes
        if self._room >= needed:
            return
        verb = "keep room for more replies in"
        with self._transaction(verb) as connection:
            with open(f"{self.path.resolve()}-journal", "ab") as journal:
                journal.write(bytes(max(0, _JOURNAL_BYTES - journal.tell())))
            connection.execute("DELETE FROM ballast")
            # Twice over, so that the next commits need not do this again.
            for _ in range(0, 2 * needed, _LEAST_ROOM):
                connection.execute("INSERT INTO ballast VALUES (zeroblob(?))", (_LEAST_ROOM,))
        with self._transaction(verb) as connection:
            connection.execute("DELETE FROM ballast")

    def close(self) -> None:
        """A disk with no room to tidy up in leaves the file as it is."""
        with _explained(self.path, "close"), self._cleanup:
            with suppress(CheckpointError):
                if self._log_bytes:
                    self._fold()
            with suppress(sqlite3.Error):
                if self._room:
                    self._connection.executescript("PRAGMA incremental_vacuum")

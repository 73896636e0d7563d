"""Keeps a second writer out of a checkpoint."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from treequest.errors import CheckpointError

# `has_writer` holds the lock for an instant, which a new writer must outwait.
_PROBE_SECONDS = 0.25


def _lock_path(checkpoint: Path) -> Path:
    return Path(f"{checkpoint.resolve()}.lock")


def has_writer(checkpoint: Path) -> bool:
    """Whether a live process is writing. A killed one leaves its lock file, but not its lock."""
    uri = sqlite_uri(_lock_path(checkpoint), "ro")
    try:
        with closing(sqlite3.connect(uri, timeout=0, uri=True)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def sqlite_uri(path: Path, mode: str) -> str:
    # The whole path is escaped, since SQLite would take the server in a UNC path for a host.
    return f"file:{quote(os.fsencode(path.resolve()), safe='')}?mode={mode}"


class WriterLock:
    """An open SQLite transaction on a side file.

    Unlike `flock`, it is not inherited by forked workers, which may outlive a killed search.
    """

    def __init__(self, checkpoint: Path) -> None:
        self._path = _lock_path(checkpoint)
        self._connection = sqlite3.connect(
            self._path, timeout=_PROBE_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            opened = self._path.stat().st_ino
            self._connection.execute("PRAGMA journal_mode = OFF")
            self._connection.execute("BEGIN EXCLUSIVE")
            # The last holder may have removed the file in between.
            held = self._path.stat().st_ino == opened
        except (sqlite3.OperationalError, FileNotFoundError):
            held = False
        if not held:
            self._connection.close()
            raise CheckpointError(f"another search is writing to checkpoint {checkpoint}")

    def release(self) -> None:
        # Windows cannot remove an open file, and a leftover one does no harm.
        with suppress(OSError):
            self._path.unlink()
        self._connection.close()

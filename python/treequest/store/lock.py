"""Keeps a second writer out of a checkpoint."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from treequest.errors import CheckpointError


class WriterLock:
    """An open SQLite transaction on a side file.

    Unlike `flock`, it is not inherited by forked workers, which may outlive a killed search.
    """

    def __init__(self, checkpoint: Path) -> None:
        self._path = Path(f"{checkpoint.resolve()}.lock")
        self._connection = sqlite3.connect(
            self._path, timeout=0, isolation_level=None, check_same_thread=False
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

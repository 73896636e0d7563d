"""Keeps the workers of a process pool alive while their parent stores their calls.

A terminal or a service manager signals the whole process group. But a pool also ends its own
workers with SIGTERM, so a worker survives a signal only if its parent leaves word that it waits.
"""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

_WAIT_FOR_WORD = 2.0
_FORK_SERVER_MODULE = "treequest.calls.fork_server"
_protected_pid = 0


def _word_from(pid: int | None) -> str:
    return os.path.join(tempfile.gettempdir(), f"treequest-stopping-{pid}")


def leave_word() -> None:
    with suppress(OSError):
        os.mkdir(_word_from(os.getpid()))


def withdraw_word() -> None:
    with suppress(OSError):
        os.rmdir(_word_from(os.getpid()))


def protect_fork_server(pool: Any) -> None:
    """From Python 3.14, a pool has one by default. It is too late once that server is running."""
    if pool._mp_context.get_start_method() == "forkserver":
        # The list has a public setter, but no getter.
        preloaded = import_module("multiprocessing.forkserver")._forkserver._preload_modules
        if _FORK_SERVER_MODULE not in preloaded:
            multiprocessing.set_forkserver_preload([*preloaded, _FORK_SERVER_MODULE])


def protect_this_worker(held_signals: Iterable[int]) -> None:
    global _protected_pid
    parent = multiprocessing.parent_process()
    in_main_thread = threading.current_thread() is threading.main_thread()
    if _protected_pid == os.getpid() or parent is None or not in_main_thread:
        return
    _protected_pid = os.getpid()
    for number in held_signals:
        if (usual := signal.getsignal(number)) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, partial(_survive_once, _word_from(parent.pid), usual))
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()


def _survive_once(word: str, usual: Any, number: int, frame: object) -> None:
    deadline = time.monotonic() + _WAIT_FOR_WORD
    while not os.path.isdir(word) and time.monotonic() < deadline:
        time.sleep(0.01)
    # A second Ctrl-C means that the user will not wait.
    if number == signal.SIGINT or not os.path.isdir(word):
        signal.signal(number, usual)
    if not os.path.isdir(word):
        signal.raise_signal(number)


def _exit_with(parent: Any) -> None:
    """Nobody could store an orphan's result."""
    parent.join()
    os._exit(1)

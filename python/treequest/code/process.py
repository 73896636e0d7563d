"""Runs one command within limits on time, memory and output, and leaves none of its processes."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from treequest.code.source import encoding_of

MEGABYTE = 2**20
_MOST_PROCESSES = 1000
_SECONDS_BETWEEN_CHECKS = 0.1
_SECONDS_TO_DRAIN = 1.0


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: float
    output_mb: float


@dataclass(frozen=True)
class Run:
    """How a command ended. `stopped` names the limit that ended it, and is empty if none did."""

    exit_code: int
    stdout: str
    stderr: str
    stopped: str = ""


def run_process(
    command: str | Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    limits: Limits,
    bytes_in_files: Callable[[list[psutil.Process]], int] = lambda processes: 0,
) -> Run:
    """`bytes_in_files` measures what the processes have written to files that live in memory."""
    deadline = time.monotonic() + limits.seconds
    # In a session of its own, Ctrl-C does not reach it, and so cannot spoil a paid answer's score.
    process = subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )
    ended = threading.Event()
    outputs = bytearray(), bytearray()
    descendants: set[psutil.Process] = set()
    stopped = ""

    def too_much_output() -> bool:
        return sum(map(len, outputs)) > limits.output_mb * MEGABYTE

    def read(pipe: IO[bytes], output: bytearray) -> None:
        with pipe:
            while chunk := pipe.read(65536):
                if not too_much_output():
                    output += chunk
                if too_much_output():
                    ended.set()

    def wait() -> None:
        process.wait()
        ended.set()

    try:
        threads = [
            _started(read, process.stdout, outputs[0]),
            _started(read, process.stderr, outputs[1]),
            _started(wait),
        ]
        while not stopped and not ended.wait(_SECONDS_BETWEEN_CHECKS):
            tree = _process_tree(process.pid)
            # A process that loses its parent drops out of the tree, and must still be killed.
            descendants = {*tree, *filter(psutil.Process.is_running, descendants - {*tree})}
            if time.monotonic() > deadline:
                stopped = f"It was stopped at the time limit of {limits.seconds:g} s."
            elif len(descendants) > _MOST_PROCESSES:
                stopped = f"It was stopped at the limit of {_MOST_PROCESSES} processes."
            elif _use_more_than(descendants, limits.memory_mb * MEGABYTE - bytes_in_files(tree)):
                stopped = f"It was stopped at the memory limit of {limits.memory_mb:g} MB."
    finally:
        _kill(process, descendants)
    for thread in threads:
        thread.join(_SECONDS_TO_DRAIN)
    if too_much_output():
        stopped = f"It was stopped at the output limit of {limits.output_mb:g} MB."
    stdout, stderr = (it.decode(encoding_of(it), "replace") for it in map(bytes, outputs))
    return Run(process.wait(), stdout, stderr, stopped)


def _started(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _process_tree(process_id: int) -> list[psutil.Process]:
    """Parents come before their children."""
    try:
        root = psutil.Process(process_id)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def _use_more_than(processes: set[psutil.Process], limit: float) -> bool:
    def total(measure: Callable[[psutil.Process], int]) -> int:
        used = 0
        for process in processes:
            with suppress(psutil.Error):
                used += measure(process)
        return used

    def resident(process: psutil.Process) -> int:
        return process.memory_info().rss

    def own_share(process: psutil.Process) -> int:
        try:
            return getattr(process.memory_full_info(), "pss", None) or resident(process)
        except psutil.AccessDenied:
            return resident(process)

    # The quick measure counts the pages that forked workers share once per worker.
    return total(resident) > limit and total(own_share) > limit


def _kill(process: subprocess.Popen[bytes], descendants: set[psutil.Process]) -> None:
    if process.returncode is None:
        descendants = {*descendants, *_process_tree(process.pid)}
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    # Parents first, or a shell may live long enough to add "Killed" to the output.
    for descendant in sorted(descendants, key=lambda it: it.pid):
        with suppress(psutil.Error):
            descendant.kill()

"""Runs one command within limits on time, memory and output, and leaves none of its processes."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING

import psutil

from treequest import _core
from treequest.code.source import encoding_of

if TYPE_CHECKING:
    from treequest.code.bubblewrap import Machine

MEGABYTE = 2**20
_MOST_PROCESSES = 1000
_SECONDS_BETWEEN_CHECKS = 0.1
_SECONDS_TO_DRAIN = 1.0
# A longer pause between two checks is a frozen or suspended machine, and not a busy one.
_LONGEST_PAUSE = 5.0
# The shell says when all is set up, and waits for us to start the clock. The last command keeps
# it from becoming the program, so that a signal to the shell differs from the program's death.
_SCRIPT = """ulimit -c 0; ulimit -f {blocks} 2>/dev/null
[ -z "$1" ] || (eval "$1") >&2 </dev/null || exit
printf .; read -r _
(eval "set --; $2") {input}; exit"""


class SandboxError(RuntimeError):
    """A run says nothing about the program: there is no sandbox, or it lacks something."""


class CutShortError(SandboxError):
    """A signal from outside, or a frozen or suspended machine, spoiled `run`. Run it again."""

    run: "Run"


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: float
    output_mb: float
    is_spent: Callable[[], bool]


@dataclass(frozen=True)
class Run:
    """How a command ended. `stopped` names the limit that ended it, and is empty if none did.
    `seconds` is the wall time of the command alone."""

    exit_code: int
    stdout: str
    stderr: str
    stopped: str = ""
    seconds: float = field(default=0.0, compare=False)


def run_process(
    machine: "Machine | None",
    before: str,
    command: str,
    stdin: str,
    folder: Path,
    environment: Mapping[str, str],
    limits: Limits,
) -> Run:
    """Runs `before` and then `command`, in `machine` if there is one."""
    launcher = machine.arguments if machine else []
    mounts_in_memory = machine.in_memory if machine else []
    blocks = int(limits.memory_mb * MEGABYTE / 512)
    script = _SCRIPT.format(blocks=blocks, input="" if stdin else "</dev/null")
    arguments: str | list[str] = [*launcher, "/bin/sh", "-c", script, "sh", before, command]
    if sys.platform == "win32":
        arguments = f"({before or 'cd .'}) 1>&2 && (<nul set /p=.& {command})"
    # In a session of its own, Ctrl-C does not reach it, and so cannot spoil a paid answer's score.
    process = subprocess.Popen(
        arguments,
        shell=isinstance(arguments, str),
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )
    ended = threading.Event()
    outputs = bytearray(), bytearray()
    times: dict[str, float] = {}
    descendants: set[psutil.Process] = set()
    stopped = ""
    elapsed = 0.0
    longest_pause = 0.0

    def too_much_output() -> bool:
        return sum(map(len, outputs)) > limits.output_mb * MEGABYTE

    def read(pipe: IO[bytes], output: bytearray) -> None:
        with pipe:
            if pipe is process.stdout:
                is_ready = pipe.read(1)
                threads.append(_started(start, process.stdin, is_ready))
            while chunk := pipe.read(65536):
                if not too_much_output():
                    output += chunk
                if too_much_output():
                    ended.set()

    def start(pipe: IO[bytes], is_ready: bytes) -> None:
        if is_ready:
            times["start"] = time.perf_counter()
        with suppress(OSError), pipe:
            pipe.write(f"\n{stdin}".encode(errors="replace"))

    def wait() -> None:
        process.wait()
        times["end"] = time.perf_counter()
        ended.set()

    threads: list[threading.Thread] = []
    try:
        last_check = _idle_clock()
        threads.append(_started(read, process.stdout, outputs[0]))
        threads.append(_started(read, process.stderr, outputs[1]))
        threads.append(_started(wait))
        while not stopped:
            has_ended = ended.wait(_SECONDS_BETWEEN_CHECKS)
            pause = _idle_clock() - last_check
            last_check += pause
            longest_pause = max(longest_pause, pause)
            if has_ended:
                break
            checking_since = time.thread_time()
            tree = _process_tree(process.pid)
            # A process that loses its parent drops out of the tree, and must still be killed.
            descendants = {*tree, *filter(psutil.Process.is_running, descendants - {*tree})}
            room = limits.memory_mb * MEGABYTE - _bytes_in_files(tree, mounts_in_memory)
            # A short freeze must not use up the program's time either.
            elapsed += min(pause, 5 * _SECONDS_BETWEEN_CHECKS)
            if elapsed > limits.seconds:
                stopped = f"It was stopped at the time limit of {limits.seconds:g} s."
            elif len(descendants) > _MOST_PROCESSES:
                stopped = f"It was stopped at the limit of {_MOST_PROCESSES} processes."
            elif _use_more_than(descendants, room):
                stopped = f"It was stopped at the memory limit of {limits.memory_mb:g} MB."
            elif limits.is_spent():
                stopped = "It was stopped at its allowance."
            elapsed += time.thread_time() - checking_since
    finally:
        _kill(process, descendants)
    for thread in threads:
        thread.join(_SECONDS_TO_DRAIN)
    if too_much_output():
        stopped = f"It was stopped at the output limit of {limits.output_mb:g} MB."
    stdout, stderr = (text.decode(encoding_of(text), "replace") for text in map(bytes, outputs))
    end = times.get("end", time.perf_counter())
    run = Run(process.wait(), stdout, stderr, stopped, end - times.get("start", end))
    if longest_pause > _LONGEST_PAUSE:
        error = CutShortError(f"the machine stood still for {longest_pause:.0f} s during a run")
    elif run.exit_code < 0 and not stopped:
        error = CutShortError(f"signal {-run.exit_code} ended a run from outside")
    elif "start" not in times and stderr.startswith("bwrap: "):
        raise SandboxError(f"the sandbox does not start here: {stderr[:500].strip()}")
    else:
        return run
    error.run = run
    raise error


def _idle_clock() -> float:
    """Goes on while the machine sleeps, as a monotonic clock does not, and stops while we work."""
    return time.time() - time.thread_time()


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


def _bytes_in_files(tree: list[psutil.Process], mounts: Sequence[str]) -> int:
    # The first two processes are bubblewrap's own, which see the host until the sandbox is built.
    for process in tree[2:]:
        with suppress(OSError):
            return sum(shutil.disk_usage(f"/proc/{process.pid}/root{path}").used for path in mounts)
    return 0


def _use_more_than(processes: set[psutil.Process], limit: float) -> bool:
    if sys.platform == "linux":
        return _core.memory_exceeds([process.pid for process in processes], limit)
    for process in processes:
        with suppress(psutil.Error):
            limit -= process.memory_info().rss
    return limit < 0


def _kill(process: subprocess.Popen[bytes], descendants: set[psutil.Process]) -> None:
    if process.returncode is None:
        descendants = {*descendants, *_process_tree(process.pid)}
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    # Parents first, or a shell may live long enough to add "Killed" to the output.
    for descendant in sorted(descendants, key=lambda descendant: descendant.pid):
        with suppress(psutil.Error):
            descendant.kill()

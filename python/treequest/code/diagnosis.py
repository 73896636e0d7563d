"""Finds what the sandbox keeps from the user's own command, by running it with more in view."""

import logging
import os
import re
import shlex
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from treequest.code.process import Run, SandboxError
from treequest.code.snapshot import GO_CACHE, Snapshot

if TYPE_CHECKING:
    from treequest.code.sandbox import Sandbox

logger = logging.getLogger("treequest.code")

# Coarse numbers and flaky tests differ by chance, but seldom this many times in turn.
_CONFIRMATIONS = 3
_SECONDS_TO_NARROW = 120
# Each is a mount, and bubblewrap takes about 3,000.
_MOST_ENTRIES = 300


class Opening(NamedTuple):
    option: str
    value: str = ""

    def __str__(self) -> str:
        return shlex.join(filter(None, self))


_Suffices = Callable[[list[Opening]], bool]


def all_openings(snapshot: Snapshot, sandbox: "Sandbox", has_failed: bool) -> list[Opening]:
    """The network and the crowded temporary folder are tried only for a command that failed."""
    # The sandbox's own temporary folder can be written to, and the user's could not.
    names = os.environ.keys() - sandbox._environment().keys() - {"TMPDIR"}
    openings = _path_openings(snapshot.dotfiles)
    openings += [Opening("--allow-env", name) for name in sorted(names)]
    if sandbox.isolate:
        # These stay the sandbox's own, so what lies beside them is outside piece by piece.
        own = {snapshot.folder, snapshot.store, Path.home() / GO_CACHE}
        own.update(map(Path, ["/var/tmp", "/proc", "/dev"]))
        above = {folder for path in own for folder in path.parents}
        own |= above
        for folder in sorted(above - {Path("/dev")}):
            is_temporary = folder.is_relative_to(snapshot.store.parent)
            if is_temporary and not has_failed and not folder.is_relative_to(Path.home()):
                continue
            beside = [path for path in _entries(folder) if Path(os.path.realpath(path)) not in own]
            openings += _path_openings(beside)
        openings.append(Opening("--allow-gpu"))
        if has_failed:
            openings.append(Opening("--allow-network"))
    return openings


def opened(sandbox: "Sandbox", openings: list[Opening]) -> "Sandbox":
    names = [value for option, value in openings if option == "--allow-env"]
    more = replace(
        sandbox,
        allow_env=[*sandbox.allow_env, *names],
        allow_network=sandbox.allow_network or Opening("--allow-network") in openings,
        allow_gpu=sandbox.allow_gpu or Opening("--allow-gpu") in openings,
    )
    # Not checked as the user's are, since a temporary file may be gone by now.
    paths = [value for option, value in openings if option == "--allow-path"]
    object.__setattr__(more, "allow_paths", [*sandbox.allow_paths, *paths])
    return more


def _path_openings(paths: Iterable[Path]) -> list[Opening]:
    usable = [path for path in paths if os.access(path, os.R_OK)]
    usable.sort(key=lambda path: (len(path.parts), not os.path.isdir(path), path))
    return [Opening("--allow-path", str(path)) for path in usable[:_MOST_ENTRIES]]


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def what_to_open(
    closed: Run,
    openings: list[Opening],
    run: Callable[[list[Opening]], Run],
    meaning: Callable[[Run], object],
) -> list[Opening]:
    """The fewest openings that give the result of all. There are none if `closed` has it."""

    def in_detail(ended: Run) -> object:
        last_line = f"{ended.stdout}{ended.stderr}".rstrip().rpartition("\n")[2]
        # Two failures may have different causes. Numbers and paths differ between runs.
        complaint = re.findall(r"(?<!\S)[A-Za-z]+\b", last_line) if ended.exit_code else None
        return ended.exit_code, meaning(ended), complaint

    def exit_code(ended: Run) -> object:
        return ended.exit_code

    def suffices(some: list[Opening]) -> bool:
        return result(run(some)) == result(outside)

    try:
        outside = run(openings)
    except SandboxError as error:
        # One odd mount on this machine is no reason to refuse a search.
        logger.warning("The sandbox could not be compared with your own view: %s", error)
        return []
    if in_detail(outside) == in_detail(closed) or (outside.exit_code and not closed.exit_code):
        return []
    result = in_detail
    if in_detail(run([])) != in_detail(closed) or not suffices(openings):
        result = exit_code
    if result(outside) == result(closed):
        return []
    logger.warning("The command gave another result outside the sandbox. Running it to find why.")
    # What the output names is tried first, which usually saves most of the runs.
    output = closed.stdout + closed.stderr
    named = [opening for opening in openings if opening.value and opening.value in output]
    needed = _fewest(named if named and suffices(named) else openings, suffices)
    deadline = time.monotonic() + _SECONDS_TO_NARROW
    for index in range(len(needed)):
        others = needed[:index] + needed[index + 1 :]
        while needed[index].option == "--allow-path" and time.monotonic() < deadline:
            parts = _path_openings(_entries(Path(needed[index].value)))
            parts = _halved(parts, _beside(others, suffices))
            if len(parts) != 1 or not suffices(others + parts):
                break
            needed[index] = parts[0]
    is_sure = all(suffices(needed) and not suffices([]) for _ in range(_CONFIRMATIONS))
    return needed if is_sure else []


def _beside(others: list[Opening], suffices: _Suffices) -> _Suffices:
    return lambda some: suffices(others + some)


def _halved(openings: list[Opening], suffices: _Suffices) -> list[Opening]:
    """Drops half of them for as long as the other half will do."""
    if middle := len(openings) // 2:
        for half in (openings[:middle], openings[middle:]):
            if suffices(half):
                return _halved(half, suffices)
    return openings


def _fewest(openings: list[Opening], suffices: _Suffices) -> list[Opening]:
    openings = _halved(openings, suffices)
    if not (middle := len(openings) // 2):
        return openings
    first = _fewest(openings[:middle], _beside(openings[middle:], suffices))
    return first + _fewest(openings[middle:], _beside(first, suffices))

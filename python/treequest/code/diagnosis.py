"""Finds what the sandbox keeps from the user's own command, by running it with more in view."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from treequest.code.process import Run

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


def path_openings(paths: Iterable[Path]) -> list[Opening]:
    usable = [path for path in paths if os.access(path, os.R_OK)]
    usable.sort(key=lambda path: (len(path.parts), not path.is_dir(), path))
    return [Opening("--allow-path", str(path)) for path in usable[:_MOST_ENTRIES]]


def entries(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.is_dir() and os.access(folder, os.R_OK) else []


def what_to_open(
    closed: Run,
    openings: list[Opening],
    run: Callable[[list[Opening]], Run],
    meaning: Callable[[Run], object],
) -> list[Opening]:
    """The fewest openings that give the result of all. None, if that is the result of `closed`."""

    def in_detail(ended: Run) -> object:
        last_line = f"{ended.stdout}{ended.stderr}".rstrip().rpartition("\n")[2]
        # Two failures may have different causes. Numbers and paths differ between runs.
        complaint = re.findall(r"(?<!\S)[A-Za-z]+\b", last_line) if ended.exit_code else None
        return ended.exit_code, meaning(ended), complaint

    def exit_code(ended: Run) -> object:
        return ended.exit_code

    def suffices(some: list[Opening]) -> bool:
        return result(run(some)) == result(opened)

    opened = run(openings)
    if in_detail(opened) == in_detail(closed) or (opened.exit_code and not closed.exit_code):
        return []
    result = in_detail
    if in_detail(run([])) != in_detail(closed) or not suffices(openings):
        result = exit_code
    if result(opened) == result(closed):
        return []
    # What the output names is tried first, which usually saves most of the runs.
    output = closed.stdout + closed.stderr
    named = [opening for opening in openings if opening.value and opening.value in output]
    needed = _fewest(named if named and suffices(named) else openings, suffices)
    deadline = time.monotonic() + _SECONDS_TO_NARROW
    for index in range(len(needed)):
        others = needed[:index] + needed[index + 1 :]
        while needed[index].option == "--allow-path" and time.monotonic() < deadline:
            parts = path_openings(entries(Path(needed[index].value)))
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

"""What a checkpoint holds of one search: streams of entries, and how each is read."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

from treequest import _core
from treequest.errors import CheckpointError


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
    """States that were scored anew: a line of JSON with the node and its text, then a pickle."""
    PIECES = 11
    """The pieces of its long texts and pickles, which the other streams refer to."""


class Entries(dict[int, list[bytes]]):
    """Some streams of one search, and the pieces that its long texts and pickles refer to."""

    def __init__(self, path: Path, streams: Iterable[Stream]) -> None:
        super().__init__({stream: [] for stream in streams})
        self.path = path
        self.pieces = _core.Pieces()

    def add(self, stream: int, restarts: bool, entries: list[bytes]) -> None:
        if stream == Stream.PIECES:
            self.pieces.extend(entries)
        elif restarts:
            self[stream] = entries
        else:
            self[stream] += entries

    def pickles(self, stream: Stream) -> list[bytes | _core.LongText]:
        return self.pieces.resolve(self[stream])

    def labelled(self, stream: Stream) -> Iterator[tuple[list[Any], bytes]]:
        """Each entry's label, which is a JSON list of texts, and its pickle."""
        for entry in self.pickles(stream):
            label, _, pickled = bytes(entry).partition(b"\n")
            yield self.pieces.texts([label])[0], pickled

    def about(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            [entry] = self[Stream.ABOUT]
            if isinstance(about := json.loads(entry), dict):
                return about
        raise incomplete(self.path)


def damaged(path: Path, how: str) -> CheckpointError:
    return CheckpointError(f"checkpoint {path} is damaged: {how}")


def incomplete(path: Path) -> CheckpointError:
    return damaged(path, "parts of it are missing")

"""Turns a search into what a checkpoint stores of it, whole or as it grows."""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from itertools import groupby
from typing import Any

from treequest import _core
from treequest._core import Mark, Tree
from treequest.algos.state import SearchState
from treequest.errors import CheckpointError
from treequest.redaction import redact
from treequest.store.database import NO_KEY, Change, Entry
from treequest.store.entries import Entries, Stream
from treequest.store.pickling import Unpickler, dumps
from treequest.store.reading import WHOLE_SEARCH
from treequest.store.tasks import Task
from treequest.text import compact_json, state_text


@dataclass(slots=True)
class WaitingAnswer:
    """One that is paid for, and has yet to be scored."""

    state: Any
    action: str
    trial_id: str
    cost: float


def algorithm_name(state: Any, tree: Tree[Any]) -> str:
    """A built-in algorithm's name, or the state's class for a user's own."""
    name = _core.tree_options(tree).algorithm
    return type(state).__qualname__ if name == "Tree" else name


class Writer:
    """Stores a built-in algorithm's search by appending what is new.

    A user's own state class can only be pickled whole, so it is rewritten each time.
    """

    def __init__(self, task: Task, state: Any, tree: Tree[Any]) -> None:
        self.key = task.key
        self.is_keyed = task.key != NO_KEY
        self.about: dict[str, Any] = {
            "id": uuid.uuid4().hex,
            "algorithm": algorithm_name(state, tree),
            "task": task.text,
            "task_source": task.source,
            "root": _root_text(tree),
        }
        """What can be read of the search without its history."""
        self._former_key: str | None = None
        self.stored_about: dict[str, Any] | None = None
        self._stored_shell: bytes | None = None
        self._mark: Mark | None = None
        self._prepared: dict[int, tuple[Any, bytes]] = {}
        self._extra: list[Entry] = []
        self._packer = _core.Packer()

    def resume(self, key: str, entries: Entries, tree: Tree[Any]) -> None:
        """Notes that the file holds all of `tree`, under `key`."""
        self.take_over(key, entries)
        self.stored_about = entries.about()
        self.about["root"] = self.stored_about.get("root")
        self._mark = _core.end_of_history(tree)

    def take_over(self, key: str, entries: Entries) -> None:
        """Writes in the place of the search under `key`."""
        self._packer = _core.Packer(entries.pieces)
        about = entries.about()
        kept = ["id", "seed"]
        if key != NO_KEY and not self.is_keyed:
            kept += ["task", "task_source"]
        self.about.update({name: about[name] for name in kept if name in about})
        self.key = self.key if self.is_keyed else key
        self._former_key = None if key == self.key else key

    def start_over(self, tree: Tree[Any]) -> None:
        """The next commit writes the search whole, as `tree` does not continue the last."""
        self.about["root"] = _root_text(tree)
        self._mark = None

    def prepare(self, node_state: Any, tree: Tree[Any]) -> None:
        """A state that cannot be stored must stay out of the tree, or later commits would fail."""
        if type(node_state) is not str:
            what = f"a state of type {type(node_state).__name__}"
            self._prepared[id(node_state)] = node_state, dumps([node_state], tree, what)

    def append(self, stream: Stream, data: bytes) -> None:
        """Adds an entry to the next commit."""
        self._extra.append((stream, self._packer.pack(data)))

    def keep_waiting(self, call: int, answer: WaitingAnswer, tree: Tree[Any]) -> None:
        self._append_labelled(
            Stream.WAITING, [call, answer.action, answer.trial_id, answer.cost], answer.state, tree
        )

    def keep_revised(self, node: int, state: Any, tree: Tree[Any]) -> None:
        self._append_labelled(Stream.REVISED, [node, state_text(state)], state, tree)

    def _append_labelled(
        self, stream: Stream, label: list[Any], state: Any, tree: Tree[Any]
    ) -> None:
        pickled = dumps([state], tree, f"a state of type {type(state).__name__}")
        self.append(stream, b"%b\n%b" % (self._json(map(str, label)), pickled))

    def keep_rejected(self, trial_id: str, result: Any, tree: Tree[Any]) -> None:
        """Keeps a result that made no node, if it pickles. Its text is in its record anyway."""
        with suppress(CheckpointError):
            self.append(Stream.REJECTED, dumps((trial_id, result), tree, "a result"))

    def change(self, state: Any, tree: Tree[Any]) -> Change | None:
        """What the next commit must write. Call `committed` once it has."""
        # A `vis.Presentation`, which the commands read without unpickling the state.
        if is_dataclass(presentation := getattr(state, "presentation", None)):
            fields = vars(presentation).items()
            self.about["presentation"] = {
                name: value for name, value in fields if isinstance(value, str | bool)
            }
        since = self._mark if isinstance(state, SearchState) else None
        history, states, discarded, mark = _core.dump_history(tree, since, self._packer)
        entries = [] if mark == since else [(Stream.HISTORY, history)]
        if states:
            entries += self._state_entries(states, tree)
        if discarded:
            pickled = dumps(discarded, tree, "a discarded state")
            entries.append((Stream.DISCARDED, self._packer.pack(pickled)))
        longest_text = 0
        if pieces := self._packer.take_new():
            self._extra += [(Stream.PIECES, entry) for entry in pieces]
            # A search that is stored whole may have all its states in one entry.
            longest_text = 0 if since is None else max(map(len, pieces))
        entries += self._extra
        replacing = list(WHOLE_SEARCH) if since is None else []
        if since is None or self.about != self.stored_about:
            entries.append((Stream.ABOUT, json.dumps(self.about).encode()))
            replacing.append(Stream.ABOUT)
        shell = self._stored_shell
        # Attributes that a subclass or the user has added to the state can change at any time.
        if since is None or len(vars(state)) > 1:
            held = states if since is None else ()
            shell = dumps((state, _core.root_state(tree)), tree, "the search's state", held)
            if since is None or shell != self._stored_shell:
                entries.append((Stream.SHELL, shell))
                replacing.append(Stream.SHELL)
        self._next = mark, shell
        if not entries:
            return None
        return Change(self.key, entries, replacing, self._former_key, longest_text)

    def committed(self) -> None:
        self._mark, self._stored_shell = self._next
        self._former_key = None
        if self.stored_about != self.about:
            self.stored_about = dict(self.about)
        self._prepared.clear()
        self._extra.clear()

    def _state_entries(self, states: list[Any], tree: Tree[Any]) -> Iterator[Entry]:
        """Each pair of entries opens or fails alone, so one bad state takes no other with it."""
        for is_prepared, group in groupby(states, lambda state: id(state) in self._prepared):
            if is_prepared:
                for state in group:
                    yield from self._pair([state], self._prepared[id(state)][1])
            else:
                yield from self._together(list(group), tree)

    def _together(self, states: list[Any], tree: Tree[Any]) -> list[Entry]:
        """In one pickle, which stores once what they share, unless that would not open."""
        if set(map(type, states)) == {str}:
            return self._pair(states, b"")
        pickled = dumps(states, tree, "a node's state")
        if half := len(states) // 2:
            try:
                Unpickler(pickled, tree).load()
            except CheckpointError:
                return self._together(states[:half], tree) + self._together(states[half:], tree)
        return self._pair(states, pickled)

    def _pair(self, states: list[Any], pickled: bytes) -> list[Entry]:
        texts = self._json(map(state_text, states))
        return [(Stream.TEXTS, texts), (Stream.STATES, self._packer.pack(pickled))]

    def _json(self, texts: Iterable[str]) -> bytes:
        return compact_json(list(map(self._packer.pack_text, texts))).encode()


def _root_text(tree: Tree[Any]) -> str | None:
    root = _core.root_state(tree)
    return None if root is None else redact(state_text(root))

"""A workflow's place in a checkpoint: its tree, and the reply to each of its calls."""

import logging
from collections.abc import Container, Hashable, Mapping
from typing import Any

from treequest.calls.usage import NO_USAGE, Usage
from treequest.errors import CheckpointError
from treequest.store.checkpoint import Checkpoint
from treequest.store.database import Stream
from treequest.store.pickling import Unpickler, dumps
from treequest.store.reading import read_about
from treequest.store.tasks import Task, content_key
from treequest.thoughts.captures import is_prose
from treequest.thoughts.workflow import Ending, Failure, StorableWorkflow

logger = logging.getLogger("treequest.thoughts")


class Journal:
    """Opening one gives the workflow whatever the checkpoint has of it."""

    def __init__(self, checkpoint: Checkpoint, workflow: StorableWorkflow, task: Any) -> None:
        self._checkpoint, self._workflow = checkpoint, workflow
        workflow.task = workflow.default_task() if task is None else task
        blank = workflow.blank_state()
        self._writer, stored = checkpoint.claim(Task.of(workflow.task), blank, blank.tree)
        self.is_resumed = stored is not None
        self._about: dict[str, Any] = {
            "settings": _digests(workflow.settings()),
            **self._surroundings(),
            "has_returned": False,
        }
        self._passed_over: dict[Hashable, Failure] = {}
        if stored is None:
            self._append(workflow.all_replies(), "a reply")
            self.add_usage(workflow.usage)
            return
        entries = checkpoint.read(self._writer.key, [Stream.ABOUT, Stream.REPLIES])
        self._check_same_question(read_about(entries, checkpoint.path), task is not None)
        workflow.adopt(stored.tree)
        workflow.replies, workflow.usage = {}, NO_USAGE
        for entry in entries[Stream.REPLIES]:
            found = Unpickler(entry, workflow.tree).load()
            if isinstance(found, Usage):
                workflow.usage += found
            else:
                workflow.replies.update(found)

    def _check_same_question(self, about: Mapping[str, Any], is_named: bool) -> None:
        earlier, path = about.get("workflow", {}), self._checkpoint.path
        if changed := _changed(earlier.get("settings", {}), self._about["settings"]):
            raise CheckpointError(
                f"checkpoint {path} has this task with another {changed}; "
                "pass the same again, or another task= or file"
            )
        if "values" not in earlier:
            return
        self._watch_only(earlier["values"])
        changed = _changed(earlier["values"], self._about["values"])
        if not changed or is_named:
            return
        finding = f"checkpoint {path} has a search whose functions saw another {changed}"
        if earlier["has_returned"] or _changed(earlier["wording"], self._about["wording"]):
            raise CheckpointError(
                f"{finding}. If this is another question, give it its own task=. To go on with "
                f"the stored one, pass task={self._workflow.task!r}"
            )
        # A run that was cut short is usually started again, perhaps with other switches.
        logger.warning("The %s. If this is another question, pass task=.", finding)

    def _surroundings(self) -> dict[str, dict[str, str]]:
        values = self._workflow.surroundings()
        wording = {name: list(filter(is_prose, data)) for name, data in values.items()}
        return {"values": _digests(values), "wording": _digests(wording)}

    def _watch_only(self, names: Container[str]) -> None:
        for kind in ("values", "wording"):
            digests = self._about[kind].items()
            self._about[kind] = {name: digest for name, digest in digests if name in names}

    def pass_over(self, failures: Mapping[Hashable, str]) -> None:
        """A resume tries these calls again, until a paid reply has been built without them."""
        self._passed_over |= {key: Failure(reason) for key, reason in failures.items()}

    def add_reply(self, key: Hashable, value: Any) -> None:
        self._append({**self._passed_over, key: value}, "a reply")
        self._passed_over.clear()

    def add_usage(self, usage: Usage) -> None:
        if usage != NO_USAGE:
            self._append(usage, "a call's usage")

    def _append(self, value: object, what: str) -> None:
        self._writer.append(Stream.REPLIES, dumps(value, self._workflow.tree, what))

    def commit(self, ending: Ending) -> None:
        state = self._workflow.state_to_store(ending)
        if state.tree is not self._workflow.tree:
            self._writer.start_over(state.tree)
        self._writer.about["workflow"] = dict(self._about)
        self._checkpoint.commit([(self._writer, state, state.tree)])

    def close(self, ending: Ending) -> None:
        # What the run itself changed, such as a counter or a cache, is no part of the question.
        before, after = self._about["values"], self._surroundings()["values"]
        self._watch_only({name for name, digest in before.items() if after.get(name) == digest})
        self._about["has_returned"] = ending != "interrupted"
        self.commit(ending)


def _digests(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: content_key(value) for name, value in values.items()}


def _changed(earlier: Mapping[str, str], now: Mapping[str, str]) -> str:
    return " and ".join(name for name in now if earlier.get(name, now[name]) != now[name])

"""A workflow's place in a checkpoint: its tree, and the reply to each of its calls."""

from collections.abc import Hashable
from typing import Any

from treequest.calls.usage import NO_USAGE, Usage
from treequest.errors import CheckpointError
from treequest.store.checkpoint import Checkpoint
from treequest.store.entries import Stream
from treequest.store.pickling import Unpickler, dumps
from treequest.store.tasks import Task, content_key
from treequest.thoughts.workflow import Ending, Failure, StorableWorkflow


class Journal:
    """Opening one gives the workflow whatever the checkpoint has of it."""

    def __init__(self, checkpoint: Checkpoint, workflow: StorableWorkflow[Any], task: Any) -> None:
        self._checkpoint = checkpoint
        self._workflow = workflow
        workflow.task = workflow.default_task() if task is None else task
        if workflow.task is None:
            raise ValueError(
                "with a propose, evaluate or done of your own, a checkpoint needs task=: text or "
                f"JSON that names the question. {checkpoint.path} holds {checkpoint.list_tasks()}"
            )
        blank = workflow.blank_state()
        self._writer, stored = checkpoint.claim(Task.of(workflow.task), blank, blank.tree)
        self.is_resumed = stored is not None
        settings = {name: content_key(value) for name, value in workflow.settings().items()}
        self._writer.about["workflow"] = {"settings": settings}
        self._node_count = 0
        self.passed_over: dict[Hashable, Failure] = {}
        """A resume tries these calls again, until a reply or a node was made without them."""
        if stored is None:
            self._append(workflow.all_replies(), "a reply")
            self.add_usage(workflow.usage)
            return
        entries = checkpoint.read(self._writer.key, [Stream.ABOUT, Stream.REPLIES])
        earlier = entries.about().get("workflow", {}).get("settings", {})
        if changed := [name for name, key in settings.items() if earlier.get(name, key) != key]:
            raise CheckpointError(
                f"checkpoint {checkpoint.path} has this task with another {' and '.join(changed)}; "
                "pass the same again, or another task= or file"
            )
        workflow.adopt(stored.tree)
        workflow.replies = {}
        workflow.usage = NO_USAGE
        for entry in entries.pickles(Stream.REPLIES):
            found = Unpickler(entry, workflow.tree).load()
            if isinstance(found, Usage):
                workflow.usage += found
            else:
                workflow.replies.update(found)
        if workflow.retries_failures:
            replies = workflow.replies.items()
            workflow.replies = {key: reply for key, reply in replies if type(reply) is not Failure}

    def add_reply(self, key: Hashable, value: Any) -> None:
        self._append({**self.passed_over, key: value}, "a reply")
        self.passed_over.clear()

    def add_usage(self, usage: Usage) -> None:
        if usage != NO_USAGE:
            self._append(usage, "a call's usage")

    def _append(self, value: object, what: str) -> None:
        self._writer.append(Stream.REPLIES, dumps(value, self._workflow.tree, what))

    def commit(self, ending: Ending) -> None:
        if self.passed_over and len(self._workflow.tree) > self._node_count:
            self._append(self.passed_over, "a failure")
            self.passed_over.clear()
        self._node_count = len(self._workflow.tree)
        state = self._workflow.state_to_store(ending)
        if state.tree is not self._workflow.tree:
            self._writer.start_over(state.tree)
        self._checkpoint.commit([(self._writer, state, state.tree)])

"""Runs a workflow on the runner, and turns its end into a result or an error."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any, TypedDict, cast

from treequest.calls.limits import Limits
from treequest.calls.runner import choose_workers
from treequest.calls.usage import current_call
from treequest.redaction import error_text, scrub
from treequest.run.base_session import BaseSession
from treequest.run.options import check_names
from treequest.run.result import StopReason
from treequest.store.checkpoint import Checkpoint
from treequest.store.database import PathLike
from treequest.thoughts.driver import WorkflowDriver
from treequest.thoughts.journal import Journal
from treequest.thoughts.workflow import Ending, StorableWorkflow, Workflow, WorkflowError

logger = logging.getLogger("treequest.thoughts")

_ADVICE = "The work so far is in this exception's `result`; pass that as resume= to go on."


class WorkflowOptions(TypedDict, total=False):
    """They mean what they do in `treequest.search`."""

    budget: int | None
    max_cost: float | None
    time_limit: float | None
    grace: float
    executor: Executor | None
    checkpoint: PathLike | None
    task: Any
    progress: bool | None


def run_workflow(function: str, workflow: Workflow, options: Mapping[str, Any]) -> Any:
    """`function` is the one that the user called."""
    session = WorkflowSession(function, workflow, options, None)
    with session.running() as runner:
        runner.run()
    return session.result


async def arun_workflow(function: str, workflow: Workflow, options: Mapping[str, Any]) -> Any:
    session = WorkflowSession(function, workflow, options, asyncio.get_running_loop())
    with session.running() as runner:
        await runner.arun()
    return session.result


class WorkflowSession(BaseSession[WorkflowDriver]):
    def __init__(
        self,
        function: str,
        workflow: Workflow,
        options: Mapping[str, Any],
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        check_names(function, options, WorkflowOptions.__annotations__)
        limits = Limits.check({**options, "concurrency": workflow.concurrency})
        if options.get("progress") is None and current_call() is not None:
            options = {**options, "progress": False}
        super().__init__(limits, choose_workers(limits, options.get("executor"), loop), options)
        self._workflow = workflow
        self._journal: Journal | None = None

    def prepare(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint and isinstance(self._workflow, StorableWorkflow):
            self._journal = Journal(checkpoint, self._workflow, self._options.get("task"))
        self.driver = WorkflowDriver(self._workflow, self.limits, self.workers, self._journal)

    @property
    def is_resumed(self) -> bool:
        return self._journal is not None and self._journal.is_resumed

    @property
    def expected_calls(self) -> float:
        return min(self.limits.budget, self._workflow.most_calls)

    def describe_progress(self) -> str:
        return "finished" if self.driver.is_finished else self._workflow.describe_progress()

    def results(self, reason: StopReason) -> Any:
        return self._workflow.result(cast(Ending, reason))

    def attach_work(self, error: BaseException, work: Any) -> None:
        """An error becomes a `WorkflowError`. Ctrl-C stays what it is, and gains a `result`."""
        if isinstance(error, Exception):
            message = f"{self._workflow.activity} failed with {error_text(error)}\n{_ADVICE}"
            raise WorkflowError(message, work) from scrub(error)
        vars(error)["result"] = work
        error.add_note(_ADVICE)

    def conclude(self) -> Any:
        stop, action = self.driver.stop()
        if stop == "refused":
            raise self.driver.last_error(0, "the server keeps turning calls away")
        if stop == "unpriced":
            raise ValueError(
                f"max_cost is set, but {action!r} reports no cost; give its model prices, or call "
                "treequest.llm.report_usage(Usage(cost=...)) in it, where 0 means free"
            )
        if stop != "finished":
            message = "%s was reached during %s, so the result is only the work so far."
            logger.warning(message, stop, self._workflow.activity)
        return self._workflow.result(cast(Ending, stop))

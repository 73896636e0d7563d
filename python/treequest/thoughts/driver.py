"""Runs a workflow: its driver makes the calls of each batch whose replies it lacks."""

import logging
import math
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict, cast

from treequest.calls.call import Call
from treequest.calls.driver import Driver, failure_receipt
from treequest.calls.limits import Limits
from treequest.calls.outcome import Receipt, make_receipt
from treequest.calls.usage import NO_USAGE, current_call
from treequest.calls.workers import Workers
from treequest.errors import UnpricedError
from treequest.redaction import error_text, scrub
from treequest.run.options import Options
from treequest.run.session import Session
from treequest.store.checkpoint import Checkpoint
from treequest.store.database import PathLike
from treequest.thoughts.journal import Journal
from treequest.thoughts.workflow import (
    Batch,
    Ending,
    Failure,
    ResultT,
    StorableWorkflow,
    Workflow,
    WorkflowError,
)

logger = logging.getLogger("treequest.thoughts")

_ADVICE = "The work so far is in this exception's `result`; pass that as resume= to go on."
# A workflow ends by itself. A finite budget tells the core that free calls are not an endless run.
_AMPLE_BUDGET = 2.0**53
_LIMITS = ("budget", "max_cost", "time_limit")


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


def run_workflow(function: str, workflow: Workflow[ResultT], options: Mapping[str, Any]) -> ResultT:
    """`function` is the one that the user called."""
    return cast(ResultT, _session(function, workflow, options).run())


async def arun_workflow(
    function: str, workflow: Workflow[ResultT], options: Mapping[str, Any]
) -> ResultT:
    return cast(ResultT, await _session(function, workflow, options).arun())


def _session(function: str, workflow: Workflow[Any], given: Mapping[str, Any]) -> Session:
    options = Options.check(function, given, WorkflowOptions.__annotations__)
    options = replace(options, limits=Limits.check({**given, "concurrency": workflow.concurrency}))
    if options.progress is None and current_call() is not None:
        options = replace(options, progress=False)
    return Session(options, partial(WorkflowDriver, workflow, options))


class WorkflowDriver(Driver):
    _batch: Batch

    def __init__(
        self,
        workflow: Workflow[Any],
        options: Options,
        workers: Workers,
        checkpoint: Checkpoint | None,
    ) -> None:
        limits = options.limits
        self._journal = None
        if checkpoint and isinstance(workflow, StorableWorkflow):
            self._journal = Journal(checkpoint, workflow, options.task)
        super().__init__(replace(limits, budget=min(limits.budget, _AMPLE_BUDGET)), workers.now())
        self._workflow = workflow
        self._workers = workers
        self.run.add_problem(workflow.tree, None, workflow.actions, None, math.inf)
        self._budget = limits.budget
        self._batches = workflow.run()
        self.is_finished = False
        # Indexes into the batch. Those that are running are listed by ticket.
        self._waiting: deque[int] = deque()
        self._running: dict[int, int] = {}
        self._has_changed = True
        self._advance()

    def _advance(self) -> None:
        """Runs the workflow until it needs a call that has no reply."""
        replies = self._workflow.replies
        for batch in self._batches:
            self._batch = batch
            for index, key in enumerate(batch.keys):
                if key not in replies:
                    self._waiting.append(index)
                elif type(replies[key]) is Failure:
                    batch.failures[index] = replies[key].reason
                else:
                    batch.values[index] = replies[key]
            if self._waiting:
                return
        self.is_finished = True

    def start(self, now: float, may_propose: bool, is_stopping: bool) -> Call | None:
        if is_stopping or not self._has_call_to_start():
            return None
        batch = self._batch
        if self.run.admission(0, batch.action, now)[0] > now:
            return None
        index = self._waiting.popleft()
        ticket = self.run.begin(0, batch.action, batch.parents[index] if batch.parents else -1, now)
        self._running[ticket] = index
        self._has_changed = True
        return Call(ticket, 0, batch.action, batch.function, batch.arguments[index])

    def _has_call_to_start(self) -> bool:
        return bool(self._waiting) and len(self._running) < self._batch.concurrency

    def opens_at(self, now: float) -> float | None:
        if not self._has_call_to_start():
            return math.inf if self._running else None
        opening, (stop, _) = self.run.admission(0, self._batch.action, now)
        # A running call may yet give back its share of the budget.
        return opening if self._running or not stop else None

    def answer(self, call: Call, now: float) -> None:
        batch = self._batch
        index = self._running[call.ticket]
        try:
            value = batch.read(call.result, index) if batch.read else call.result
            receipt = None if call.usage is NO_USAGE and not call.notes else make_receipt(call)
            if self._journal:
                self._journal.add_reply(batch.keys[index], value)
        except Exception as error:
            vars(error)["answer"] = call.result
            batch.errors[index] = error
            receipt = failure_receipt(call, error_text(error), None, call.result)
            self.end(call, "rejected", receipt, now)
            raise
        batch.values[index] = self._workflow.replies[batch.keys[index]] = value
        self.end(call, "ok", receipt, now)
        self._advance_if_complete(batch)

    def fail(self, call: Call, error: BaseException, now: float) -> None:
        batch = self._batch
        index = self._running[call.ticket]
        super().fail(call, error, now)
        if self._waiting and self._waiting[0] == index:
            return
        error = batch.errors[index] = self.last_errors[0]
        if not isinstance(error, batch.tolerated):
            raise error
        batch.failures[index] = error_text(error)
        self._advance_if_complete(batch)

    def _advance_if_complete(self, batch: Batch) -> None:
        if len(batch.values) + len(batch.failures) < len(batch.keys):
            return
        if self._journal:
            for index in batch.errors:
                self._journal.passed_over[batch.keys[index]] = Failure(batch.failures[index])
        self._advance()

    def end(
        self,
        call: Call,
        status: str,
        receipt: Receipt | None,
        now: float,
        retry_after: float | None = None,
    ) -> None:
        """A call that was turned away goes back to the front of the line."""
        index = self._running.pop(call.ticket)
        self._has_changed = True
        self.run.end(call.ticket, status, receipt, call.seconds, now, retry_after)
        if retry_after is not None:
            self._waiting.appendleft(index)
        if call.usage is not NO_USAGE:
            self._workflow.usage += call.usage
            if self._journal:
                self._journal.add_usage(call.usage)

    def stop(self) -> tuple[str | None, str | None]:
        """Why no call starts, and the action at fault if there is one."""
        if self.is_finished:
            return "finished", None
        return self.run.admission(0, self._batch.action, self._workers.now())[1]

    def commit(self) -> None:
        if self._journal and self._has_changed:
            self._journal.commit("finished" if self.is_finished else "running")
            self._has_changed = False

    def close(self) -> None:
        if self._journal:
            stop = self.stop()[0]
            is_orderly = stop == "finished" or (stop in _LIMITS and bool(self._waiting))
            self._journal.commit(cast(Ending, stop) if is_orderly else "interrupted")

    @property
    def is_resumed(self) -> bool:
        return self._journal is not None and self._journal.is_resumed

    @property
    def expected_calls(self) -> float:
        return min(self._budget, self._workflow.most_calls)

    def describe_progress(self) -> str:
        return "finished" if self.is_finished else self._workflow.describe_progress()

    def attach_work(self, error: BaseException, now: float) -> None:
        """An error becomes a `WorkflowError`. Ctrl-C stays what it is, and gains a `result`."""
        work = self._workflow.result("error" if isinstance(error, Exception) else "interrupted")
        if isinstance(error, Exception):
            message = f"{self._workflow.activity} failed with {error_text(error)}\n{_ADVICE}"
            raise WorkflowError(message, work) from scrub(error)
        vars(error)["result"] = work
        error.add_note(_ADVICE)

    def conclude(self, now: float) -> Any:
        stop, action = self.stop()
        if stop == "refused":
            raise self.last_error(0, "the server keeps turning calls away")
        if stop == "unpriced":
            raise UnpricedError(
                f"max_cost is set, but {action!r} reports no cost; give its model prices, or call "
                "treequest.llm.report_usage(Usage(cost=...)) in it, where 0 means free"
            )
        if stop != "finished":
            message = "%s was reached during %s, so the result is only the work so far."
            logger.warning(message, stop, self._workflow.activity)
        return self._workflow.result(cast(Ending, stop))

"""What the runner runs: something that starts calls, and takes them back.

The core's `Run` says when a call may start, and keeps the records. This class ends the calls that
gave no answer, which is the same for every driver.
"""

import asyncio
import logging
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from treequest import _core
from treequest.calls.call import Call, as_failure
from treequest.calls.limits import Limits
from treequest.calls.outcome import Receipt, make_receipt
from treequest.calls.refusals import is_http_error, refusal_of
from treequest.calls.usage import NO_USAGE, CallMeter
from treequest.errors import EndlessError, InvalidResultError, UnpricedError
from treequest.redaction import error_text, scrub
from treequest.text import answer_text

logger = logging.getLogger("treequest.search")

_REMIND_SECONDS = 60


class Driver(ABC):
    def __init__(self, limits: Limits, now: float) -> None:
        self.limits = limits
        self.on_progress: Callable[[], object] | None = None
        self.run = _core.Run(
            limits.budget,
            limits.max_cost,
            limits.time_limit,
            limits.concurrency,
            limits.score_concurrency,
            now,
        )
        self.callbacks: deque[Callable[[], Any]] = deque()
        """The runner calls these once it has committed, and awaits what they return."""
        self.last_errors: dict[int, BaseException] = {}
        """By problem."""
        self._last_starved: BaseException | None = None
        self._refusal_logged_at: dict[str, float] = {}

    @abstractmethod
    def start(self, now: float, may_propose: bool, is_stopping: bool) -> Call | None:
        """The next call, already on record, or `None` if none may start now."""

    @abstractmethod
    def answer(self, call: Call, now: float) -> None:
        """Takes a call that returned. If this raises, the run stops."""

    @abstractmethod
    def commit(self) -> None:
        """Puts on disk whatever is new."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    @abstractmethod
    def is_resumed(self) -> bool: ...

    @abstractmethod
    def describe_progress(self) -> str: ...

    @abstractmethod
    def conclude(self, now: float) -> Any:
        """The result of a run that the runner has ended. It raises the fault that ended it."""

    @abstractmethod
    def attach_work(self, error: BaseException, now: float) -> None:
        """Gives an exception that leaves the run the work so far, or raises one that has it."""

    @property
    def expected_calls(self) -> float:
        return self.limits.budget

    def describe_resume(self, path: Path) -> str:
        if not self.is_resumed:
            return f"{path} has no search for this task, so a new one starts in it"
        return f"resuming {path}: {self.describe_past()}"

    def describe_past(self) -> str:
        total = self.run.total()
        lost = f", {total.lost} lost" if total.lost else ""
        waiting = f", {total.waiting} to score" if total.waiting else ""
        cost = f", cost {total.cost:.6g}" if total.cost else ""
        return f"{total.calls} calls{lost}{waiting}{cost}, {self.describe_progress()}"

    def note_stop(self, cause: str | None, now: float) -> None:  # noqa: B027
        """Comes before `close`. `cause` is "interrupted", "error", or `None` for any other end."""

    def opens_at(self, now: float) -> float | None:
        """When a call might next start without another having ended. `None` if the run is over."""
        return self.run.opens_at(now)

    def end(
        self,
        call: Call,
        status: str,
        receipt: Receipt | None,
        now: float,
        retry_after: float | None = None,
    ) -> None:
        """Every call that gives no answer ends here."""
        seconds = None if status in ("timeout", "lost") else call.seconds
        self.run.end(call.ticket, status, receipt, seconds, now, retry_after)

    def report_spending(self, call: Call, uncounted: float = 0.0) -> None:
        held = call.held + uncounted
        self.run.report(call.ticket, call.needed or 0.0, held, call.is_open_ended, call.is_starved)

    def fail(self, call: Call, error: BaseException, now: float) -> None:
        """A call that fails after it was paid for says so, with `cost` and `answer` attributes."""
        if isinstance(error, SystemExit | asyncio.CancelledError):
            error = as_failure(error)
        reason, self.last_errors[call.problem] = error_text(error), error
        cost, answer = getattr(error, "cost", None), getattr(error, "answer", None)
        has_answered, streak = self.run.health(call.ticket)
        refusal = refusal_of(error)
        has_paid = call.usage is not NO_USAGE or cost
        if not has_paid and (call.is_starved or refusal or is_http_error(error)):
            cost = 0.0
        if call.is_starved:
            self._last_starved = error
            # The core makes it again with a larger allowance, if there is one.
            receipt = failure_receipt(call, reason, cost, answer)
            # A scorer's failure would count against the answer.
            status = "failed" if has_paid and not call.role else "refused"
            self.end(call, status, receipt, now, retry_after=0)
            return
        if refusal is None or (refusal.unreachable and not has_answered):
            if streak == 0:
                logger.warning("%s failed: %s", _name_of(call), reason)
            self.end(call, "failed", failure_receipt(call, reason, cost, answer), now)
            return
        if now - self._refusal_logged_at.get(call.action, -math.inf) >= _REMIND_SECONDS:
            self._refusal_logged_at[call.action] = now
            logger.warning(
                "%s was turned away, so such calls slow down, and wait for up to %d minutes: %s",
                _name_of(call),
                _core.REFUSAL_PATIENCE // 60,
                reason,
            )
        receipt = failure_receipt(call, reason, cost, answer)
        self.end(call, "failed" if has_paid else "refused", receipt, now, refusal.retry_after or 0)

    def time_out(self, call: Call, now: float) -> None:
        error = TimeoutError(f"no result within {self.limits.timeout:g} s")
        self.last_errors[call.problem] = error
        if self.run.health(call.ticket)[1] == 0:
            logger.warning("%s is overdue: %s", _name_of(call), error)
        self.end(call, "timeout", make_receipt(CallMeter(), error=error_text(error)), now)

    def lose(self, call: Call, now: float) -> None:
        if call.needed is not None:
            # It runs in this process, so it can be kept to what it has already spent and held.
            call.allowance = 0.0
            self.report_spending(call, uncounted=call.usage.known_cost)
        self.end(call, "lost", None, now)

    def cancel(self, call: Call, now: float) -> None:
        """The call is on record, but no worker ever got it."""
        self.end(call, "refused", make_receipt(call, 0.0, error="it was never sent"), now)

    def fault(self, problem: int, now: float) -> BaseException | None:
        """The error to raise for a problem that the core has stopped for a fault."""
        stop, action = self.run.stop(problem, now)
        if stop == "unpriced" and action == _core.SCORING_ACTION:
            return UnpricedError(
                "max_cost is set, but the scorer's model has no price; give it prices"
            )
        if stop == "unpriced":
            return UnpricedError(
                f"max_cost is set, but action {action!r} reports no cost; return "
                "tq.Outcome(state, score, cost=...), where 0 means free, or give its model prices"
            )
        if stop == "endless":
            return EndlessError(
                "max_cost is the only limit, but the calls are free, so the search would never "
                "end; give a budget or a time_limit too"
            )
        if stop == "refused":
            return self.last_error(problem, "the server keeps turning calls away")
        return self.last_error(problem) if stop == "failing" else None

    def last_error(self, problem: int, cause: str = "every action keeps failing") -> BaseException:
        # A problem can be stopped by what the calls of others met.
        latest = self.last_errors.get(problem) or next(reversed(self.last_errors.values()), None)
        error = scrub(latest or RuntimeError("no call could start"))
        if latest and latest is self._last_starved:
            cause = "max_cost has no room for a call"
        error.add_note(f"The search stopped because {cause}.")
        return error


def _name_of(call: Call) -> str:
    if call.action == _core.SCORING_ACTION:
        return "A call of the scorer"
    return f"A call of action {call.action!r}"


def failure_receipt(call: Call, reason: str, cost: Any, answer: Any) -> Receipt | None:
    """Keeps as much as is well formed."""
    text = None if answer is None else answer_text(answer)
    usage_alone = CallMeter()
    usage_alone.usage = call.usage
    for meter, stated in ((call, cost), (call, None), (usage_alone, None)):
        try:
            return make_receipt(meter, stated, error=reason, answer=text)
        except InvalidResultError:
            continue
    return make_receipt(CallMeter(), error=reason, answer=text)

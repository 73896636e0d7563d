"""Decides when calls start and what becomes of their results. Both entry points drive it."""

import asyncio
import inspect
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from treequest.errors import CheckpointError, InvalidResultError
from treequest.redaction import error_text
from treequest.run.health import Health
from treequest.run.ledger import Ledger
from treequest.run.limits import Limits
from treequest.run.result import Report, StopReason
from treequest.run.workers import Cancel, Generator, Workers
from treequest.trial import Trial

logger = logging.getLogger("treequest.search")

_FREE_RESULTS = 16


@dataclass(slots=True)
class _Call:
    trial: Trial[Any]
    deadline: float
    cancels: list[Cancel] = field(default_factory=list)

    def cancel(self) -> None:
        for cancel in self.cancels:
            cancel()


class Scheduler:
    def __init__(
        self,
        generators: Mapping[str, Generator],
        limits: Limits,
        ledger: Ledger,
        workers: Workers,
        wake: Callable[[], object],
    ) -> None:
        self._generators, self._limits, self._ledger = generators, limits, ledger
        self._workers, self._wake = workers, wake
        self._health = Health(generators, limits.concurrency)
        self._end = time.monotonic() + limits.time_limit
        # In the order started, which is also the order of their deadlines.
        self._running: dict[str, _Call] = {}
        self._unfinished: deque[Trial[Any]] = deque()
        self._arrivals: deque[tuple[Trial[Any], Any, BaseException | None]] = deque()
        self._reports: deque[Report[Any]] = deque()
        self._last_error: BaseException | None = None
        self.stop_reason: StopReason = "error"

    @property
    def calls_ended(self) -> int:
        return self._ledger.calls - len(self._running) - len(self._unfinished)

    def run(
        self, on_result: Callable[[Report[Any]], Any] | None
    ) -> Iterator[float | Awaitable[Any]]:
        """Yields how long to wait for `wake`, or something that `on_result` wants awaited."""
        self._resume()
        while True:
            self._collect()
            self._expire()
            self._ledger.commit()
            while self._reports:
                report = self._reports.popleft()
                if on_result and inspect.isawaitable(answer := on_result(report)):
                    yield answer
            if time.monotonic() >= self._end:
                break
            self._launch()
            self._ledger.commit()
            if not self._running:
                break
            deadline = min(self._end, next(iter(self._running.values())).deadline)
            yield max(deadline - time.monotonic(), 0.0)
        self.stop_reason = self._conclude()

    def _resume(self) -> None:
        for trial in self._ledger.trials("finished_trials"):
            if trial.action in self._generators:
                self._health.started(trial.action)
                self._health.ended(trial.action, trial.error is None)
        self._health.start_run()
        for trial in self._ledger.trials("running_trials"):
            if trial.action in self._generators:
                self._unfinished.append(trial)
            else:
                self._ledger.fail(trial, "its action was withdrawn while it was running")

    def _launch(self) -> None:
        ledger, limits = self._ledger, self._limits
        while len(self._running) < limits.concurrency and self._may_spend():
            if not (actions := self._health.offer()):
                return
            if self._unfinished and self.calls_ended + len(self._running) < limits.budget:
                trial = self._unfinished.popleft()
            elif ledger.calls < limits.budget and ledger.has_free_slot(actions):
                trial = ledger.ask(actions)
            else:
                return
            call = self._running[trial.trial_id] = _Call(trial, time.monotonic() + limits.timeout)
            self._health.started(trial.action)
            generate, deliver = self._generators[trial.action], partial(self._deliver, trial)
            call.cancels = self._workers.start(generate, trial.parent_state, deliver)

    def _may_spend(self) -> bool:
        """Running calls count at the mean cost so far, so that `max_cost` is barely overshot."""
        if self._is_endless():
            return False
        ledger = self._ledger
        expected = ledger.cost * (1 + len(self._running) / max(self.calls_ended, 1))
        return ledger.best_score < self._limits.target_score and expected < self._limits.max_cost

    def _is_endless(self) -> bool:
        """Whether `max_cost` is the only limit, and the generators report no cost."""
        ledger, limits = self._ledger, self._limits
        unlimited = limits.budget == limits.time_limit == math.inf
        return unlimited and not ledger.cost and self.calls_ended - ledger.failures >= _FREE_RESULTS

    def _deliver(self, trial: Trial[Any], result: Any, error: BaseException | None) -> None:
        self._arrivals.append((trial, result, error))
        self._wake()

    def _collect(self) -> None:
        while self._arrivals:
            trial, result, error = self._arrivals.popleft()
            if self._running.pop(trial.trial_id, None) is None:
                if error is None:
                    with suppress(InvalidResultError, CheckpointError):
                        self._ledger.tell(trial, result, late=True)
            elif error is None:
                self._health.ended(trial.action, succeeded=True)
                self._reports.append(self._ledger.tell(trial, result))
            elif isinstance(error, Exception | asyncio.CancelledError):
                self._fail(trial, error)
            else:
                raise error

    def _expire(self) -> None:
        while (
            self._running
            and (call := next(iter(self._running.values()))).deadline <= time.monotonic()
        ):
            del self._running[call.trial.trial_id]
            call.cancel()
            self._fail(call.trial, TimeoutError(f"no result within {self._limits.timeout:g} s"))

    def _fail(self, trial: Trial[Any], error: BaseException) -> None:
        reason, self._last_error = error_text(error), error
        self._ledger.fail(trial, reason)
        self._ledger.keep_remains(trial, error)
        self._health.ended(trial.action, succeeded=False)
        if self._health.streak(trial.action) == 1:
            logger.warning("A call of action %r failed: %s", trial.action, reason)

    def _conclude(self) -> StopReason:
        ledger, limits = self._ledger, self._limits
        if ledger.best_score >= limits.target_score:
            return "target_score"
        timed_out = time.monotonic() >= self._end
        nothing_worked = ledger.best_score == -math.inf and not timed_out
        if self._last_error and (nothing_worked or self._health.hopeless):
            self._last_error.add_note("The search stopped because every action keeps failing.")
            raise self._last_error
        if self._is_endless():
            raise ValueError(
                f"max_cost is the only limit, but {_FREE_RESULTS} results have reported no cost; "
                "return tq.Outcome(state, score, cost=...), or give a budget"
            )
        if self.calls_ended >= limits.budget:
            return "budget"
        return "time_limit" if timed_out else "max_cost"

    def salvage(self) -> None:
        """Keeps every result that has arrived, and abandons the running calls. Their trials stay
        running, so that a resumed search reissues them."""
        while self._arrivals:
            # Something is already being raised, or the search is over. A refusal is stored.
            with suppress(BaseException):
                self._collect()
        for call in self._running.values():
            call.cancel()
        self._ledger.commit()

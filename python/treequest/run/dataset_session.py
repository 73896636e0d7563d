"""A run of many problems: what it says while it goes, and which faults are an error."""

import dataclasses
import math
import time
from itertools import islice
from typing import Any, cast

from treequest import _core
from treequest.calls.driver import logger
from treequest.redaction import error_text, scrub
from treequest.run.dataset import DatasetResult
from treequest.run.result import SearchResult, StopReason
from treequest.run.session import Session
from treequest.store.checkpoint import Checkpoint

# Describing the progress reads every problem, so it may take only this share of the time.
_PROGRESS_SHARE = 0.02
# A problem is given up after this many failures in a row, at the soonest.
_FAILURES_IN_A_ROW = 8
_REASONS_BY_PRECEDENCE: list[StopReason] = ["time_limit", "max_cost", "budget", "error"]


class DatasetSession(Session):
    _progress, _progress_due = "", -math.inf

    def open_driver(self, checkpoint: Checkpoint | None) -> None:
        # The problems' own budgets bound the whole, for the bar and for the check on endless runs.
        most = 0.0
        for problem in self.problems:
            accounts = _core.accounts(problem.tree) if problem.is_resumed else ()
            most += max(problem.budget, sum(account.calls for account in accounts))
        self.limits = dataclasses.replace(self.limits, budget=min(self.limits.budget, most))
        super().open_driver(checkpoint)

    def describe_resume(self, checkpoint: Checkpoint) -> str:
        found = sum(it.is_resumed for it in self.problems)
        if not found:
            return f"{checkpoint.path} has none of these problems, so they start in it"
        new = len(self.problems) - found
        return f"resuming {checkpoint.path}: {found} problems and {new} new, {self.describe_past()}"

    def describe_progress(self) -> str:
        if (began := time.monotonic()) >= self._progress_due:
            self._progress = self._read_progress()
            self._progress_due = began + (time.monotonic() - began) / _PROGRESS_SHARE
        return self._progress

    def _read_progress(self) -> str:
        if self.problems[0].target_score is not None:
            return f"solved={self.driver.run.solved()}/{len(self.problems)}"
        bests = [score for it in self.problems for _, score in _core.top_pairs(it, None, 1)]
        mean = f", mean best={math.fsum(bests) / len(bests):.6g}" if bests else ""
        return f"answered={len(bests)}/{len(self.problems)}{mean}"

    def results(self, reason: StopReason) -> DatasetResult[Any, Any]:
        """`reason` stands for the problems that had not stopped by themselves."""
        self._progress_due = -math.inf
        driver, now = self.driver, self.workers.now()
        results, errors = {}, {}
        for index, problem in enumerate(self.problems):
            stop = driver.run.stop(index, now)[0]
            is_limit = stop == "target_score" or stop in _REASONS_BY_PRECEDENCE
            result = problem.result(cast(StopReason, stop) if is_limit else reason)
            has_failed = index in driver.last_errors and stop != "target_score"
            if has_failed and (stop == "failing" or _keeps_failing(result)):
                errors[problem.name] = scrub(driver.last_errors[index])
                result = dataclasses.replace(result, stop_reason="error")
            results[problem.name] = result
        goal = self.problems[0].target_score, self.problems[0].direction
        return DatasetResult(results, reason, errors, *goal, driver.run.total().unreported_cost)

    def conclude(self) -> DatasetResult[Any, Any]:
        driver, now = self.driver, self.workers.now()
        stops = [driver.run.stop(index, now)[0] for index in range(len(self.problems))]
        if "outage" in stops:
            raise driver.last_error(stops.index("outage"), "one problem after another is failing")
        for index, stop in enumerate(stops):
            if stop != "failing" and (fault := driver.fault(index, now)):
                raise fault
        nothing_worked = not driver.run.total().answers and "time_limit" not in stops
        if set(stops) == {"failing"} or (nothing_worked and driver.last_errors):
            raise driver.last_error(0)
        result = self.results("error")
        reasons = {it.stop_reason for it in result.values()} | set(stops)
        result.stop_reason = next(
            (it for it in _REASONS_BY_PRECEDENCE if it in reasons), "target_score"
        )
        if result.errors:
            name, error = next(iter(result.errors.items()))
            message = "%d problem(s) kept failing; see the result's `errors`. For %r: %s"
            logger.warning(message, len(result.errors), name, error_text(error))
        return result


def _keeps_failing(result: SearchResult[Any]) -> bool:
    """Read from the records, since a shared limit hides a problem's own reason for stopping."""
    for kind in ("generate", "measure"):
        statuses = (it.status for it in reversed(result.records) if it.kind == kind)
        latest = islice((it for it in statuses if it != "refused"), _FAILURES_IN_A_ROW)
        if sum(it in ("failed", "timeout") for it in latest) == _FAILURES_IN_A_ROW:
            return True
    return 0 < result.failures == result.calls

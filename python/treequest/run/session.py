"""Sets a run up from its options, and turns its end into results or an error."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

from treequest import _core
from treequest.calls.limits import Limits
from treequest.calls.runner import Runner
from treequest.calls.workers import Workers
from treequest.errors import CheckpointError
from treequest.run.base_session import BaseSession
from treequest.run.driver import SearchDriver
from treequest.run.problem import Problem
from treequest.run.result import StopReason
from treequest.store.checkpoint import Checkpoint

# The searches with no key that this process has run to their end, with their limits.
_finished_keyless: set[tuple[object, ...]] = set()


class Session(BaseSession[SearchDriver]):
    """One run of some problems."""

    def __init__(
        self,
        problems: Sequence[Problem],
        limits: Limits,
        workers: Workers,
        options: Mapping[str, Any],
    ) -> None:
        super().__init__(limits, workers, options)
        self.problems = problems
        if (on_result := options.get("on_result")) is not None and not callable(on_result):
            raise TypeError(f"on_result must be callable, not {on_result!r}")

    @contextmanager
    def running(self) -> Iterator[Runner]:
        with super().running() as runner:
            yield runner
        _finished_keyless.update(filter(None, map(self._keyless_run, self.problems)))

    def prepare(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint:
            self._resume(checkpoint)
        for problem in self.problems:
            problem.enter_start()
        self.open_driver(checkpoint)

    def open_driver(self, checkpoint: Checkpoint | None) -> None:
        on_result = self._options.get("on_result")
        self.driver = SearchDriver(self.problems, self.limits, self.workers, checkpoint, on_result)

    def _resume(self, checkpoint: Checkpoint) -> None:
        for problem in self.problems:
            problem.open(checkpoint)
            if self._keyless_run(problem) in _finished_keyless:
                raise CheckpointError(
                    f"this process has already run the search in {checkpoint.path} to these "
                    "limits, so it would only get the same answer. For another task, pass task= "
                    "(its text or a name). To read the answer again, use tq.load"
                )

    def _keyless_run(self, problem: Problem) -> tuple[object, ...] | None:
        if problem.writer is None or problem.writer.is_keyed:
            return None
        limits = self.limits.budget, self.limits.max_cost, self.limits.time_limit
        return problem.writer.about["id"], problem.target_score, *limits

    @property
    def is_resumed(self) -> bool:
        return any(problem.is_resumed for problem in self.problems)

    def describe_progress(self) -> str:
        best = _core.top_pairs(self.problems[0], None, 1)
        return f"best={best[0][1]:.6g}" if best else "best=none"

    def results(self, reason: StopReason) -> Any:
        return self.problems[0].result(reason)

    def conclude(self) -> Any:
        driver, now = self.driver, self.workers.now()
        if fault := driver.fault(0, now):
            raise fault
        reason = cast(StopReason, driver.run.stop(0, now)[0])
        nothing_worked = driver.last_errors and not driver.run.total().answers
        if nothing_worked and reason in ("budget", "max_cost"):
            raise driver.last_error(0)
        return self.problems[0].result(reason)

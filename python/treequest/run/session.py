"""Sets a run up from its options, and turns its end into results or an error."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, cast

from treequest import _core
from treequest.calls.limits import Limits
from treequest.calls.progress import open_bar
from treequest.calls.runner import Runner
from treequest.calls.workers import Workers
from treequest.errors import CheckpointError
from treequest.run.driver import SearchDriver
from treequest.run.problem import Problem
from treequest.run.result import StopReason
from treequest.store.checkpoint import Checkpoint

# The searches with no key that this process has run to their end, with their limits.
_finished_keyless: set[tuple[object, ...]] = set()


class Session:
    """One run of some problems. `running()` gives the runner, and afterwards there is `result`."""

    result: Any

    def __init__(
        self,
        problems: Sequence[Problem],
        limits: Limits,
        workers: Workers,
        options: Mapping[str, Any],
    ) -> None:
        self.problems, self.limits, self.workers = problems, limits, workers
        self._options = options
        if (on_result := options.get("on_result")) is not None and not callable(on_result):
            raise TypeError(f"on_result must be callable, not {on_result!r}")

    @contextmanager
    def running(self) -> Iterator[Runner]:
        """Any exception that leaves has the work so far as `search_result`."""
        with ExitStack() as cleanup:
            checkpoint = None
            if (path := self._options.get("checkpoint")) is not None:
                checkpoint = Checkpoint(path)
                cleanup.callback(checkpoint.close)
                self._resume(checkpoint)
            for problem in self.problems:
                problem.enter_start()
            self.open_driver(checkpoint)
            self.driver.commit()
            if checkpoint and checkpoint.existed:
                print(f"treequest: {self.describe_resume(checkpoint)}", file=sys.stderr)
            self._open_bar(cleanup)
            try:
                yield Runner(self.driver, self.workers)
                self.result = self.conclude()
            except BaseException as error:
                interrupted = not isinstance(error, Exception)
                # Through `vars`, since an exception class may be frozen.
                vars(error)["search_result"] = self.results(
                    "interrupted" if interrupted else "error"
                )
                error.add_note("The work finished so far is in this exception's `search_result`.")
                raise
        _finished_keyless.update(filter(None, map(self._keyless_run, self.problems)))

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

    def describe_resume(self, checkpoint: Checkpoint) -> str:
        [problem] = self.problems
        if not problem.is_resumed:
            return f"{checkpoint.path} has no search for this task, so a new one starts in it"
        total = self.driver.run.total()
        lost = f", {total.lost} lost" if total.lost else ""
        return (
            f"resuming {checkpoint.path}: {total.calls} calls{lost}, cost {total.cost:.6g}, "
            f"{self.describe_progress()}"
        )

    def describe_progress(self) -> str:
        best = _core.top_pairs(self.problems[0], None, 1)
        return f"best={best[0][1]:.6g}" if best else "best=none"

    def _open_bar(self, cleanup: ExitStack) -> None:
        run = self.driver.run
        bar = open_bar(self._options.get("progress"), self.limits.budget, run.total().calls)
        if bar is None:
            return

        def show() -> None:
            total = run.total()
            figures = f"{self.describe_progress()}, cost={total.cost:.4g}"
            bar.set_postfix_str(f"{figures}, failures={total.failures}", refresh=False)
            bar.update(total.calls - total.running - bar.n)

        self.driver.on_progress = show
        cleanup.callback(bar.close)
        cleanup.callback(show)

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

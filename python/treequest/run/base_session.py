"""What every run has around its driver: a checkpoint, a resume line and a progress bar."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Generic, TypeVar

from treequest.calls.driver import Driver
from treequest.calls.limits import Limits
from treequest.calls.progress import open_bar
from treequest.calls.runner import Runner
from treequest.calls.workers import Workers
from treequest.run.result import StopReason
from treequest.store.checkpoint import Checkpoint

DriverT = TypeVar("DriverT", bound=Driver)


class BaseSession(ABC, Generic[DriverT]):
    """One run. `running()` gives the runner, and afterwards there is `result`."""

    driver: DriverT
    result: Any

    def __init__(self, limits: Limits, workers: Workers, options: Mapping[str, Any]) -> None:
        self.limits, self.workers, self._options = limits, workers, options

    @contextmanager
    def running(self) -> Iterator[Runner]:
        """Any exception that leaves has the work so far."""
        with ExitStack() as cleanup:
            checkpoint = None
            if (path := self._options.get("checkpoint")) is not None:
                checkpoint = Checkpoint(path)
                cleanup.callback(checkpoint.close)
            self.prepare(checkpoint)
            self.driver.commit()
            if checkpoint and checkpoint.existed:
                print(f"treequest: {self.describe_resume(checkpoint)}", file=sys.stderr)
            self._open_bar(cleanup)
            try:
                yield Runner(self.driver, self.workers)
                self.result = self.conclude()
            except BaseException as error:
                reason: StopReason = "error" if isinstance(error, Exception) else "interrupted"
                self.attach_work(error, self.results(reason))
                raise

    @abstractmethod
    def prepare(self, checkpoint: Checkpoint | None) -> None:
        """Resumes what the checkpoint has, and makes `driver`."""

    @property
    @abstractmethod
    def is_resumed(self) -> bool: ...

    @abstractmethod
    def describe_progress(self) -> str: ...

    @abstractmethod
    def results(self, reason: StopReason) -> Any:
        """The work so far."""

    @abstractmethod
    def conclude(self) -> Any:
        """The result of a run that the runner has ended, or the fault that ended it."""

    @property
    def expected_calls(self) -> float:
        return self.limits.budget

    def attach_work(self, error: BaseException, work: Any) -> None:
        # Through `vars`, since an exception class may be frozen.
        vars(error)["search_result"] = work
        error.add_note("The work finished so far is in this exception's `search_result`.")

    def describe_resume(self, checkpoint: Checkpoint) -> str:
        if not self.is_resumed:
            return f"{checkpoint.path} has no search for this task, so a new one starts in it"
        return f"resuming {checkpoint.path}: {self.describe_past()}"

    def describe_past(self) -> str:
        total = self.driver.run.total()
        lost = f", {total.lost} lost" if total.lost else ""
        cost = f", cost {total.cost:.6g}" if total.cost else ""
        return f"{total.calls} calls{lost}{cost}, {self.describe_progress()}"

    def _open_bar(self, cleanup: ExitStack) -> None:
        run = self.driver.run
        bar = open_bar(self._options.get("progress"), self.expected_calls, run.total().calls)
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

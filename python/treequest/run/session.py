"""Sets a search up from its arguments, and winds it down however it ends."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from types import TracebackType
from typing import Any

from treequest.algos.base import Algorithm
from treequest.algos.frugal import FrugalSearch
from treequest.errors import CheckpointError
from treequest.run.arguments import check_algorithm, check_generators
from treequest.run.ledger import Ledger
from treequest.run.limits import Limits
from treequest.run.progress import open_bar
from treequest.run.result import Report, SearchResult
from treequest.run.scheduler import Scheduler
from treequest.run.workers import Generator, Workers
from treequest.store.database import PathLike


class Session:
    """As a context manager, it keeps finished work and puts it on any exception that leaves."""

    result: SearchResult[Any]

    def __init__(
        self,
        generate: Generator | Mapping[str, Generator],
        wake: Callable[[], object],
        loop: asyncio.AbstractEventLoop | None,
        /,
        *,
        budget: int | None = None,
        concurrency: int = 1,
        target_score: float | None = None,
        checkpoint: PathLike | None = None,
        algorithm: Algorithm[Any, Any] | None = None,
        executor: Executor | None = None,
        time_limit: float | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
        root_state: Any = None,
        seed: int | None = None,
        progress: bool | None = None,
        on_result: Callable[[Report[Any]], Any] | None = None,
    ) -> None:
        generators = check_generators(generate)
        limits = Limits.check(budget, concurrency, target_score, time_limit, max_cost, timeout)
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {executor!r}; "
                "with Dask, pass client.get_executor()"
            )
        if on_result is not None and not callable(on_result):
            raise TypeError(f"on_result must be callable, not {on_result!r}")
        self._on_result = on_result
        self._ledger = Ledger(
            check_algorithm(FrugalSearch() if algorithm is None else algorithm, seed), root_state
        )
        untimed = limits.timeout == limits.time_limit == math.inf
        self.workers = Workers(executor, loop, loop is None and limits.concurrency == 1 and untimed)
        with ExitStack() as cleanup:
            cleanup.callback(self._ledger.close)
            cleanup.callback(self.workers.close)
            if checkpoint is not None:
                self._ledger.open_checkpoint(checkpoint)
            self._scheduler = Scheduler(generators, limits, self._ledger, self.workers, wake)
            self._bar = open_bar(progress, limits.budget, self._ledger.calls)
            if self._bar is not None:
                cleanup.callback(self._bar.close)
            self._cleanup = cleanup.pop_all()

    def waits(self) -> Iterator[float | Awaitable[Any]]:
        """Runs the search. See `Scheduler.run`."""
        for wait in self._scheduler.run(self._on_result):
            if self._bar is not None:
                self._show_progress()
            yield wait

    def _show_progress(self) -> None:
        ledger = self._ledger
        best = "none" if ledger.best_score == -math.inf else f"{ledger.best_score:.4g}"
        figures = f"best={best}, cost={ledger.cost:.4g}, failures={ledger.failures}"
        self._bar.set_postfix_str(figures, refresh=False)
        self._bar.update(self._scheduler.calls_ended - self._bar.n)

    def __enter__(self) -> "Session":
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        failure = None
        with self._cleanup:
            try:
                self._scheduler.salvage()
            except CheckpointError as unsaved:
                failure = unsaved
            if self._bar is not None:
                self._show_progress()
        if (raised := error or failure) is None:
            self.result = self._ledger.result(self._scheduler.stop_reason)
            return
        interrupted = isinstance(raised, KeyboardInterrupt | asyncio.CancelledError)
        # Through `vars`, since an exception class may be frozen.
        vars(raised)["search_result"] = self._ledger.result(
            "interrupted" if interrupted else "error"
        )
        raised.add_note("The work finished so far is in this exception's `search_result`.")
        if failure and error is None:
            raise failure
        if failure and not isinstance(error, CheckpointError):
            raised.add_note(f"The last results are not in the checkpoint: {failure}")

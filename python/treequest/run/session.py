"""What every run has around its driver: workers, a checkpoint, a resume line and a progress bar."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

from treequest.calls.driver import Driver
from treequest.calls.progress import open_bar
from treequest.calls.runner import Runner, choose_workers
from treequest.calls.workers import Workers
from treequest.run.options import Options
from treequest.store.checkpoint import Checkpoint

OpenDriver: TypeAlias = Callable[[Workers, Checkpoint | None], Driver]


class Session:
    """One run of a search, a dataset or a workflow. A simulation brings its own `workers`."""

    result: Any

    def __init__(self, options: Options, open_driver: OpenDriver) -> None:
        self._options = options
        self._open_driver = open_driver

    def run(self, workers: Workers | None = None) -> Any:
        with self._running(workers or self._workers(None)) as runner:
            runner.run()
        return self.result

    async def arun(self) -> Any:
        with self._running(self._workers(asyncio.get_running_loop())) as runner:
            await runner.arun()
        return self.result

    def _workers(self, loop: asyncio.AbstractEventLoop | None) -> Workers:
        options = self._options
        return choose_workers(options.limits, options.executor, options.score_executor, loop)

    @contextmanager
    def _running(self, workers: Workers) -> Iterator[Runner]:
        """Any exception that leaves has the work so far."""
        with ExitStack() as cleanup:
            checkpoint = None
            if self._options.checkpoint is not None:
                checkpoint = Checkpoint(self._options.checkpoint)
                cleanup.callback(checkpoint.close)
            driver = self._open_driver(workers, checkpoint)
            driver.commit()
            if checkpoint and checkpoint.existed:
                print(f"treequest: {driver.describe_resume(checkpoint.path)}", file=sys.stderr)
            self._open_bar(driver, cleanup)
            try:
                make_room = checkpoint.make_room if checkpoint else None
                yield Runner(driver, workers, make_room, self._options.stop)
                self.result = driver.conclude(workers.now())
            except BaseException as error:
                driver.attach_work(error, workers.now())
                raise

    def _open_bar(self, driver: Driver, cleanup: ExitStack) -> None:
        bar = open_bar(self._options.progress, driver.expected_calls, driver.run.total().calls)
        if bar is None:
            return

        def show() -> None:
            total = driver.run.total()
            figures = f"{driver.describe_progress()}, cost={total.cost:.4g}"
            bar.set_postfix_str(f"{figures}, failures={total.failures}", refresh=False)
            bar.update(total.calls - total.running - bar.n)

        driver.on_progress = show
        cleanup.callback(bar.close)
        cleanup.callback(show)

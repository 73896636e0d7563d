"""Concurrent calls on threads, so that it makes no difference whether the caller has a loop."""

import asyncio
import contextvars
import logging
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

ItemT = TypeVar("ItemT")

logger = logging.getLogger("treequest.thoughts")


def for_each(task: Callable[[ItemT], None], items: Sequence[ItemT], concurrency: int) -> None:
    """Runs `task` on each item. A task stores its own result, so that none depends on a return.

    An error or Ctrl-C starts no more, and is raised when those under way have ended, because they
    are paid for. A second Ctrl-C does not wait.
    """
    if concurrency == 1:
        for item in items:
            task(item)
        return
    remaining = iter(items)
    lock = threading.Lock()
    stopped = threading.Event()
    end: Any = object()

    def work() -> None:
        try:
            while not stopped.is_set():
                with lock:
                    item = next(remaining, end)
                if item is end:
                    return
                task(item)
        except BaseException:
            stopped.set()
            raise

    pool = ThreadPoolExecutor(concurrency, "treequest-thoughts")
    workers: list[Future[None]] = []
    try:
        for _ in range(min(concurrency, len(items))):
            workers.append(pool.submit(contextvars.copy_context().run, work))
        wait(workers, return_when=FIRST_EXCEPTION)
    except KeyboardInterrupt:
        logger.warning("Waiting for the calls under way. Press Ctrl-C again to abandon them.")
        raise
    finally:
        stopped.set()
        pool.shutdown()
    for worker in workers:
        worker.result()


class SideLoop:
    """One event loop on a thread of its own, started if a user's function turns out to be async."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._thread:
            loop, closing = self._started.result()
            loop.call_soon_threadsafe(closing.set)
            self._thread.join()

    def settle(self, result: Any) -> Any:
        """`result`, awaited if it is awaitable."""
        if not hasattr(result, "__await__"):
            return result
        with self._lock:
            if not self._thread:
                self._thread = threading.Thread(
                    target=asyncio.run, args=[self._serve()], daemon=True
                )
                self._thread.start()
        loop, _ = self._started.result()
        return asyncio.run_coroutine_threadsafe(_awaited(result), loop).result()

    async def _serve(self) -> None:
        closing = asyncio.Event()
        self._started.set_result((asyncio.get_running_loop(), closing))
        await closing.wait()


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable

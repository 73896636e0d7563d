"""Concurrent calls on threads, so that it makes no difference whether the caller has a loop."""

import contextvars
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from treequest.run.workers import Workers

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


def settle(result: Any) -> Any:
    """`result`, awaited if a user's function was async. The loop is the one that `search` uses."""
    if not hasattr(result, "__await__"):
        return result
    future = Workers(None, None, inline=False).on_loop(result)
    try:
        return future.result()
    finally:
        future.cancel()

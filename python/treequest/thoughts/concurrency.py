"""Concurrent calls on threads, so that it makes no difference whether the caller has a loop."""

import contextvars
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from treequest.calls.workers import run_on_loop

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
    started, stopped = threading.Event(), threading.Event()
    end: Any = object()

    def work() -> None:
        # Ctrl-C inside `submit` can leave a thread that nobody waits for. It must have no task.
        started.wait()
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
        started.set()
        _wait_for(workers)
    except KeyboardInterrupt:
        stopped.set()
        logger.warning("Waiting for the calls under way. Press Ctrl-C again to abandon them.")
        raise
    finally:
        stopped.set()
        started.set()
        pool.shutdown(wait=False)
        _wait_for(workers)
    for worker in workers:
        worker.result()


def _wait_for(futures: list[Future[Any]]) -> None:
    # An endless wait misses a Ctrl-C that comes just before it, and on Windows any Ctrl-C.
    while wait(futures, timeout=0.1).not_done:
        pass


def settle(result: Any) -> Any:
    """`result`, awaited if a user's function was async. The loop is the one that `search` uses."""
    if not hasattr(result, "__await__"):
        return result
    future = run_on_loop(result)
    try:
        _wait_for([future])
        return future.result()
    finally:
        future.cancel()

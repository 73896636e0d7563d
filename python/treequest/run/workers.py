"""Where calls run: in the caller's thread, on threads, on an event loop, or on an executor."""

import asyncio
import contextvars
import inspect
import queue
import threading
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeAlias

Generator: TypeAlias = Callable[[Any], Any]
# Takes a call's result and its exception, one of which is None. Any thread may call it.
Deliver: TypeAlias = Callable[[Any, BaseException | None], None]
Cancel: TypeAlias = Callable[[], object]


def is_async(function: Callable[..., Any]) -> bool:
    call = type(function).__call__
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(call)


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def call_remotely(generate: Generator, parent_state: Any, nonce: str) -> Any:
    """Runs on an executor's worker. Dask merges calls with equal arguments, hence the nonce."""
    result = generate(parent_state)
    return _worker_runner().run(_awaited(result)) if inspect.isawaitable(result) else result


_worker = threading.local()


def _worker_runner() -> asyncio.Runner:
    """One loop a worker thread, since async clients stay bound to the loop that first used them."""
    if not hasattr(_worker, "runner"):
        _worker.runner = asyncio.Runner()
    runner: asyncio.Runner = _worker.runner
    return runner


_shared_loop: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
_shared_loop_lock = threading.Lock()


def _background_loop() -> asyncio.AbstractEventLoop:
    """Where `search` runs async calls. It outlives a search, as the user's clients do."""
    global _shared_loop
    with _shared_loop_lock:
        # After a fork, the thread is gone.
        if _shared_loop is None or not _shared_loop[1].is_alive():
            loop = asyncio.new_event_loop()
            thread = threading.Thread(target=loop.run_forever, name="treequest-loop", daemon=True)
            thread.start()
            _shared_loop = loop, thread
        if _shared_loop[1] is threading.current_thread():
            raise RuntimeError("inside an async generator, use `await tq.asearch(...)`")
        return _shared_loop[0]


def run_on_loop(
    awaitable: Awaitable[Any], loop: asyncio.AbstractEventLoop | None = None
) -> Future[Any]:
    """Starts `awaitable` on `loop`, or on the background loop."""
    return asyncio.run_coroutine_threadsafe(_awaited(awaitable), loop or _background_loop())


class _Threads:
    """A pool that grows on demand. Its threads are daemons, so a hung call cannot block exit."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._size = 0

    def submit(self, job: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="treequest-call", daemon=True).start()
            self._size += 1
        self._jobs.put(job)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
            self._idle.release()

    def close(self) -> None:
        for _ in range(self._size):
            self._jobs.put(None)


class Workers:
    def __init__(
        self, executor: Executor | None, loop: asyncio.AbstractEventLoop | None, inline: bool
    ) -> None:
        self._executor, self._loop, self._inline = executor, loop, inline
        self._threads = _Threads()
        self._deferred: list[Callable[[], None]] = []

    def start(self, generate: Generator, parent_state: Any, deliver: Deliver) -> list[Cancel]:
        """Starts a call, and returns the means to cancel it, which may grow as it runs."""
        cancels: list[Cancel] = []

        def watch(future: Future[Any]) -> None:
            cancels.append(future.cancel)
            future.add_done_callback(lambda done: deliver(*_outcome_of(done)))

        def call() -> None:
            try:
                result = generate(parent_state)
                if type(result) is not tuple and inspect.isawaitable(result):
                    return watch(self.on_loop(result))
            except BaseException as error:
                return deliver(None, error)
            deliver(result, None)

        if self._executor is not None:
            watch(self._executor.submit(call_remotely, generate, parent_state, uuid.uuid4().hex))
        elif self._inline:
            self._deferred.append(call)
        elif is_async(generate):
            call()
        else:
            context = contextvars.copy_context()
            self._threads.submit(lambda: context.run(call))
        return cancels

    def on_loop(self, awaitable: Awaitable[Any]) -> Future[Any]:
        return run_on_loop(awaitable, self._loop)

    def run_deferred(self) -> None:
        """Makes the calls that run in the caller's own thread."""
        while self._deferred:
            self._deferred.pop()()

    def close(self) -> None:
        self._threads.close()


def _outcome_of(future: Future[Any]) -> tuple[Any, BaseException | None]:
    try:
        return future.result(), None
    except BaseException as error:
        return None, error

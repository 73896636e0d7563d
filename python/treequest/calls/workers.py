"""Where calls run in this process: in the caller's thread, on threads, or on an event loop."""

import asyncio
import contextvars
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from treequest.calls.call import Call, await_result, is_async, perform


class Workers(ABC):
    """They take calls, and put each in `arrivals` once it has returned."""

    now: Callable[[], float] = staticmethod(time.monotonic)
    is_inline = False
    """Whether `start` makes the call there and then."""
    is_bounded = False
    """Whether `has_room` can be false."""
    copies_arguments = False
    is_simulated = False
    scorers: "Workers | None" = None
    """Where the scorer's calls run, if not here."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """`loop` is the caller's, under `asearch`."""
        self.arrivals: deque[Call] = deque()
        self.loop = loop
        self._wakings: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._woken = asyncio.Event() if loop else None

    @abstractmethod
    def start(self, call: Call) -> None: ...

    def send_scoring_to(self, scorers: "Workers") -> None:
        self.scorers = scorers
        scorers.arrivals = self.arrivals
        scorers._wakings = self._wakings
        scorers._woken = self._woken

    def running(self, call: Call) -> "Workers":
        """The workers that take this call."""
        return self.scorers if call.role and self.scorers else self

    def has_room(self, busy: int, on_time: int) -> bool:
        """Whether a call could start at once, with `busy` out, the late ones included."""
        return True

    def has_begun(self, call: Call, ahead: int) -> bool:
        """Whether a call has left the queue, with `ahead` earlier calls still out."""
        return True

    def on_signal(self) -> None:  # noqa: B027
        """The program is about to wait for these workers, and then to end."""

    def close(self) -> None:  # noqa: B027
        pass

    def deliver(self, call: Call) -> None:
        """Any thread may call this."""
        self.arrivals.append(call)
        self.wake()

    def wake(self) -> None:
        if self.loop is None or self._woken is None:
            self._wakings.put(None)
        else:
            # An abandoned call may end after the loop has closed.
            with suppress(RuntimeError):
                self.loop.call_soon_threadsafe(self._woken.set)

    def wait(self, seconds: float) -> None:
        """Returns on `wake`, or after at most this long."""
        # Windows does not interrupt a long wait for Ctrl-C.
        with suppress(queue.Empty):
            self._wakings.get(timeout=min(seconds, 0.5))
            while not self._wakings.empty():
                self._wakings.get()

    async def await_waking(self, seconds: float) -> None:
        assert self.loop and self._woken
        timer = self.loop.call_later(min(seconds, 0.5), self._woken.set)
        try:
            await self._woken.wait()
        finally:
            self._woken.clear()
            timer.cancel()


class LocalWorkers(Workers):
    """Their threads are daemons, so that a hung call cannot block the program's exit."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None, inline: bool) -> None:
        super().__init__(loop)
        self.is_inline = inline
        self._jobs: queue.SimpleQueue[tuple[contextvars.Context, Call] | None] = queue.SimpleQueue()
        self._idle: deque[None] = deque()
        self._threads = 0

    def start(self, call: Call) -> None:
        if self.is_inline or is_async(call.function):
            if perform(call):
                self.arrivals.append(call)
            else:
                self._await(call)
            return
        if self._idle:
            self._idle.pop()
        else:
            threading.Thread(target=self._work, name="treequest-call", daemon=True).start()
            self._threads += 1
        self._jobs.put((contextvars.copy_context(), call))

    def _await(self, call: Call) -> None:
        call.future = asyncio.run_coroutine_threadsafe(
            await_result(call), self.loop or _background_loop()
        )
        call.future.add_done_callback(lambda future: self._awaited(call, future))

    def _awaited(self, call: Call, future: Future[None]) -> None:
        call.error = call.error or (
            asyncio.CancelledError() if future.cancelled() else future.exception()
        )
        self.deliver(call)

    def _work(self) -> None:
        while job := self._jobs.get():
            context, call = job
            has_returned = context.run(perform, call)
            self._idle.append(None)
            if has_returned:
                self.deliver(call)
            else:
                context.run(self._await, call)

    def close(self) -> None:
        for _ in range(self._threads):
            self._jobs.put(None)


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


def run_on_loop(awaitable: Awaitable[Any]) -> Future[Any]:
    """Starts `awaitable` on the background loop."""

    async def awaited() -> Any:
        return await awaitable

    loop = _background_loop()
    return asyncio.run_coroutine_threadsafe(awaited(), loop)

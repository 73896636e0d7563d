"""Calls on a user's executor: a thread pool, a process pool or a cluster."""

import asyncio
import contextvars
import math
import uuid
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from treequest.calls.call import Call
from treequest.calls.limits import Limits
from treequest.calls.pool_workers import leave_word, protect_fork_server, withdraw_word
from treequest.calls.remote import perform_remotely, perform_whole, unpack_reply
from treequest.calls.workers import Workers

_RECOUNT_SECONDS = 1.0


class ExecutorWorkers(Workers):
    is_bounded = True

    def __init__(
        self, loop: asyncio.AbstractEventLoop | None, executor: Executor, limits: Limits
    ) -> None:
        if not isinstance(executor, Executor):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {executor!r}; "
                "with Dask, pass client.get_executor()"
            )
        super().__init__(loop)
        self._executor = executor
        self._is_process_pool = isinstance(executor, ProcessPoolExecutor)
        if self._is_process_pool:
            protect_fork_server(executor)
        # Such a pool calls a future running while it is still queued, so its workers leave marks.
        self._needs_marks = self._is_process_pool and limits.timeout < math.inf
        self._marks: TemporaryDirectory[str] | None = None
        self.copies_arguments = not isinstance(executor, ThreadPoolExecutor)
        # `Executor` has no way to ask how many workers there are.
        self._pool_size: int | None = getattr(executor, "_max_workers", None)
        self._cluster = getattr(getattr(executor, "_client", None), "nthreads", None)
        self._cluster_size, self._counted_at = limits.concurrency, -math.inf

    def _size(self) -> int:
        if self._cluster and self.now() - self._counted_at > _RECOUNT_SECONDS:
            self._cluster_size, self._counted_at = sum(self._cluster().values()), self.now()
        return self._pool_size or self._cluster_size

    def has_room(self, busy: int, on_time: int) -> bool:
        # A cluster may grow when work is queued, so it is held back only by late calls.
        return (busy == on_time and not self._pool_size) or busy < self._size()

    def has_begun(self, call: Call, ahead: int) -> bool:
        if mark := self._mark(call):
            return mark.exists()
        if self._pool_size and call.future:
            return call.future.running()
        return ahead < self._size()

    def _mark(self, call: Call) -> Path | None:
        if not self._needs_marks:
            return None
        self._marks = self._marks or TemporaryDirectory(
            prefix="treequest-", ignore_cleanup_errors=True
        )
        return Path(self._marks.name, str(call.ticket))

    def on_signal(self) -> None:
        if self._is_process_pool:
            leave_word()

    def close(self) -> None:
        if self._is_process_pool:
            withdraw_word()
        if self._marks:
            self._marks.cleanup()

    def start(self, call: Call) -> None:
        future: Future[Any]
        try:
            if self.copies_arguments:
                # Dask merges calls whose arguments are equal.
                sent = Call(uuid.uuid4().int, 0, call.action, call.function, call.argument)
                sent.direction = call.direction
                sent.role = call.role
                if call.left < math.inf:
                    # The worker cannot reach the call around this one, so that holds it all.
                    sent.allowance = call.left
                    call.hold(sent.allowance)
                future = self._executor.submit(perform_remotely, sent, self._mark(call))
            else:
                future = self._executor.submit(contextvars.copy_context().run, perform_whole, call)
        except BrokenExecutor as error:
            raise _explained(error) from error
        call.future = future
        future.add_done_callback(lambda done: self._returned(call, done))

    def _returned(self, call: Call, future: Future[Any]) -> None:
        try:
            if reply := future.result():
                unpack_reply(call, reply)
        except BrokenExecutor as error:
            call.error, call.is_lost = _explained(error), True
        except BaseException as error:
            call.error = error
        if self._marks and (mark := self._mark(call)):
            mark.unlink(missing_ok=True)
        self.deliver(call)


def _explained(error: BrokenExecutor) -> BrokenExecutor:
    return type(error)(
        "a worker of the executor died, and it takes no more calls. To resume, run the same "
        "search with a new executor and the same checkpoint; without a checkpoint, first store "
        "the work so far with tq.save(error.search_result, path)"
    )

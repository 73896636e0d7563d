"""As many threads as there is work for. A `ThreadPoolExecutor` would cap the calls in flight, keep
its threads for good, and make the program wait at its exit for a request that timed out."""

import contextvars
import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

ResultT = TypeVar("ResultT")
_Job = tuple[Callable[[], Any], Future[Any]]

# Starting a thread takes a fifth as long as a request's own work, so each waits a while for more.
_IDLE_SECONDS = 5.0
# The inboxes of the idle threads. Whoever removes one is the only one to use it.
_idle: dict[SimpleQueue[_Job], bool] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_thread(function: Callable[..., ResultT], *arguments: Any) -> Future[ResultT]:
    """Starts `function` in the caller's context, so that its spending is metered."""
    future: Future[ResultT] = Future()
    future.set_running_or_notify_cancel()
    try:
        inbox = _idle.popitem()[0]
    except KeyError:
        inbox = SimpleQueue()
        threading.Thread(target=_work, args=[inbox], daemon=True).start()
    inbox.put((functools.partial(contextvars.copy_context().run, function, *arguments), future))
    return future


def _work(inbox: SimpleQueue[_Job]) -> None:
    while True:
        try:
            _run(*inbox.get(timeout=_IDLE_SECONDS))
        except Empty:
            if _idle.pop(inbox, False):
                return
        else:
            _idle[inbox] = True


def _run(function: Callable[[], Any], future: Future[Any]) -> None:
    try:
        future.set_result(function())
    except StopIteration as error:
        # An event loop's future refuses this one, and would never finish.
        future.set_exception(RuntimeError(f"the function raised {error!r}"))
    except BaseException as error:
        future.set_exception(error)

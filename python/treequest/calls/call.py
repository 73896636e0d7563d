"""One call: making it, metering it and timing it, wherever the worker is."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from time import perf_counter
from typing import Any

from treequest.calls.signals import came_from_a_handler
from treequest.calls.usage import CallMeter, calls_in_progress, running_call

_NEVER_AWAITED = frozenset({tuple, str, float})


class Call(CallMeter):
    """A driver makes it, a worker fills in how it went, and the driver takes it back."""

    result: Any = None
    error: BaseException | None = None
    seconds: float | None = None
    future: Future[Any] | None = None
    """What runs it, if that is an executor or an event loop."""
    subject = -1
    """For a call of the scorer: the node that it scores, or the call whose answer waits."""
    is_lost = False
    """Its worker died with it, so `error` is not the call's own."""

    def __init__(
        self, ticket: int, problem: int, action: str, function: Callable[[Any], Any], argument: Any
    ) -> None:
        self.ticket = ticket
        self.problem = problem
        self.action = action
        self.function = function
        self.argument = argument
        # The runner reads these for every call, and Python finds an instance's own much sooner.
        self.role = self.error = self.needed = self.notes = None


def is_async(function: Callable[..., Any]) -> bool:
    call = type(function).__call__
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(call)


def perform(call: Call) -> bool:
    """Makes the call, and raises nothing. It returns false if `await_result` must follow."""
    token, calls_in_progress[call] = running_call.set(call), None
    start = perf_counter()
    try:
        result = call.result = call.function(call.argument)
        return type(result) in _NEVER_AWAITED or not hasattr(result, "__await__")
    except BaseException as error:
        call.error = error
        return True
    finally:
        call.seconds = perf_counter() - start
        del calls_in_progress[call]
        running_call.reset(token)


async def await_result(call: Call) -> None:
    """Runs as a task of its own. Not even `sys.exit` gets out, since that would stop the loop."""
    running_call.set(call)
    calls_in_progress[call] = None
    loop = asyncio.get_running_loop()
    if not isinstance(factory := loop.get_task_factory(), _ExitProofTasks):
        loop.set_task_factory(_ExitProofTasks(factory))
    awaitable, call.result = call.result, None
    start = perf_counter()
    try:
        call.result = await awaitable
    except (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
        call.error = error
    finally:
        call.seconds = (call.seconds or 0.0) + perf_counter() - start
        del calls_in_progress[call]


def as_failure(error: BaseException) -> RuntimeError:
    """For `sys.exit` or a cancellation, which would end the program in silence if raised again."""
    failure = RuntimeError(f"the call ended with {error!r}")
    failure.__cause__ = error
    vars(failure).update(vars(error))
    return failure


class _ExitProofTasks:
    """A task factory. `sys.exit` in a task stops the whole loop, so in the tasks that a call starts
    it becomes an error. Other tasks are made as they were."""

    def __init__(self, factory: Callable[..., Any] | None) -> None:
        self._factory = factory

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
        in_call = running_call.get() is not None
        guarded = _without_exit(coroutine) if in_call else coroutine
        if self._factory:
            task = self._factory(loop, guarded, **options)
        else:
            task = asyncio.Task(guarded, loop=loop, **options)
        if in_call:
            # A task that is cancelled at once never starts its coroutine.
            task.add_done_callback(lambda _: coroutine.close())
        return task


async def _without_exit(coroutine: Any) -> Any:
    try:
        return await coroutine
    except SystemExit as error:
        if came_from_a_handler(error):
            raise
        raise as_failure(error) from error

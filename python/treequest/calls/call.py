"""One call: making it, metering it and timing it, wherever the worker is."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from time import perf_counter
from typing import Any

from treequest.calls.usage import CallMeter, calls_in_progress, running_call


class Call(CallMeter):
    """A driver makes it, a worker fills in how it went, and the driver takes it back."""

    result: Any = None
    error: BaseException | None = None
    seconds: float | None = None
    future: Future[Any] | None = None
    """What runs it, if that is an executor or an event loop."""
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


def is_async(function: Callable[..., Any]) -> bool:
    call = type(function).__call__
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(call)


def perform(call: Call) -> bool:
    """Makes the call, and raises nothing. It returns false if `await_result` must follow."""
    token, calls_in_progress[call] = running_call.set(call), None
    start = perf_counter()
    try:
        result = call.result = call.function(call.argument)
        return type(result) is tuple or not hasattr(result, "__await__")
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
    awaitable, call.result = call.result, None
    start = perf_counter()
    try:
        call.result = await awaitable
    except (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
        call.error = error
    finally:
        call.seconds = (call.seconds or 0.0) + perf_counter() - start
        del calls_in_progress[call]

"""What is asked of a model, and how it is called."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from treequest.calls.call import is_async

if TYPE_CHECKING:
    from pydantic import BaseModel

SchemaT = TypeVar("SchemaT", bound="BaseModel")

is_scoring = contextvars.ContextVar("is_scoring", default=False)


class Model(Protocol):
    """Several threads may call at once. Refiners use only `text`, and workflows only `json`."""

    def text(self, prompt: str) -> str:
        """The reply to `prompt`."""

    def json(self, prompt: str, schema: type[SchemaT]) -> SchemaT:
        """The reply to `prompt`, as an instance of the pydantic model `schema`."""


def check_model(name: str, llm: Any, method: str) -> None:
    # The value is not shown: a misplaced argument could be a key.
    if isinstance(llm, type) or not callable(getattr(llm, method, None)):
        raise TypeError(
            f"{name} must be a model with a `{method}` method, such as ChatModel('name'), "
            f"not an object of type {type(llm).__name__}"
        )


@contextmanager
def scoring() -> Iterator[None]:
    """Marks the block as scoring an answer, which would be lost if the call were started again."""
    token = is_scoring.set(True)
    try:
        yield
    finally:
        is_scoring.reset(token)


async def without_blocking(function: Callable[..., Any], *arguments: Any) -> Any:
    if is_async(function):
        result = function(*arguments)
    else:
        # The loop's own pool would cap the calls in flight.
        thread = ThreadPoolExecutor(1)
        run = contextvars.copy_context().run
        result = asyncio.wrap_future(
            thread.submit(run, _without_stop_iteration, function, *arguments)
        )
        thread.shutdown(wait=False)
    while inspect.isawaitable(result):
        result = await result
    return result


def _without_stop_iteration(function: Callable[..., Any], *arguments: Any) -> Any:
    """An event loop's future refuses that exception, and would never finish."""
    try:
        return function(*arguments)
    except StopIteration as error:
        raise RuntimeError(f"the function raised {error!r}") from error

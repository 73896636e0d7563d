"""Logic that serves plain and async callers is a generator: it yields each thing that must be
waited for, and gets back the result, or the exception."""

from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

RequestT = TypeVar("RequestT")
ResultT = TypeVar("ResultT")
Steps = Generator[RequestT, Any, ResultT]


def run_steps(steps: Steps[RequestT, ResultT], perform: Callable[[RequestT], Any]) -> ResultT:
    run = _Run(steps)
    for request in run.requests():
        with run.catching():
            run.response = perform(request)
    return run.result


async def arun_steps(
    steps: Steps[RequestT, ResultT], perform: Callable[[RequestT], Awaitable[Any]]
) -> ResultT:
    run = _Run(steps)
    for request in run.requests():
        with run.catching():
            run.response = await perform(request)
    return run.result


class _Run(Generic[RequestT, ResultT]):
    result: ResultT

    def __init__(self, steps: Steps[RequestT, ResultT]) -> None:
        self.steps = steps
        self.response: Any = None
        self.error: BaseException | None = None

    def requests(self) -> Generator[RequestT, None, None]:
        while True:
            error, self.error = self.error, None
            try:
                yield self.steps.send(self.response) if error is None else self.steps.throw(error)
            except StopIteration as finished:
                self.result = finished.value
                return

    @contextmanager
    def catching(self) -> Generator[None, None, None]:
        # Thrown in later, outside this handler, so that the steps decide what is chained to it.
        try:
            yield
        except BaseException as error:
            self.error = error

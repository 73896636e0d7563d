"""Whether a request is made to score an answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

is_scoring: ContextVar[bool] = ContextVar("is_scoring", default=False)


@contextmanager
def scoring() -> Iterator[None]:
    """Marks the block as scoring an answer, which would be lost if the call were started again."""
    token = is_scoring.set(True)
    try:
        yield
    finally:
        is_scoring.reset(token)

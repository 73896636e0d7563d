"""Counting tokens and cost, for a model and for a block of code."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Usage:
    """`calls` counts the replies received, the unusable ones too."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cost + other.cost,
        )


class Meter:
    """A running total in `usage`, which threads can share."""

    def __init__(self, usage: Usage | None = None) -> None:
        self.usage = usage or Usage()
        self._lock = threading.Lock()

    def add(self, usage: Usage) -> None:
        with self._lock:
            self.usage += usage

    def __reduce__(self) -> tuple[Any, ...]:
        return Meter, (self.usage,)


# A context variable keeps concurrent calls of one model apart, and sees through wrappers.
_open_meters: ContextVar[tuple[Meter, ...]] = ContextVar("open_meters", default=())


@contextmanager
def metered() -> Iterator[Meter]:
    """Counts what this thread or task spends inside the block, on any model."""
    meter = Meter()
    token = _open_meters.set((*_open_meters.get(), meter))
    try:
        yield meter
    finally:
        _open_meters.reset(token)


def report_usage(usage: Usage) -> None:
    """Call this from a model of your own, and refiners and workflows count what it spends."""
    for meter in _open_meters.get():
        meter.add(usage)

"""Counting tokens and cost, for a model, for a block of code and for one call of a search, and
what such a call may still spend."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from treequest import _checks
from treequest.errors import AllowanceError


@dataclass(frozen=True)
class Usage:
    """What some replies used. `calls` counts the replies received, the unusable ones too.

    `cost` is `None` if any reply had no price, and `known_cost` is the cost of the others.

    >>> total = Usage(1, 100, 20, cost=0.5) + Usage(1, 50, 10)
    >>> total.input_tokens, total.cost, total.known_cost
    (150, None, 0.5)
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    known_cost: float = field(default=0.0, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.cost is None and not (self.calls or self.input_tokens or self.output_tokens):
            object.__setattr__(self, "cost", 0.0)
        if self.cost is not None:
            object.__setattr__(self, "known_cost", self.cost)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of version 0.4.0 has no `known_cost`.
        vars(self).update(state)
        self.__post_init__()

    def __add__(self, other: "Usage") -> "Usage":
        known = self.known_cost + other.known_cost
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else known,
            known_cost=known,
        )


NO_USAGE = Usage()
# One for all meters, since a search makes a meter for every call, and few calls need a lock.
_adding = threading.Lock()


class Meter:
    """A running total in `usage`, which threads can share."""

    usage = NO_USAGE

    def add(self, usage: Usage) -> None:
        with _adding:
            self.usage += usage


class CallMeter(Meter):
    """What one call of a search has spent and noted so far."""

    notes: dict[str, Any] | None = None
    direction = "maximize"
    """Which way the search that made the call counts scores."""
    role: str | None = None
    """What a call of the scorer is for. `None` for a proposal."""
    outer: "CallMeter | None" = None
    """The call inside which this one's search or workflow runs. It pays for this one too."""
    allowance = math.inf
    """Its share of `max_cost`."""
    held = 0.0
    """The most that its open requests can cost, and those whose bill never came."""
    needed: float | None = None
    """The least allowance that would have done. `None` if nothing in the call has read its own."""
    is_open_ended = False
    """The user's code has read the allowance, so an unknown bill may be all of it."""
    is_starved = False
    """A step was left untaken for want of money."""

    def add(self, usage: Usage) -> None:
        super().add(usage)
        if self.outer:
            self.outer.add(usage)

    @property
    def left(self) -> float:
        own = max(self.allowance - self.usage.known_cost - self.held, 0.0)
        return min(own, self.outer.left) if self.outer else own

    def hold(self, amount: float) -> None:
        """A negative amount is released."""
        with _adding:
            self.held += amount
        if self.outer:
            self.outer.hold(amount)

    def need(self, amount: float) -> None:
        """Notes that the call's next step takes `amount`."""
        self.needed = max(self.needed or 0.0, self.usage.known_cost + amount)
        if self.outer:
            self.outer.need(amount)

    def require(self, amount: float) -> None:
        self.need(amount)
        if amount > self.left:
            call: CallMeter | None = self
            while call:
                call.is_starved |= amount > call.left
                call = call.outer
            raise AllowanceError(
                f"max_cost leaves this call {self.left:.3g}, and it needs {amount:.3g}"
            )


# Context variables keep concurrent calls of one model apart, and see through wrappers.
_open_meters: ContextVar[tuple[Meter, ...]] = ContextVar("open_meters", default=())
running_call: ContextVar[CallMeter | None] = ContextVar("running_call", default=None)
# In the order started. A thread that a generator starts has no context, and finds its call here.
calls_in_progress: dict[CallMeter, None] = {}


@contextmanager
def metered() -> Iterator[Meter]:
    """Counts what this thread or task spends inside the block, on any model.

    >>> with metered() as meter:
    ...     report_usage(Usage(1, 100, 20, cost=0.5))
    >>> meter.usage.cost
    0.5
    """
    meter = Meter()
    token = _open_meters.set((*_open_meters.get(), meter))
    try:
        yield meter
    finally:
        _open_meters.reset(token)


def current_call() -> CallMeter | None:
    """The meter of the call that this code runs in, or `None` outside a search."""
    return running_call.get()


def report_usage(usage: Usage) -> None:
    """Call this from a model of your own, and searches and workflows count what it spends.

    >>> import treequest as tq
    >>> def generate(parent):
    ...     report_usage(Usage(calls=1, input_tokens=100, output_tokens=20, cost=0.5))
    ...     return "an answer", 0.7
    >>> tq.search(generate, budget=4).cost
    2.0
    """
    charge(usage, paying_call())


def charge(usage: Usage, call: CallMeter | None) -> None:
    for meter in _open_meters.get():
        meter.add(usage)
    if call:
        call.add(usage)


def paying_call() -> CallMeter | None:
    """In a generator's own thread it is a guess, which keeps the total and the cap right."""
    if (call := running_call.get()) or threading.current_thread() is threading.main_thread():
        return call
    return max(reversed(calls_in_progress.copy()), key=lambda call: call.left, default=None)


def allowance(at_least: float = 0.0) -> float:
    """What the call that this code runs in may still spend. With no `max_cost` it is infinite.

    If that is under `at_least`, this raises `AllowanceError`. The search then makes the call again
    with enough, at no cost to its budget, or stops if the cap has no room for it.

    >>> import treequest as tq
    >>> def generate(parent):
    ...     spent = min(tq.allowance(at_least=0.25), 0.5)
    ...     return tq.Outcome("an answer", 0.7, cost=spent)
    >>> tq.search(generate, max_cost=2.0).cost <= 2.0
    True
    """
    _checks.number("at_least", at_least, minimum=0)
    call = paying_call()
    if call is None or call.left == math.inf:
        return math.inf
    call.require(at_least)
    call.is_open_ended = True
    return call.left


def add_notes(**notes: Any) -> None:
    """Puts JSON values in the record of the call that this code runs in, even if it then fails.

    >>> import treequest as tq
    >>> def generate(parent):
    ...     add_notes(prompt="Write a haiku.")
    ...     return "an answer", 0.7
    >>> tq.search(generate, budget=1).records[0].notes
    {'prompt': 'Write a haiku.'}
    """
    if call := running_call.get():
        call.notes = {**(call.notes or {}), **notes}

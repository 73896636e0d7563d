"""The exceptions that the core raises, besides Python's own."""

from typing import Any


class InvalidResultError(RuntimeError, ValueError):
    """A generator's result was refused. The search is unchanged, and `result` holds the result."""

    result: Any = None


class ResultTypeError(InvalidResultError, TypeError):
    """A result is not a pair of a state and a number."""


class CheckpointError(ValueError):
    """A stored search cannot be read or written. `result` holds a result that it refused."""

    result: Any = None


class AllowanceError(RuntimeError):
    """A call's share of `max_cost` is too small for its next step, which was not taken."""


class UnpricedError(ValueError):
    """There is a `max_cost`, and a call does not say what it costs."""


class EndlessError(ValueError):
    """`max_cost` is the only limit, and the calls are free."""

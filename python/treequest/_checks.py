"""Checks on the types of options, with errors that name the option."""

import math
import operator
from typing import Any


def integer(name: str, value: Any, minimum: int | None = None) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    whole = operator.index(value)
    if minimum is not None and whole < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {whole}")
    return whole


def number(name: str, value: Any, minimum: float | None = None) -> float:
    if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {value!r}")
    real = float(value)
    if not math.isfinite(real):
        raise ValueError(f"{name} must be finite, not {real}")
    if minimum is not None and real < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {real}")
    return real


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be text, not {value!r}")
    return value

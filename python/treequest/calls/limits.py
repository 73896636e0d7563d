"""When a run stops, and how many calls it may have running."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from treequest import _checks

MAX_CONCURRENCY = 100_000


@dataclass(frozen=True)
class Limits:
    """A limit that was not given is infinite."""

    budget: float = math.inf
    max_cost: float = math.inf
    time_limit: float = math.inf
    concurrency: int = 1
    timeout: float = math.inf
    grace: float = 600.0
    score_concurrency: int | None = None
    """`None` if the scorer shares `concurrency`."""

    @classmethod
    def check(cls, options: Mapping[str, Any]) -> Self:
        """From the options that a user gave, where `None` means the default."""
        checked: dict[str, Any] = {}
        for name in cls.__annotations__:
            if (value := options.get(name)) is None:
                continue
            if name == "budget":
                checked[name] = _checks.integer(name, value, 0)
            elif name.endswith("concurrency"):
                checked[name] = _checks.integer(name, value, 1)
                if value > MAX_CONCURRENCY:
                    raise ValueError(f"{name} must be at most {MAX_CONCURRENCY}, not {value}")
            else:
                checked[name] = math.inf if value == math.inf else _checks.number(name, value, 0)
        limits = cls(**checked)
        if limits.timeout == 0:
            raise ValueError("timeout must be positive, not 0")
        return limits

    @property
    def is_endless(self) -> bool:
        return self.budget == self.max_cost == self.time_limit == math.inf

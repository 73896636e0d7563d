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

    @classmethod
    def check(cls, options: Mapping[str, Any]) -> Self:
        """From the options that a user gave, where `None` means the default."""
        checked: dict[str, Any] = {}
        for name in cls.__annotations__:
            if (value := options.get(name)) is None:
                continue
            if name in ("budget", "concurrency"):
                checked[name] = _checks.integer(name, value, int(name == "concurrency"))
            else:
                checked[name] = math.inf if value == math.inf else _checks.number(name, value, 0)
        limits = cls(**checked)
        if limits.concurrency > MAX_CONCURRENCY:
            raise ValueError(
                f"concurrency must be at most {MAX_CONCURRENCY}, not {limits.concurrency}"
            )
        if limits.timeout == 0:
            raise ValueError("timeout must be positive, not 0")
        return limits

    @property
    def is_endless(self) -> bool:
        return self.budget == self.max_cost == self.time_limit == math.inf

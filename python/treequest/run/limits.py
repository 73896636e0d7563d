"""When a search stops, and how many calls it may have running."""

import math
from dataclasses import dataclass

from treequest import _checks

MAX_CONCURRENCY = 100_000


@dataclass(frozen=True)
class Limits:
    """Checked options. A limit that was not given is infinite."""

    budget: float
    concurrency: int
    target_score: float
    time_limit: float
    max_cost: float
    timeout: float

    @classmethod
    def check(
        cls,
        budget: int | None,
        concurrency: int,
        target_score: float | None,
        time_limit: float | None,
        max_cost: float | None,
        timeout: float | None,
    ) -> "Limits":
        if budget is None and time_limit is None and max_cost is None:
            raise ValueError("give a budget, a time_limit or a max_cost, so that the search ends")
        if _checks.integer("concurrency", concurrency, 1) > MAX_CONCURRENCY:
            raise ValueError(f"concurrency must be at most {MAX_CONCURRENCY}, not {concurrency}")
        if timeout is not None and _checks.number("timeout", timeout) <= 0:
            raise ValueError(f"timeout must be positive, not {timeout}")

        def optional(name: str, value: float | None, minimum: float | None = 0) -> float:
            return math.inf if value is None else _checks.number(name, value, minimum)

        return cls(
            budget=math.inf if budget is None else _checks.integer("budget", budget, 0),
            concurrency=int(concurrency),
            target_score=optional("target_score", target_score, None),
            time_limit=optional("time_limit", time_limit),
            max_cost=optional("max_cost", max_cost),
            timeout=optional("timeout", timeout),
        )

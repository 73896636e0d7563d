"""Plays one algorithm on one task: the runner, on a simulated clock, so that nothing waits."""

import math
import random
import sys
import time
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from treequest.algos.base import Algorithm
from treequest.algos.native import NativeAlgorithm
from treequest.bench.tasks.task import Task
from treequest.calls.records import CallRecord
from treequest.calls.simulation import SimulatedWorkers
from treequest.errors import InvalidResultError
from treequest.run.entry import open_search

# Call times are log-normal with this sigma.
_LATENCY_SPREAD = 0.5
# A search that is limited by money still ends, if an action is free, after this many budgets.
_MOST_BUDGETS = 50


class Terms(NamedTuple):
    budget: int
    """The number of points on a curve: calls, or equal parts of the money."""
    money: float | None
    concurrency: int


class Plays(NamedTuple):
    curves: list[list[float]]
    """For each seed, the best result at each point of the budget, or NaN before the first."""
    seconds: float
    """Spent outside the generators."""
    calls: int
    peak_bytes: int | None


def play(algorithm: Algorithm[Any, Any], task: Task, seeds: range, terms: Terms) -> Plays:
    curves, seconds, calls = [], 0.0, 0
    for seed in seeds:
        ended, elapsed = _search(algorithm, task, seed, terms)
        curves.append(_curve(ended, task, terms))
        seconds += elapsed - sum(it.seconds or 0.0 for it in ended)
        calls += len(ended)
    return Plays(curves, seconds, calls, peak_bytes())


def _search(
    algorithm: Algorithm[Any, Any], task: Task, seed: int, terms: Terms
) -> tuple[list[CallRecord], float]:
    """The calls in the order that they ended, and the seconds taken."""
    latency = random.Random(f"latency {seed}").lognormvariate
    workers = SimulatedWorkers(lambda call: latency(0, _LATENCY_SPREAD))
    options = {
        "algorithm": algorithm,
        "seed": seed,
        "budget": terms.budget * (1 if terms.money is None else _MOST_BUDGETS),
        "max_cost": terms.money,
        "concurrency": terms.concurrency,
        "start": task.start,
        "direction": task.direction if task.direction != "maximize" else None,
        "score_range": task.score_range if isinstance(algorithm, NativeAlgorithm) else None,
        "grace": 0,
        "progress": False,
    }
    generate, started = task.make(random.Random(seed)), time.perf_counter()
    session = open_search("compare", generate, options, workers=workers)
    try:
        with session.running() as runner:
            runner.run()
    except InvalidResultError as error:
        if "score_range" not in str(error):
            raise
        message = f"{error}. A task gives it as bench.Task(make, score_range=(low, high))"
        raise InvalidResultError(message) from None
    elapsed, records = time.perf_counter() - started, list(session.result.records)
    ended = (records[ticket - 1] for ticket in workers.returned)
    return [it for it in ended if it.status != "refused"], elapsed


def _curve(ended: Sequence[CallRecord], task: Task, terms: Terms) -> list[float]:
    better = max if task.direction == "maximize" else min
    spends = accumulate(1.0 if terms.money is None else call.cost or 0.0 for call in ended)
    step = 1.0 if terms.money is None else terms.money / terms.budget
    arrivals = [(0, score) for _, score in task.start if score is not None]
    for call, spent in zip(ended, spends, strict=True):
        # An answer counts from the first point that pays for it, whatever the rounding of the sum.
        point = max(math.ceil(spent / step - 1e-9) - 1, 0)
        if call.score is not None and call.kind == "generate" and point < terms.budget:
            arrivals.append((point, call.score))
    if task.rank:
        arrivals = [(point, task.rank(score)) for point, score in arrivals]
    points: list[float] = []
    best = math.nan
    for point, result in arrivals:
        points += [best] * (point - len(points))
        best = result if math.isnan(best) else better(result, best)
    return points + [best] * (terms.budget - len(points))


def peak_bytes() -> int | None:
    """The most memory that this process has held, where the system tells."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )

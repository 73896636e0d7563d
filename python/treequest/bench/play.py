"""Plays one algorithm on one task: the runner, on a simulated clock, so that nothing waits."""

import random
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from treequest import _core
from treequest.algos.base import Algorithm
from treequest.algos.native import NativeAlgorithm
from treequest.bench.tasks.task import Task
from treequest.calls.records import Records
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
    results: list[list[tuple[int, float]]]
    """For each seed, each change of its result, with the point of the budget that paid for it."""
    seconds: float
    """Spent outside the generators."""
    calls: int
    peak_bytes: int | None


def play(algorithm: Algorithm[Any, Any], task: Task, seeds: range, terms: Terms) -> Plays:
    results = []
    seconds = 0.0
    calls = 0
    for seed in seeds:
        records, elapsed = _search(algorithm, task, seed, terms)
        results.append(list(_results(records.tree, task, terms)))
        seconds += elapsed - sum(record.seconds or 0.0 for record in records)
        calls += len(records)
    return Plays(results, seconds, calls, peak_bytes())


def _search(
    algorithm: Algorithm[Any, Any], task: Task, seed: int, terms: Terms
) -> tuple[Records, float]:
    """Its calls, and the seconds taken."""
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
    rng = random.Random(seed)
    if task.rescore:
        options["rescore"] = partial(task.rescore, rng)
    generate = task.make(rng)
    started = time.perf_counter()
    session = open_search("compare", generate, options)
    try:
        session.run(workers)
    except InvalidResultError as error:
        if "score_range" not in str(error):
            raise
        message = f"{error}. A task gives it as bench.Task(make, score_range=(low, high))"
        raise InvalidResultError(message) from None
    return session.result.records, time.perf_counter() - started


def _results(tree: _core.Tree[Any], task: Task, terms: Terms) -> Iterator[tuple[int, float]]:
    for point, score, node in _core.chosen_answers(tree, terms.budget, terms.money):
        if task.true_score:
            score = task.true_score(tree.get_node(node).state)
        yield point, task.rank(score) if task.rank else score


def peak_bytes() -> int | None:
    """The most memory that this process has held, where the system tells."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )

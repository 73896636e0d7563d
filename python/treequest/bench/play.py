"""Plays one algorithm on one task, with concurrency simulated so that no time is spent waiting."""

import heapq
import random
import sys
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from treequest.algos.base import Algorithm
from treequest.algos.native import NativeAlgorithm
from treequest.bench.tasks.task import Task
from treequest.run.arguments import check_algorithm, check_generators
from treequest.trial import Trial

# Call times are log-normal with this sigma.
_LATENCY_SPREAD = 0.5


class Plays(NamedTuple):
    curves: list[list[float]]
    """For each seed, the best score after each call, in the order that the calls ended."""
    seconds: float
    """Spent in `ask` and `tell`."""
    peak_bytes: int | None


def play(
    algorithm: Algorithm[Any, Any], task: Task, seeds: range, budget: int, concurrency: int
) -> Plays:
    played = [_play_once(algorithm, task, seed, budget, concurrency) for seed in seeds]
    return Plays([curve for curve, _ in played], sum(spent for _, spent in played), peak_bytes())


def _play_once(
    algorithm: Algorithm[Any, Any], task: Task, seed: int, budget: int, concurrency: int
) -> tuple[list[float], float]:
    algorithm = check_algorithm(algorithm, seed)
    generators: Mapping[str, Any] = check_generators(task.make(random.Random(seed)))
    actions, latency = list(generators), random.Random(f"latency {seed}").lognormvariate
    state, curve, best = algorithm.init_tree(), [], -float("inf")
    running: list[tuple[float, int, Trial[Any]]] = []
    now = spent = 0.0
    for ended in range(budget):
        start = time.perf_counter()
        while len(running) < min(concurrency, budget - ended):
            if (
                running
                and isinstance(algorithm, NativeAlgorithm)
                and not algorithm.has_free_slot(state, actions)
            ):
                break
            state, trial = algorithm.ask(state, actions)
            due = now + latency(0, _LATENCY_SPREAD) if concurrency > 1 else now
            heapq.heappush(running, (due, ended + len(running), trial))
        spent += time.perf_counter() - start
        now, _, trial = heapq.heappop(running)
        node_state, score = generators[trial.action](trial.parent_state)
        start = time.perf_counter()
        state = algorithm.tell(state, trial.trial_id, (node_state, score))
        spent += time.perf_counter() - start
        curve.append(best := max(best, float(score)))
    return curve, spent


def peak_bytes() -> int | None:
    """The most memory that this process has held, where the system tells."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )

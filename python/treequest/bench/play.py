"""Plays one algorithm on one task: the runner, on a simulated clock, so that nothing waits."""

import random
import sys
import time
from itertools import accumulate
from typing import Any, NamedTuple

from treequest.algos.base import Algorithm
from treequest.bench.tasks.task import Task
from treequest.calls.simulation import SimulatedWorkers
from treequest.run.entry import open_search

# Call times are log-normal with this sigma.
_LATENCY_SPREAD = 0.5


class Plays(NamedTuple):
    curves: list[list[float]]
    """For each seed, the best score after each call, in the order that the calls ended."""
    seconds: float
    """Spent outside the generators."""
    peak_bytes: int | None


def play(
    algorithm: Algorithm[Any, Any], task: Task, seeds: range, budget: int, concurrency: int
) -> Plays:
    played = [_play_once(algorithm, task, seed, budget, concurrency) for seed in seeds]
    return Plays([curve for curve, _ in played], sum(spent for _, spent in played), peak_bytes())


def _play_once(
    algorithm: Algorithm[Any, Any], task: Task, seed: int, budget: int, concurrency: int
) -> tuple[list[float], float]:
    latency = random.Random(f"latency {seed}").lognormvariate
    workers = SimulatedWorkers(lambda call: latency(0, _LATENCY_SPREAD))
    options = {"algorithm": algorithm, "seed": seed, "budget": budget, "concurrency": concurrency}
    generate, start = task.make(random.Random(seed)), time.perf_counter()
    session = open_search(
        "compare", generate, {**options, "grace": 0, "progress": False}, workers=workers
    )
    with session.running() as runner:
        runner.run()
    elapsed, records = time.perf_counter() - start, list(session.result.records)
    ended = [records[ticket - 1] for ticket in workers.returned]
    scores = [it.score for it in ended if it.status != "refused"]
    # Until something has a score, the curve stands at the worst that this search saw.
    worst = min((score for score in scores if score is not None), default=0.0)
    curve = list(accumulate((worst if score is None else score for score in scores), max))
    return curve, elapsed - sum(it.seconds or 0.0 for it in records)


def peak_bytes() -> int | None:
    """The most memory that this process has held, where the system tells."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )

"""Times `tq.search`: how busy it keeps workers, and what it adds to a call."""

import asyncio
import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import treequest as tq
from oracle import duration, print_row, ratio, run_cases

WORKERS, CALLS = 32, 1024


class Model:
    """Sleeps for log-normal times with a median of 0.1 s: the same ones for both libraries."""

    def __init__(self) -> None:
        self.rng = random.Random(0)
        self.latencies = [0.1 * self.rng.lognormvariate(0, 0.6) for _ in range(CALLS)]
        self.total = sum(self.latencies)

    def __call__(self, parent: object) -> tuple[str, float]:
        time.sleep(self.latencies.pop())
        return "answer", self.rng.random()


def batch_loop(model: Model) -> None:
    algo = tq.ABMCTSA()
    state = algo.init_tree()
    with ThreadPoolExecutor(WORKERS) as pool:
        for _ in range(CALLS // WORKERS):
            state, trials = algo.ask_batch(state, WORKERS, ["model"])
            results = pool.map(model, [trial.parent_state for trial in trials])
            for trial, result in zip(trials, results, strict=True):
                state = algo.tell(state, trial.trial_id, result)


def timed(function: Any, *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def instant(parent: object) -> tuple[str, float]:
    return "answer", random.random()


async def instant_async(parent: object) -> tuple[str, float]:
    return instant(parent)


async def one_second(parent: object) -> tuple[str, float]:
    await asyncio.sleep(1)
    return instant(parent)


def ask_and_tell(calls: int) -> None:
    algo = tq.FrugalSearch()
    state = algo.init_tree()
    for _ in range(calls):
        state, trial = algo.ask(state, ["generate"])
        state = algo.tell(state, trial.trial_id, instant(trial.parent_state))


def priced(parent: object) -> Any:
    return tq.Outcome("answer", random.random(), cost=1.0)


def propose(parent: object) -> str:
    return "answer"


def score(answer: str) -> float:
    return random.random()


def compare_stages(folder: Path) -> None:
    """A staged call against a plain one, and one scorer under 16 proposals."""
    print_row("Serial", "Plain", "Staged", "Times plain", header=True)
    for name, calls in [("No checkpoint", 50_000), ("Checkpoint", 500)]:
        plain, staged = [], []
        for turn in range(7):
            options = {"budget": calls, "progress": False}
            first = second = None
            if name == "Checkpoint":
                first, second = folder / f"plain{turn}.db", folder / f"staged{turn}.db"
            plain.append(timed(tq.search, instant, checkpoint=first, **options))
            staged.append(timed(tq.search, propose, score=score, checkpoint=second, **options))
        times = min(plain) / calls, min(staged) / calls
        print_row(name, *map(duration, times), ratio(times[1], times[0]))

    def slow_propose(parent: object) -> str:
        time.sleep(0.2 * random.lognormvariate(0, 0.4))
        return "answer"

    def slow_score(answer: str) -> float:
        time.sleep(0.03)
        return random.random()

    print_row("One scorer of 30 ms, 16 proposals", "Busy", header=True)
    for name, path in [("No checkpoint", None), ("Checkpoint", folder / "scorer.db")]:
        options = {"concurrency": 16, "score_concurrency": 1, "checkpoint": path}
        start = time.perf_counter()
        result = tq.search(slow_propose, score=slow_score, budget=300, progress=False, **options)
        scoring = sum(record.score_seconds for record in result.records)
        print_row(name, f"{scoring / (time.perf_counter() - start):.0%}")


def compare_with_the_bare_loop(calls: int = 100_000) -> None:
    ways = {
        "`ask` and `tell`": lambda: ask_and_tell(calls),
        "`tq.search`": lambda: tq.search(instant, budget=calls, progress=False),
        "With `Outcome`s and `max_cost`": lambda: tq.search(priced, max_cost=calls, progress=False),
    }
    rounds = [[timed(way) / calls for way in ways.values()] for _ in range(7)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    print_row("Serial", "Time per call", "Times the loop", header=True)
    for name, seconds in zip(ways, best, strict=True):
        print_row(name, duration(seconds), ratio(seconds, best[0]))


def main(folder: Path) -> None:
    theirs = run_cases("runner.py", [{}], oracle=True)[0]["seconds"]
    busy = Model().total / WORKERS
    print_row(
        f"{CALLS:,} uneven calls, {WORKERS} workers", "Wall time", "Busy", "Faster", header=True
    )
    print_row("0.3.3, `ask_batch` on a thread pool", duration(theirs), f"{busy / theirs:.0%}", "")
    for name, path in [("`tq.search`", None), ("With a checkpoint", folder / "busy.db")]:
        options = {"algorithm": tq.ABMCTSA(), "checkpoint": path, "progress": False}
        ours = timed(tq.search, Model(), budget=CALLS, concurrency=WORKERS, **options)
        print_row(name, duration(ours), f"{busy / ours:.0%}", ratio(theirs, ours))

    compare_with_the_bare_loop()
    compare_stages(folder)
    print_row(
        "Overhead per call",
        "No checkpoint",
        "Checkpoint",
        "Checkpoint of 100,000 nodes",
        header=True,
    )
    tq.save(tq.search(instant, budget=10**5, progress=False), folder / "large.db")
    for name, generate, concurrency in [
        ("Serial", instant, 1),
        ("32 threads", instant, 32),
        ("32 async calls", instant_async, 32),
    ]:
        cells = []
        for path in (None, folder / f"{name}.db", folder / "large.db"):
            done = len(tq.load(path).tree) - 1 if path and path.exists() else 0
            calls, times = 2000 if path else 20_000, []
            options = {"concurrency": concurrency, "checkpoint": path, "progress": False}
            note_time = lambda report, times=times: times.append(time.perf_counter())  # noqa: E731
            tq.search(generate, budget=done + calls, on_result=note_time, **options)
            cells.append(duration((times[-1] - times[0]) / (calls - 1)))
        print_row(name, *cells)
    seconds = timed(tq.search, one_second, budget=5000, concurrency=1000, progress=False)
    print(f"\n5,000 async calls of one second, 1,000 at a time: {duration(seconds)}")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps({"seconds": timed(batch_loop, Model())}))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))

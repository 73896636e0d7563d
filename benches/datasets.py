"""Measures `tq.search_many`, and prints Markdown tables.

savings FOLDER   the money that it needs on records of real models, against simple rivals
scale            the time per call with many problems against few, and the time to resume
crash            a run on Dask that is killed with SIGKILL and resumed, against its own bill
"""

import argparse
import itertools
import json
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median, stdev
from typing import Any

import treequest as tq
from oracle import duration, print_row, ratio
from treequest.bench.baselines import RepeatedSampling

SOLVED_SHARE = 0.9
# Each model has five recorded attempts at most.
ATTEMPTS = 5


def returning(outcomes: Iterator[tq.Outcome[str]]) -> Callable[[Any], tq.Outcome[str]]:
    return lambda parent: next(outcomes)


def humaneval(record: Any, seed: int, models: Iterable[str], part: slice = slice(None)) -> Any:
    """The k-th call of a model gives its k-th attempt. The seed shuffles problems and models."""

    def attempts(model: str, name: str) -> Iterator[tq.Outcome[str]]:
        prices, made = record["assumed_usd_per_million_tokens"][model], record["attempts"][model]
        for passed, read, written in itertools.chain(made[name], itertools.repeat(made[name][-1])):
            yield tq.Outcome("code", passed, (read * prices[0] + written * prices[1]) / 1e6)

    rng, models = random.Random(seed), list(models)
    names = list(record["attempts"][models[0]])[part]
    rng.shuffle(names)
    rng.shuffle(models)
    return {name: {it: returning(attempts(it, name)) for it in models} for name in names}


def money_to_solve(problems: Any, **options: Any) -> tuple[float, int]:
    """What it costs to solve `SOLVED_SHARE` of them, and how many are solved in the end."""
    result = tq.search_many(problems, target_score=1, progress=False, **options)
    return result.curve().cost_to(SOLVED_SHARE) or math.inf, len(result.solved)


def compare_on_humaneval(record: Any, seeds: int, part: slice) -> dict[str, list[Any]]:
    models = list(record["attempts"])

    def runs(offered: list[str], **options: Any) -> list[tuple[float, int]]:
        each = 2 * ATTEMPTS * len(offered)
        return [
            money_to_solve(
                humaneval(record, seed, offered, part), budget_each=each, seed=seed, **options
            )
            for seed in range(seeds)
        ]

    return {
        "`search_many`": runs(models),
        "Separate AB-MCTS-A searches": runs(models, algorithm=tq.ABMCTSA()),
        **{model: runs([model], algorithm=RepeatedSampling()) for model in models},
    }


def sampled(problems: Any, seed: int) -> Any:
    """Each problem draws from its recorded answers, in an order that only the seed decides."""

    def draws(problem: Any) -> Iterator[tq.Outcome[str]]:
        rng = random.Random(f"{seed} {problem['id']}")
        while True:
            yield tq.Outcome("an answer", rng.choice(problem["scores"]), cost=1)

    return {problem["id"]: returning(draws(problem)) for problem in problems}


def compare_with_turns(problems: Any, seeds: int, calls_each: int) -> list[list[float]]:
    """Per seed, our mean best score and that of taking the unsolved problems in turn."""
    options = {"max_cost": calls_each * len(problems), "target_score": 1, "progress": False}
    return [
        [
            tq.search_many(sampled(problems, seed), algorithm=it, seed=seed, **options)
            .curve()
            .mean[-1]
            for it in (None, RepeatedSampling())
        ]
        for seed in range(seeds)
    ]


def savings(folder: Path, seeds: int) -> None:
    record = json.loads((folder / "humaneval_attempts.json").read_text())
    for title, part in [("HumanEval", slice(None)), ("Its odd problems", slice(1, None, 2))]:
        rows = compare_on_humaneval(record, seeds, part)
        ours = median(cost for cost, _ in rows["`search_many`"])
        print_row(title, "Cents to solve 90%", "Range", "Ours saves", "Solved", header=True)
        for name, runs in rows.items():
            costs, solved = zip(*runs, strict=True)
            cells = f"{100 * min(costs):.2f} to {100 * max(costs):.2f}", ratio(median(costs), ours)
            cells = (f"{100 * median(costs):.2f}", *cells)
            print_row(name, *(cells if median(costs) < math.inf else "---"), f"{median(solved):g}")

    print_row("GPT-4's samples", "Calls per problem", "Ours", "In turn", "Difference", header=True)
    for found in json.loads((folder / "gpt4_samples.json").read_text())["sets"]:
        for calls_each in (3, 10):
            pairs = compare_with_turns(found["problems"], seeds, calls_each)
            leads = [ours - theirs for ours, theirs in pairs]
            means = (f"{mean(scores):.3f}" for scores in zip(*pairs, strict=True))
            lead = f"{mean(leads):+.4f} ± {2 * stdev(leads) / math.sqrt(seeds):.4f}"
            print_row(found["name"].split("_sample")[0], calls_each, *means, lead)


async def instant(parent: object) -> tq.Outcome[str]:
    return tq.Outcome("an answer", random.random(), cost=1)


def timed_run(problems: int, path: Path, **options: Any) -> tuple[float, float]:
    """Seconds of processor time, and on the clock."""
    dataset = {name: {"small": instant, "large": instant} for name in range(problems)}
    processor, clock = time.process_time(), time.perf_counter()
    tq.search_many(dataset, checkpoint=path, progress=False, **options)
    return time.process_time() - processor, time.perf_counter() - clock


def scale(folder: Path, problems: int, calls_each: int, concurrency: int) -> None:
    options = {"budget_each": calls_each, "concurrency": concurrency}

    def few(names: Iterable[int]) -> list[tuple[float, float]]:
        return [timed_run(10, folder / f"{name}.db", **options) for name in names]

    # The small runs lie on both sides of the large one, and the first only warms up.
    small = few(range(6))[1:]
    large = timed_run(problems, folder / "large.db", **options)
    small += few(range(6, 11))
    resumed = timed_run(problems, folder / "large.db", **options)
    print_row("", "Per call, 10 problems", f"{problems:,} problems", "Ratio", "Resume", header=True)
    for column, name in enumerate(["Processor time", "Wall time"]):
        base = median(it[column] for it in small) / (10 * calls_each)
        ours = large[column] / (problems * calls_each)
        cells = duration(base), duration(ours), ratio(ours, base), duration(resumed[column])
        print_row(name, *cells)
    print(f"\nThe checkpoint takes {(folder / 'large.db').stat().st_size / 1e6:.0f} MB.")


def billed(bill: Path, name: int, parent: object) -> tq.Outcome[str]:
    with bill.open("a") as file:
        file.write(f"{name}\n")
    return tq.Outcome("an answer", random.random(), cost=1)


def run_on_dask(folder: Path, problems: int, calls_each: int, concurrency: int) -> Any:
    from distributed import Client, LocalCluster

    dataset = {name: partial(billed, folder / "bill", name) for name in range(problems)}
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 2}
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        return tq.search_many(
            dataset,
            budget_each=calls_each,
            concurrency=concurrency,
            executor=client.get_executor(),
            checkpoint=folder / "run.db",
            progress=False,
        )


def crash(folder: Path, problems: int, calls_each: int, concurrency: int) -> None:
    bill, sizes = folder / "bill", map(str, (problems, calls_each, concurrency))
    bill.touch()
    command = [sys.executable, __file__, "victim", str(folder), *sizes]
    with subprocess.Popen(command, start_new_session=True) as victim:
        while bill.read_bytes().count(b"\n") < problems * calls_each // 2:
            if victim.poll() is not None:
                raise RuntimeError("the run ended before it could be killed")
            time.sleep(0.2)
        os.killpg(victim.pid, signal.SIGKILL)
    before, began = len(bill.read_text().split()), time.perf_counter()
    result = run_on_dask(folder, problems, calls_each, concurrency)
    seconds, charged = time.perf_counter() - began, Counter(map(int, bill.read_text().split()))
    unrecorded = charged - Counter({name: len(it.records) for name, it in result.items()})
    print_row("Killed after", "Answers", "Lost", "Billed", "Billed with no record", header=True)
    answers = sum(len(it.tree) - 1 for it in result.values())
    print_row(before, answers, result.lost_calls, charged.total(), unrecorded.total())
    print(f"\nThe second half took {duration(seconds)}, with starting the cluster and resuming.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["savings", "scale", "crash"])
    parser.add_argument("folder", type=Path, nargs="?", help="where the records are")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--problems", type=int, default=10_000)
    parser.add_argument("--calls-each", type=int, default=100)
    parser.add_argument("--concurrency", type=int, default=32)
    given = parser.parse_args()
    if given.part == "savings":
        savings(given.folder or parser.error("savings needs a FOLDER"), given.seeds)
        return
    with tempfile.TemporaryDirectory() as scratch:
        measure = scale if given.part == "scale" else crash
        measure(Path(scratch), given.problems, given.calls_each, given.concurrency)


if __name__ == "__main__":
    if sys.argv[1:2] == ["victim"]:
        run_on_dask(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        main()

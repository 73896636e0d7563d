"""Measures `tq.search_many`, and prints Markdown tables.

savings FOLDER   the money that it needs on records of real models, against simple rivals
choices FOLDER   where a default can choose badly: scarce calls, mixed scales, one plain best buy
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
from treequest.bench import TASKS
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


def three_models(seed: int, problems: int = 164) -> Any:
    """The strongest costs 137 times the weakest, and alone can solve the hard problems."""
    rng = random.Random(seed)
    models = {"small": (0.35, 0.00007), "mid": (0.55, 0.0003), "large": (0.8, 0.0096)}

    def problem(difficulty: float) -> Any:
        def model(skill: float, price: float) -> Any:
            chance = skill - difficulty + 0.3 * rng.random()
            return lambda parent: tq.Outcome("an answer", float(rng.random() < chance), price)

        return {name: model(*traits) for name, traits in models.items()}

    return {name: problem(0.8 * rng.random()) for name in range(problems)}


def solved_beside_turns(seeds: int, **options: Any) -> list[float]:
    """The shares that we solve, and that taking the models in turn does."""

    def solved(algorithm: Any, seed: int) -> float:
        problems = three_models(seed)
        result = tq.search_many(problems, algorithm=algorithm, seed=seed, progress=False, **options)
        return result.curve().mean[-1]

    return [
        mean(solved(kind(), seed) for seed in range(seeds))
        for kind in (tq.FrugalSearch, RepeatedSampling)
    ]


def largest_share(seed: int, units: list[float]) -> float:
    """Of the calls, among problems that gain for ever, each in its own unit."""
    rng = random.Random(seed)

    def generate(unit: float, parent: float | None) -> tuple[float, float]:
        level = (parent or 0) + rng.gauss(0.3, 1)
        return level, unit * level

    problems = {name: partial(generate, unit) for name, unit in enumerate(units)}
    result = tq.search_many(problems, budget=30 * len(units), seed=seed, progress=False)
    return max(search.calls for search in result.values()) / result.calls


def simulated_record(seed: int, rounds: list[float]) -> Any:
    """A record of 250 problems and seven models, of which one is plainly the best buy.

    A problem needs 0, 1 or 2 rounds of feedback, or is unsolvable, with the chances in `rounds`.
    """
    rng = random.Random(seed)
    models = {"best buy": (4.5, 1.0), "weak": (-1.0, 0.3), "middling": (2.5, 0.8)}
    models |= {f"at {price}": (3.8, price) for price in (1.4, 2.5, 7, 20)}
    needs = rng.choices([0, 1, 2, ATTEMPTS], rounds, k=250)
    problems = [(need, rng.gauss(0.6 * need, 1), rng.lognormvariate(0, 0.35)) for need in needs]

    def attempts(skill: float, need: int, difficulty: float, length: float) -> list[Any]:
        is_able = rng.random() < 1 / (1 + math.exp(difficulty - skill))
        tokens = length * rng.lognormvariate(0, 0.4)
        made = [[int(is_able and turn >= need), (turn + 1) * tokens, 0] for turn in range(ATTEMPTS)]
        return made[: need + 1] if is_able else made

    return {
        "assumed_usd_per_million_tokens": {name: (price, 0) for name, (_, price) in models.items()},
        "attempts": {
            name: {number: attempts(skill, *problem) for number, problem in enumerate(problems)}
            for name, (skill, _) in models.items()
        },
    }


def beside_one_model(record: Any, seed: int, models: list[str], single: str) -> tuple[float, float]:
    """Our money to solve `SOLVED_SHARE`, and the other models' first calls, over `single`'s."""
    alone = humaneval(record, seed, [single])
    base, _ = money_to_solve(alone, budget_each=ATTEMPTS, algorithm=RepeatedSampling())
    options = {"budget_each": 2 * ATTEMPTS * len(models), "target_score": 1, "progress": False}
    result = tq.search_many(humaneval(record, seed, models), seed=seed, **options)
    first_costs = {call.action: call.cost for call in reversed(result.records)}
    trials = sum(first_costs.values()) - first_costs[single]
    return (result.curve().cost_to(SOLVED_SHARE) or math.inf) / base, trials / base


def choices(folder: Path, seeds: int) -> None:
    few = max(seeds // 5, 1)
    print_row("Only calls are limited", "Solved", "In turn", header=True)
    for limit in ({"budget_each": 8}, {"budget_each": 3}, {"budget": 656, "target_score": 1}):
        print_row(limit, *(f"{share:.3f}" for share in solved_beside_turns(few, **limit)))

    print_row("Scales", "The largest share of the calls", header=True)
    for name, units in {"four": [1, 10, 100, 1000] * 18, "one apart": [1] * 19 + [1e6]}.items():
        print_row(name, f"{max(largest_share(seed, units) for seed in range(few)):.3f}")

    recorded = json.loads((folder / "humaneval_attempts.json").read_text())
    cases = {
        "HumanEval without its cheapest model": lambda seed: (recorded, 1, "Llama-4-Maverick-17B"),
        "Drafts suffice": lambda seed: (simulated_record(seed, [97, 0, 0, 3]), 0, "best buy"),
        "Repairs are needed": lambda seed: (simulated_record(seed, [65, 22, 10, 3]), 0, "best buy"),
    }
    print_row("One best buy", "Our money over its own", "Of which first tries", header=True)
    for name, make in cases.items():
        runs = []
        for seed in range(seeds):
            record, left_out, single = make(seed)
            runs.append(beside_one_model(record, seed, list(record["attempts"])[left_out:], single))
        print_row(name, *(f"{median(column):.2f}" for column in zip(*runs, strict=True)))

    print_row("20 of a built-in task", "Mean best score after 25 calls each", header=True)
    for name in ("climb", "climb-coarse", "ceiling", "rare-gains", "specialists", "harm"):
        scores = []
        for seed in range(few):
            problems = {n: TASKS[name].make(random.Random(20 * seed + n)) for n in range(20)}
            result = tq.search_many(problems, budget=500, seed=seed, progress=False)
            scores.append(result.curve().mean[-1])
        print_row(name, f"{mean(scores):.3f}")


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
    parser.add_argument("part", choices=["savings", "choices", "scale", "crash"])
    parser.add_argument("folder", type=Path, nargs="?", help="where the records are")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--problems", type=int, default=10_000)
    parser.add_argument("--calls-each", type=int, default=100)
    parser.add_argument("--concurrency", type=int, default=32)
    given = parser.parse_args()
    if given.part in ("savings", "choices"):
        measure = savings if given.part == "savings" else choices
        measure(given.folder or parser.error(f"{given.part} needs a FOLDER"), given.seeds)
        return
    with tempfile.TemporaryDirectory() as scratch:
        run = scale if given.part == "scale" else crash
        run(Path(scratch), given.problems, given.calls_each, given.concurrency)


if __name__ == "__main__":
    if sys.argv[1:2] == ["victim"]:
        run_on_dask(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        main()

"""Searching against examples: the money that it saves, and how honest its reported score is.

    GEPA_PYTHON benches/prompt_world.py gepa.json     # in an environment that has `gepa`
    python benches/examples.py [--gepa gepa.json] [--records FOLDER] [--runs 10] [--only speed]

Every figure of ours comes from `tq.search`, with money counted in examples scored.
"""

import argparse
import cProfile
import json
import math
import random
from pathlib import Path
from statistics import fmean
from typing import Any

import treequest as tq
from prompt_world import BUDGETS, FIRST_SEED, TASKS, Prompt, Task, World
from treequest.tables import markdown

OUR_BUDGETS = [75, 150, 300, 600, 1200, 2400, 4800, 9600]
COMPARED_AT = [1200, 2400, 4800]
PROPOSAL_PRICE = 5
"""In a replay of real scores."""


def optimise(task: Task, money: float, seed: int) -> tuple[float, float]:
    """The winner's held-out quality, and how far the reported score is above that."""
    world = World(task, seed)

    def propose(parent: Prompt | None, context: tq.Context) -> tq.Outcome[Prompt]:
        feedback = [shown.feedback for shown in context.examples]
        return tq.Outcome(world.revise(parent or Prompt(), feedback), None, task.price)

    def score(prompt: Prompt, example: frozenset[int]) -> tq.Outcome[str]:
        passed, feedback = world.score(prompt, example)
        return tq.Outcome(feedback, passed, 1)

    options: dict[str, Any] = {"examples": world.train, "start": [(Prompt(), None)]}
    result: Any = tq.search(propose, score=score, max_cost=money, seed=seed, **options)
    assert world.bill <= money
    quality = world.quality(result.best_state)
    return quality, result.best_score - quality


def money_to_reach(quality: float, curve: list[float]) -> float:
    """Between two of our budgets, quality is taken to rise evenly with the logarithm of money."""
    for place, reached in enumerate(curve):
        if reached >= quality:
            if place == 0:
                return OUR_BUDGETS[0]
            share = (quality - curve[place - 1]) / (reached - curve[place - 1])
            return float(OUR_BUDGETS[place - 1] * 2**share)
    return math.inf


def print_race(gepa: dict[str, dict[str, list[float]]], runs: int) -> None:
    curves, savings = [], []
    for name, task in TASKS.items():
        seeds = range(FIRST_SEED, FIRST_SEED + runs)
        plays = [[optimise(task, money, seed) for seed in seeds] for money in OUR_BUDGETS]
        ours = [fmean(quality for quality, _ in row) for row in plays]
        luck = [fmean(excess for _, excess in row) for row in plays]
        curves.append([name, *(f"{q:.3f} ({e:+.3f})" for q, e in zip(ours, luck, strict=True))])
        if name not in gepa:
            continue
        tuned = {
            money: max(curve[place] for curve in gepa[name].values() if place < len(curve))
            for place, money in enumerate(BUDGETS)
        }
        default = dict(zip(BUDGETS, gepa[name]["default"], strict=True))
        cells = [
            f"{rival[money]:.2f}: {money / money_to_reach(rival[money], ours):.1f}x"
            for rival in (tuned, default)
            for money in COMPARED_AT
        ]
        savings.append([name, *cells, f"{ours[-1]:.3f} / {tuned[9600]:.3f} / {default[9600]:.3f}"])
    print(markdown(["Quality (reported, less that)", *map(str, OUR_BUDGETS)], curves), end="\n\n")
    columns = [f"{rival} at {money}" for rival in ("Tuned", "Default") for money in COMPARED_AT]
    header = ["GEPA's quality: our saving", *columns, "At 9600: ours / tuned / default"]
    print(markdown(header, savings), end="\n\n", flush=True)


def replay(rows: list[list[float]], seed: int) -> tuple[float, float, float]:
    """The true means of our winner and of the winner of scoring everything, and our excess."""
    rng = random.Random(seed)
    examples = rng.sample(range(len(rows[0])), len(rows[0]))
    drawn = [rng.randrange(len(rows)) for _ in range(100 * len(rows))]
    proposals = iter(drawn)
    result: Any = tq.search(
        lambda parent: tq.Outcome(next(proposals), None, PROPOSAL_PRICE),
        score=lambda row, example: tq.Outcome(row, rows[row][example], 1),
        examples=examples,
        max_cost=len(rows) * (len(examples) + PROPOSAL_PRICE) / 3,
        seed=seed,
    )
    truth = fmean(rows[result.best_state])
    return truth, max(fmean(rows[row]) for row in drawn[: len(rows)]), result.best_score - truth


def print_replays(folder: Path, runs: int) -> None:
    lines, figures = [], []
    for path in sorted(folder.glob("*.json")):
        for run in json.loads(path.read_text())["runs"]:
            rows = [row for row in run["scores"] if row]
            plays = [replay(rows, FIRST_SEED + seed) for seed in range(runs)]
            ours, everything, excess = map(fmean, zip(*plays, strict=True))
            figures.append([ours, everything - ours, max(map(fmean, rows)) - ours, excess])
            lines.append([run["name"], *(f"{figure:.4f}" for figure in figures[-1])])
    lines.append(["Mean", *(f"{fmean(column):.4f}" for column in zip(*figures, strict=True))])
    header = ["A third of the money", "Ours", "Below scoring all", "Below the best row", "Excess"]
    print(markdown(header, lines), end="\n\n", flush=True)


def print_speed() -> None:
    rng = random.Random(0)
    ease = [rng.gauss(0, 1) for _ in range(10_000)]
    with cProfile.Profile() as profile:
        result: Any = tq.search(
            lambda parent, context: tq.Outcome((parent or 0) + rng.gauss(-0.05, 0.1), None, 50),
            score=lambda quality, example: tq.Outcome(quality, rng.gauss(quality + example, 1), 1),
            examples=ease,
            budget=1000,
            seed=0,
        )
    in_core = (entry for entry in profile.getstats() if "treequest._core" in str(entry.code))
    seconds, count = sum(entry.inlinetime for entry in in_core), result.tree.measurements
    print(f"{count:,} measurements of 1,000 answers on 10,000 examples:", end=" ")
    print(f"{1e6 * seconds / count:.1f} µs each in the core, with the profiler's own overhead")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", default=["race", "replays", "speed"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--gepa", type=Path, help="what prompt_world.py wrote")
    parser.add_argument("--records", type=Path, help="a folder of recorded scores, to replay")
    arguments = parser.parse_args()
    if "race" in arguments.only:
        print_race(json.loads(arguments.gepa.read_text()) if arguments.gepa else {}, arguments.runs)
    if "replays" in arguments.only and arguments.records:
        print_replays(arguments.records, 10 * arguments.runs)
    if "speed" in arguments.only:
        print_speed()


if __name__ == "__main__":
    main()

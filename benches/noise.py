"""Noisy scores: how good the winner really is, and how honest its reported score.

    python benches/noise.py [--runs 200] [--ratings gpt4_judge_ratings.json] [--only kinds ...]

Every figure comes from `tq.search`. Money is counted in whole calls: an answer with its first score
costs 1. Qualities are in standard deviations of the drafts, whose mean is 0.
"""

import argparse
import json
import math
import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

import treequest as tq
from treequest.tables import markdown

FIRST_SEED = 2_000_000
TABLES = ["kinds", "settings", "quiet", "speed"]
FINALISTS, HALVING_SHARE = 8, 0.1


class Answer(NamedTuple):
    quality: float
    ceiling: float


Refine = Callable[[Answer, random.Random], float]

REFINEMENTS: dict[str, Refine] = {
    "is a fresh draft": lambda parent, rng: rng.gauss(0, 1),
    "only harms": lambda parent, rng: parent.quality + rng.gauss(-0.4, 0.25),
    "helps weak answers": lambda parent, rng: 0.7 * parent.quality + rng.gauss(0.35, 0.45),
    "sometimes helps": lambda parent, rng: parent.quality + rng.gauss(-0.25, 0.4),
    "climbs to a ceiling": lambda parent, rng: min(
        parent.ceiling,
        parent.quality + 0.2 * (parent.ceiling - parent.quality) + rng.gauss(0, 0.35),
    ),
    "climbs, or wrecks": lambda parent, rng: (
        parent.quality - rng.uniform(1, 4)
        if rng.random() < 0.2
        else parent.quality + 0.1 * (3.5 - parent.quality) + rng.gauss(0, 0.25)
    ),
}


@dataclass(frozen=True)
class Simulated:
    """One problem, scored with normal noise."""

    refine: Refine
    noise: float
    rng: random.Random
    direction = "maximize"

    def answer(self, parent: Answer | None) -> Answer:
        if parent is not None:
            return Answer(self.refine(parent, self.rng), parent.ceiling)
        quality = self.rng.gauss(0, 1)
        return Answer(quality, quality + self.rng.uniform(0, 3))

    def score(self, answer: Answer) -> float | None:
        return answer.quality + self.rng.gauss(0, self.noise)

    def truth(self, answer: Answer) -> float:
        return answer.quality


class Rated(Simulated):
    """Whole ratings from 1 to 10. The truth is an answer's mean rating."""

    def score(self, answer: Answer) -> float:
        return min(10, max(1, round(5 + answer.quality + self.rng.gauss(0, self.noise))))

    def truth(self, answer: Answer) -> float:
        if not self.noise:
            return self.score(answer)
        gaps = ((4.5 + answer.quality - rating) / self.noise for rating in range(1, 10))
        return 1 + sum(0.5 * math.erfc(-gap / math.sqrt(2)) for gap in gaps)


class Timed(Simulated):
    """Milliseconds, with drafts 10% apart. One run in ten is held up, by a Pareto-sized delay."""

    direction = "minimize"

    def score(self, answer: Answer) -> float:
        delay = 0.3 * self.rng.paretovariate(1.5) if self.rng.random() < 0.1 else 0
        return self.truth(answer) * (math.exp(self.rng.gauss(0, 0.1 * self.noise)) + delay)

    def truth(self, answer: Answer) -> float:
        return 100 * math.exp(-0.1 * answer.quality)


class Replayed:
    """A problem's recorded passages, in a random order.

    One rating of each passage is kept aside as the truth. Once the other four are used up they come
    again, since a measurement with no score would count against the passage.
    """

    direction, noise = "maximize", 0.7

    def __init__(self, passages: list[list[int]], rng: random.Random) -> None:
        self._ratings = [rng.sample(ratings, len(ratings)) for ratings in passages]
        self._truths = [ratings.pop() for ratings in self._ratings]
        self._unseen = rng.sample(range(len(passages)), len(passages))

    def answer(self, parent: int | None) -> int:
        return self._unseen.pop()

    def score(self, passage: int) -> float:
        ratings = self._ratings[passage]
        ratings.insert(0, ratings.pop())
        return ratings[0]

    def truth(self, passage: int) -> float:
        return self._truths[passage]


@dataclass(frozen=True)
class Setting:
    money: float = 100
    price: float = 0.2
    """Of a measurement."""


def search(world: Any, money: float, seed: int, price: float | None = None) -> Any:
    def generate(parent: Any) -> tq.Outcome[Any]:
        answer = world.answer(parent)
        return tq.Outcome(answer, world.score(answer), 1.0)

    def rescore(answer: Any) -> tq.Outcome[Any]:
        return tq.Outcome(answer, world.score(answer), price)

    return tq.search(
        generate,
        rescore=rescore if price else None,
        max_cost=money,
        direction=world.direction,
        seed=seed,
        progress=False,
    )


def sequential_halving(world: Any, setting: Setting, seed: int) -> Any:
    """The baseline's winner: a plain search, and then three rounds among its best eight."""
    result = search(world, (1 - HALVING_SHARE) * setting.money, seed)
    best = tq.top_k(result.search_tree, None, min(FINALISTS, result.calls))
    finalists = [(answer, [score]) for answer, score in best]
    left = round((setting.money - result.cost) / setting.price)
    for rounds_left in (3, 2, 1):
        for turn in range(left // rounds_left):
            answer, scores = finalists[turn % len(finalists)]
            if (score := world.score(answer)) is not None:
                scores.append(score)
        left -= left // rounds_left
        finalists.sort(key=lambda it: fmean(it[1]), reverse=world.direction == "maximize")
        finalists = finalists[: max(1, len(finalists) // 2)]
    return finalists[0][0]


def play(
    make_world: Callable[[random.Random], Any], setting: Setting, seed: int
) -> dict[str, float]:
    plain, doubled, halved, ours = (make_world(random.Random(seed)) for _ in range(4))
    today, result = (
        search(plain, setting.money, seed),
        search(ours, setting.money, seed, setting.price),
    )
    truth = ours.truth(result.best_state)
    noise = -0.1 * ours.noise * truth if isinstance(ours, Timed) else ours.noise or math.nan
    # A single rating kept aside is a noisy truth, so the interval must allow for its error too.
    doubt = ours.noise if isinstance(ours, Replayed) else 0
    error = math.hypot(result.best_error or 0, doubt)
    measuring = sum(it.cost for it in result.records if it.kind == "measure")
    return {
        "Plain": plain.truth(today.best_state),
        "Plain, twice the money": doubled.truth(
            search(doubled, 2 * setting.money, seed).best_state
        ),
        "Halving": halved.truth(sequential_halving(halved, setting, seed)),
        "`rescore`": truth,
        "Luck, plain": (today.best_score - plain.truth(today.best_state)) / noise,
        "Luck, `rescore`": (result.best_score - truth) / noise,
        "Covered": abs(result.best_score - truth) <= 2 * error,
        "Measuring": measuring / result.cost,
    }


def print_table(title: str, rows: Iterable[tuple[str, Any, Setting]], runs: int) -> None:
    lines = []
    for name, make_world, setting in rows:
        plays = [play(make_world, setting, FIRST_SEED + run) for run in range(runs)]
        means = {column: fmean(it[column] for it in plays) for column in plays[0]}
        cells = {column: f"{mean:.2f}".replace("nan", "") for column, mean in means.items()}
        cells["`rescore`"] += f" ± {stdev(it['`rescore`'] for it in plays) / math.sqrt(runs):.2f}"
        cells.update(Covered=f"{means['Covered']:.0%}", Measuring=f"{means['Measuring']:.1%}")
        lines.append([name, *cells.values()])
    print(markdown([title, *cells], lines), end="\n\n", flush=True)


def worlds(
    kind: type[Simulated], noise: float, *refinements: Refine
) -> Callable[[random.Random], Any]:
    """By default, each run draws one of the kinds of refinement."""
    return lambda rng: kind(rng.choice(refinements or list(REFINEMENTS.values())), noise, rng)


def replays(path: Path) -> Callable[[random.Random], Replayed]:
    """The record has two sets of ten passages per problem, which are pooled."""
    problems: dict[int, list[list[int]]] = {}
    for recorded in json.loads(path.read_text())["sets"]:
        for problem in recorded["problems"]:
            problems.setdefault(problem["id"], []).extend(problem["scores"])
    whole = [it for it in problems.values() if all(len(ratings) == 5 for ratings in it)]
    return lambda rng: Replayed(rng.choice(whole), rng)


def print_speed() -> None:
    lines = []
    for money in (1_000, 10_000, 100_000, 1_000_000):
        microseconds = []
        for price in (None, 0.2):
            world = Simulated(REFINEMENTS["helps weak answers"], 1.0, random.Random(0))
            start = time.process_time()
            calls = search(world, money, 0, price).calls
            microseconds.append(1e6 * (time.process_time() - start) / calls)
        plain, ours = microseconds
        lines.append([f"{money:,}", f"{plain:.0f} µs", f"{ours:.0f} µs", f"{ours / plain:.1f}"])
    print(markdown(["Money", "Plain, per call", "`rescore`, per call", "Ratio"], lines), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=TABLES, default=TABLES)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--ratings", type=Path, help="recorded GPT-4 ratings, to replay")
    arguments, usual = parser.parse_args(), Setting()
    tables = {
        "kinds": [
            (f"{name}, noise {noise}", worlds(Simulated, noise, refine), usual)
            for name, refine in REFINEMENTS.items()
            for noise in (0.7, 1.0)
        ],
        "settings": [
            ("Money 30", worlds(Simulated, 1.0), replace(usual, money=30)),
            ("Money 300", worlds(Simulated, 1.0), replace(usual, money=300)),
            ("Measuring costs 1", worlds(Simulated, 1.0), replace(usual, price=1)),
            ("Measuring costs 1, money 30", worlds(Simulated, 1.0), Setting(30, 1)),
            ("Whole ratings", worlds(Rated, 0.7), usual),
            ("Heavy-tailed timings, in ms", worlds(Timed, 0.7), usual),
        ],
        "quiet": [
            ("No noise", worlds(Simulated, 0), usual),
            ("No noise, whole ratings", worlds(Rated, 0), usual),
            ("No noise, whole ratings, money 30", worlds(Rated, 0), replace(usual, money=30)),
            ("No noise, measuring costs 1", worlds(Simulated, 0), replace(usual, price=1)),
        ],
    }
    for title in arguments.only:
        if title == "speed":
            print_speed()
        else:
            print_table(title.capitalize(), tables[title], arguments.runs)
    if arguments.ratings:
        replay = replays(arguments.ratings)
        rows = [(f"Money {money}", replay, Setting(money)) for money in (5, 10)]
        print_table("GPT-4's ratings", rows, 10 * arguments.runs)


if __name__ == "__main__":
    main()

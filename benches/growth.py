"""How the cost of a search grows with its length, in loops that could make it quadratic.

Each row gives the time per step at two lengths, and what ten times the steps cost. Linear is 10x.
"""

import argparse
import gc
import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import treequest as tq
from oracle import duration, print_row, ratio

Score = Callable[[random.Random], float]

# What follows each default `step`, given the old state and the new one.
AFTER_A_STEP: dict[str, Callable[[Any, Any], object]] = {
    "nothing": lambda old, new: None,
    "read the old state's `trial_store`": lambda old, new: len(old.trial_store.finished_trials),
    "first of `finished_trials`": lambda old, new: next(iter(new.trial_store.finished_trials)),
    "last of `finished_trials`": lambda old, new: next(
        reversed(new.trial_store.finished_trials.values())
    ),
    "read `root.children`": lambda old, new: (len(kids := new.tree.root.children), kids[-1]),
    "assign `node.state`": lambda old, new: setattr(new.tree.get_node(0), "state", "edited"),
}
SCORES: dict[str, Score] = {
    "uniform": lambda rng: rng.random(),
    "constant": lambda rng: 0.5,
    "mostly zero, else one": lambda rng: float(rng.random() < 0.03),
    "mostly zero, else uniform": lambda rng: rng.random() * (rng.random() < 0.1),
}


def seconds(algo: Any, score: Score, after: Callable[[Any, Any], object], steps: int) -> float:
    rng, state = random.Random(0), algo.init_tree()
    generators = dict.fromkeys("ab", lambda parent: ("answer", score(rng)))
    gc.collect()
    start = time.process_time()
    for _ in range(steps):
        old, state = state, algo.step(state, generators)
        after(old, state)
    return time.process_time() - start


def report(name: str, run: Callable[[int], float], steps: int) -> None:
    short, long = min(run(steps) for _ in range(3)), run(10 * steps)
    print_row(name, duration(short / steps), duration(long / steps / 10), ratio(long, short))


def main(steps: int) -> None:
    print_row("Loop", f"{steps:,} steps", f"{10 * steps:,} steps", "Growth", header=True)
    for name, after in AFTER_A_STEP.items():
        run = partial(seconds, tq.MultiArmedBanditUCBAlgo(), SCORES["uniform"], after)
        report(f"`step`, then {name}", run, steps)
    for strategy in ("multiarm_bandit_thompson", "stack"):
        for name, score in SCORES.items():
            algo = tq.ABMCTSM(model_selection_strategy=strategy, seed=0)
            run = partial(seconds, algo, score, AFTER_A_STEP["nothing"])
            report(f"`ABMCTSM`, {strategy.rpartition('_')[2]}, {name}", run, steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    main(parser.parse_args().steps)

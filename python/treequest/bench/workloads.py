"""Search loops that run unchanged on treequest 0.3.3 and on treequest-rs.

As a program, this times one case, given as JSON, and prints its figures as JSON.
"""

import json
import math
import mmap
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import treequest as tq
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo

Generator = Callable[[float | None], tuple[float, float]]

# By the names in `catalogue`, which treequest 0.3.3 does not have.
SHARED_ALGORITHMS: dict[str, Callable[[], Any]] = {
    "ab-mcts-a": lambda: tq.ABMCTSA(),
    "ab-mcts-a-beta": lambda: tq.ABMCTSA(dist_type="beta"),
    "mcts": lambda: tq.StandardMCTS(),
    "tot-bfs": lambda: tq.TreeOfThoughtsBFSAlgo(),
    "best-first": lambda: BestFirstSearchAlgo(),
    "bandit": lambda: MultiArmedBanditUCBAlgo(),
    "ab-mcts-m": lambda: tq.ABMCTSM(),
}


def make_generator(scores: str, seed: int) -> Generator:
    """A state is a shared constant, or for improving scores the score itself."""
    draw = random.Random(seed).random

    def uniform(parent: float | None) -> tuple[float, float]:
        return 0.0, draw()

    def improving(parent: float | None) -> tuple[float, float]:
        score = 0.5 * draw() if parent is None else parent + (1 - parent) * 0.2 * draw()
        return score, score

    def binary(parent: float | None) -> tuple[float, float]:
        return 0.0, 1.0 if draw() < 0.3 else 0.0

    return {"uniform": uniform, "improving": improving, "0/1": binary}[scores]


def ask_and_tell(algo: Any, generate: Generator, actions: list[str], nodes: int) -> Any:
    state = algo.init_tree()
    for _ in range(nodes):
        state, trial = algo.ask(state, actions)
        state = algo.tell(state, trial.trial_id, generate(trial.parent_state))
    return state


def step(algo: Any, generate: Generator, actions: list[str], nodes: int) -> Any:
    state, generators = algo.init_tree(), dict.fromkeys(actions, generate)
    for _ in range(nodes):
        state = algo.step(state, generators)
    return state


def step_and_top_k(algo: Any, generate: Generator, actions: list[str], nodes: int) -> Any:
    state, generators = algo.init_tree(), dict.fromkeys(actions, generate)
    for _ in range(nodes):
        state = algo.step(state, generators)
        tq.top_k(state, algo, k=1)
    return state


class Idle:
    """An algorithm that does nothing, to show what the Python loop itself costs."""

    trial_id = parent_state = None

    def init_tree(self) -> None:
        return None

    def ask(self, state: None, actions: list[str]) -> tuple[None, "Idle"]:
        return state, self

    def tell(self, state: None, trial_id: None, result: object) -> None:
        return state


LOOPS = {"ask and tell": ask_and_tell, "step": step, "step and top_k": step_and_top_k}


def make_algorithm(name: str) -> Any:
    if name == "bare loop":
        return Idle()
    if name in SHARED_ALGORITHMS:
        return SHARED_ALGORITHMS[name]()
    from treequest.bench.catalogue import ALGORITHMS

    return ALGORITHMS[name]()


def resident_bytes() -> int:
    """Zero on systems other than Linux."""
    statm = Path("/proc/self/statm")
    return int(statm.read_text().split()[1]) * mmap.PAGESIZE if statm.exists() else 0


def shape(state: Any) -> dict[str, int]:
    if not hasattr(getattr(state, "tree", None), "to_numpy"):
        return {}
    columns = state.tree.to_numpy()
    return {
        "depth": int(columns["depth"].max()),
        "width": int(np.bincount(columns["parent"] + 1).max()),
    }


def measure(
    algorithm: str, loop: str, scores: str, nodes: int, actions: int = 3, seconds: float = 0.4
) -> dict[str, Any]:
    """Time per node over as many searches as fit in `seconds`, and memory per node in the first."""
    algo, names = make_algorithm(algorithm), ["a", "b", "c"][:actions]
    spent, searches, grown, state = 0.0, 0, 0, None
    while spent < seconds:
        np.random.seed(searches)
        generate, state = make_generator(scores, searches), None
        before, start = resident_bytes(), time.perf_counter()
        try:
            state = LOOPS[loop](algo, generate, names, nodes)
        except RecursionError:
            return {"seconds": math.nan}
        spent += time.perf_counter() - start
        grown = grown if searches else resident_bytes() - before
        searches += 1
    return {"seconds": spent / searches / nodes, "bytes": grown / nodes, **shape(state)}


if __name__ == "__main__":
    for case in sys.argv[1:]:
        print(json.dumps(measure(**json.loads(case))), flush=True)

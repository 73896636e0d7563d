"""Search loops that run unchanged on treequest 0.3.3 and on treequest-rs.

As a program, this times one case, given as JSON, and prints its figures as JSON.
"""

import gc
import json
import math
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

ALGORITHMS: dict[str, Callable[[], Any]] = {
    "AB-MCTS-A, Gaussian": lambda: tq.ABMCTSA(),
    "AB-MCTS-A, Beta": lambda: tq.ABMCTSA(dist_type="beta"),
    "StandardMCTS": lambda: tq.StandardMCTS(),
    "ToT-BFS": lambda: tq.TreeOfThoughtsBFSAlgo(),
    "Best-first": lambda: BestFirstSearchAlgo(),
    "Bandit": lambda: MultiArmedBanditUCBAlgo(),
    "AB-MCTS-M": lambda: tq.ABMCTSM(),
}


def make_generator(scores: str, seed: int) -> Generator:
    """A node's state is its score."""
    draw = random.Random(seed).random

    def uniform(parent: float | None) -> tuple[float, float]:
        score = draw()
        return score, score

    def improving(parent: float | None) -> tuple[float, float]:
        score = 0.5 * draw() if parent is None else parent + (1 - parent) * 0.2 * draw()
        return score, score

    def binary(parent: float | None) -> tuple[float, float]:
        score = 1.0 if draw() < 0.3 else 0.0
        return score, score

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


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def shape(state: Any) -> dict[str, int]:
    depths, width = {-1: 0}, 0
    for node in state.tree.get_nodes():
        width = max(width, len(node.children))
        depths.update((child.expand_idx, depths[node.expand_idx] + 1) for child in node.children)
    return {"depth": max(depths.values()), "width": width}


def measure_time(
    algorithm: str, loop: str, scores: str, nodes: int, actions: int = 3, seconds: float = 0.4
) -> dict[str, Any]:
    """The mean over as many searches, each with its own seed, as fit in `seconds`."""
    algo = Idle() if algorithm == "bare loop" else ALGORITHMS[algorithm]()
    names, spent, searches, state = ["a", "b", "c"][:actions], 0.0, 0, None
    while spent < seconds:
        np.random.seed(searches)
        generate, state = make_generator(scores, searches), None
        start = time.perf_counter()
        try:
            state = LOOPS[loop](algo, generate, names, nodes)
        except RecursionError:
            return {"seconds": math.nan}
        spent += time.perf_counter() - start
        searches += 1
    return {"seconds": spent / searches / nodes, **(shape(state) if state else {})}


def measure_memory(algorithm: str, nodes: int) -> dict[str, Any]:
    """Growth of the resident set, with one state object shared by every node."""
    algo, draw = ALGORITHMS[algorithm](), random.Random(0).random
    np.random.seed(0)
    ask_and_tell(algo, lambda parent: (0.0, draw()), ["a", "b", "c"], 10)
    gc.collect()
    before = resident_bytes()
    state = ask_and_tell(algo, lambda parent: (0.0, draw()), ["a", "b", "c"], nodes)
    return {"bytes": (resident_bytes() - before) / len(state.tree)}


if __name__ == "__main__":
    for line in sys.argv[1:]:
        case = json.loads(line)
        measure = measure_time if "loop" in case else measure_memory
        print(json.dumps(measure(**case)), flush=True)

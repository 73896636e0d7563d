"""Writes the pickles in `upstream/`. Run it with treequest 0.2.0, and again with 0.3.3."""

import json
import pickle
import random
from importlib.metadata import version
from pathlib import Path

import numpy as np

import treequest as tq
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo

SEARCHES = {
    "ABMCTSA": (tq.ABMCTSA(), 14),
    "ABMCTSA-stack": (tq.ABMCTSA("beta", model_selection_strategy="stack"), 14),
    "ABMCTSM": (tq.ABMCTSM(), 4),
    "StandardMCTS": (tq.StandardMCTS(), 13),
    "TreeOfThoughtsBFSAlgo": (tq.TreeOfThoughtsBFSAlgo(), 8),
    "BestFirstSearchAlgo": (BestFirstSearchAlgo(), 13),
    "MultiArmedBanditUCBAlgo": (MultiArmedBanditUCBAlgo(), 7),
}


def generator(action, rng):
    """A state is text that names its action and its parent."""
    return lambda parent: (f"{action}<{parent}", round(rng.random(), 6))


def main():
    folder = Path(__file__).parent / "upstream" / version("treequest")
    folder.mkdir(parents=True, exist_ok=True)
    expected = {}
    for name, (algo, steps) in SEARCHES.items():
        np.random.seed(0)
        rng, state = random.Random(0), algo.init_tree()
        generators = {action: generator(action, rng) for action in "ab"}
        for _ in range(steps):
            state = algo.step(state, generators)
        running = [algo.ask(state, ["a", "b"])[1].trial_id] if hasattr(algo, "ask") else []
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(state))
        expected[name] = {"pairs": algo.get_state_score_pairs(state), "running": running}
        if not name.startswith("AB"):
            for trial_id in running:
                algo.tell(state, trial_id, ("late", 0.5))
            for _ in range(12):
                state = algo.step(state, generators)
            expected[name]["continued"] = algo.get_state_score_pairs(state)[steps + len(running) :]
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()

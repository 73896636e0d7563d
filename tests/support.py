"""Helpers that several test files share."""

import os
import random
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import treequest as tq
from treequest.algos.tree import Tree
from treequest.run.many import open_dataset
from treequest.trial import TrialStore

ROOT = Path(__file__).parent.parent
ACTIONS = ["a", "b", "c"]

QUEUED = {
    "mcts": tq.StandardMCTS,
    "tot": tq.TreeOfThoughtsBFSAlgo,
    "best-first": tq.BestFirstSearchAlgo,
}
RANDOM = {
    "frugal": tq.FrugalSearch,
    "a-gaussian": lambda **options: tq.ABMCTSA(**options),
    "a-beta-stack": lambda **options: tq.ABMCTSA(
        "beta", model_selection_strategy="stack", **options
    ),
    "m": lambda **options: tq.ABMCTSM(**options),
    "m-stack": lambda **options: tq.ABMCTSM(model_selection_strategy="stack", **options),
}
ALGORITHMS = {**QUEUED, "bandit": tq.MultiArmedBanditUCBAlgo, **RANDOM}


def each(algorithms):
    return pytest.mark.parametrize("make", algorithms.values(), ids=algorithms)


def grow(algo, nodes, state=None, actions=ACTIONS, seed=0):
    """Adds nodes with uniform scores, by ask and tell."""
    rng = random.Random(seed)
    state = algo.init_tree() if state is None else state
    for _ in range(nodes):
        state, trial = algo.ask(state, actions)
        state = algo.tell(state, trial.trial_id, (f"answer {len(state.tree) - 1}", rng.random()))
    return state


def outline(state):
    """A tree's contents, for comparing."""
    nodes = state.tree.get_nodes()[1:]
    return [(node.parent.expand_idx, node.action, node.state, node.score) for node in nodes]


def simulate_dataset(problems, options, workers):
    """`search_many` on the simulated clock of `workers`."""
    session = open_dataset("search_many", problems, options)
    session.run(workers)
    return session.result


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not distributed with the project")
    return path


def run_python(*arguments, **options):
    """Runs a fresh interpreter, and returns what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def need_program(*names):
    """The path of the first that is installed. With none, the test skips, or in CI fails."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def need_sandbox():
    if sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    need_program("bwrap")


def run_examples(page, folder, env=None):
    """Runs a page's Python blocks, in order, as one program in `folder`."""
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    program = folder / "example.py"
    program.write_text("\n".join(blocks), "utf-8")
    return run_python(program, cwd=folder, env=env)


@dataclass
class GreedyState:
    tree: Tree = field(default_factory=Tree.with_root_node)
    trial_store: TrialStore = field(default_factory=TrialStore)


class Greedy(tq.Algorithm[str, GreedyState]):
    """A user's own algorithm, written as for treequest 0.3.3."""

    def init_tree(self):
        return GreedyState()

    def step(self, state, generate_fn, inplace=False):
        state, trial = self.ask(state, list(generate_fn))
        return self.tell(state, trial.trial_id, generate_fn[trial.action](trial.parent_state))

    def ask_batch(self, state, batch_size, actions):
        node = max(state.tree.get_nodes(), key=lambda node: node.score)
        action = actions[len(state.tree) % len(actions)]
        return state, [state.trial_store.create_trial(node, action) for _ in range(batch_size)]

    def tell(self, state, trial_id, result):
        if trial := state.trial_store.get_finished_trial(trial_id, result[1]):
            state.tree.add_node(result, state.tree.get_node(trial.node_to_expand), trial_id)
        return state

    def get_state_score_pairs(self, state):
        return state.tree.get_state_score_pairs()

"""Ten million steps over many short searches. It fails if resident memory keeps growing."""

import itertools
import pickle
import random
import sys

import treequest as tq
from treequest.bench import ALGORITHMS
from treequest.bench.workloads import resident_bytes

STEPS, STEPS_A_SEARCH, READINGS = 10_000_000, 100, 10
ALLOWED_GROWTH = 2_000_000


def generate(parent: object) -> tuple[list[float], float]:
    return [random.random()], random.random()


def short_search(name: str) -> None:
    algo, generators = ALGORITHMS[name](), dict.fromkeys("abc", generate)
    state = algo.init_tree()
    for step in range(STEPS_A_SEARCH):
        state = algo.step(state, generators, inplace=step % 2 == 0)
    # A cycle through the tree, which only the collector can free.
    tq.top_k(state, algo, 1)[0][0].append(state.tree.best().path())
    pickle.loads(pickle.dumps(state)).trial_store.finished_trials.copy()


names, readings = itertools.cycle(ALGORITHMS), []
for _ in range(READINGS):
    for name in itertools.islice(names, STEPS // STEPS_A_SEARCH // READINGS):
        short_search(name)
    readings.append(resident_bytes())
print("Resident MB after each million steps:", *(f"{it / 1e6:.1f}" for it in readings))
sys.exit(readings[-1] - readings[1] > ALLOWED_GROWTH)

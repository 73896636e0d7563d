"""Writes a pickle and a checkpoint of every algorithm into the new folder given."""

import json
import pickle
import sys
from pathlib import Path

import treequest as tq
from treequest.bench import ALGORITHMS


def summary(state):
    """Everything that a stored search must keep."""
    store = state.trial_store
    trials = [*store.finished_trials.values(), *store.running_trials.values()]
    nodes = state.tree.get_nodes()
    return repr(
        (
            type(state).__name__,
            [(it.state, it.score, it.depth, it.action, it.trial_id) for it in nodes],
            [tuple(vars(trial).values()) for trial in trials],
            store.discarded_results,
            {
                action: [it.expand_idx for it in queued]
                for action, queued in store.next_nodes.items()
            },
        )
    )


def main(folder):
    folder.mkdir()
    summaries = {}
    for name, make in ALGORITHMS.items():
        algo, path = make(), folder / f"{name}.db"
        generators = {"a": lambda _: tq.Outcome("text", 0.25, 2), "b": lambda _: ({"n": 1}, 0.75)}
        options = {"algorithm": algo, "root_state": "task", "seed": 0}
        state = tq.search(generators, budget=5, **options).search_tree
        _, trials = algo.ask_batch(state, 2, generators)
        algo.fail(state, trials[0].trial_id, "timed out")
        algo.tell(state, trials[0].trial_id, ("late", 0.5))
        state.tree.add_node(("added", 1.0), state.tree.get_node(0), "label")
        tq.save(state, path)
        path.with_suffix(".pkl").write_bytes(pickle.dumps((algo, state, state.tree.best())))
        summaries[name] = summary(state)
    (folder / "summaries.json").write_text(json.dumps(summaries, indent=0) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

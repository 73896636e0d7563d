"""Writes a pickle and a checkpoint of every algorithm into the new folder given."""

import itertools
import json
import pickle
import random
import sys
from dataclasses import astuple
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


def everything(path):
    """All that a checkpoint of several searches must keep."""
    kept = {}
    for task in ["noisy", {"problem": 1}, "beam"]:
        state, records = tq.load(path, task), tq.store.load_records(path, task)
        nodes = [(it.state, it.score, it.measurements) for it in state.tree.get_nodes()]
        # The fields that format 2 had.
        kept[str(task)] = repr((state.tree.direction, nodes, [astuple(it)[:17] for it in records]))
    return kept


def beam(path, propose):
    evaluate = lambda level: [state.count("b") for state in level]  # noqa: E731
    options = {"steps": 2, "breadth": 2, "checkpoint": path, "task": "beam"}
    return tq.thoughts.beam_search("", propose, evaluate, **options)


def write_several(path):
    rng = random.Random(0)

    def generate(parent):
        if rng.random() < 0.2:
            raise OSError("down")
        score = None if rng.random() < 0.2 else rng.gauss(100, 9)
        return tq.Outcome({"n": 1}, score, 0.5, metrics={"hidden": 1}, notes={"prompt": "é"})

    options = {"checkpoint": path, "direction": "minimize", "start": [("mine", 99)]}
    tq.search(generate, budget=30, task="noisy", rescore=lambda _: rng.gauss(100, 9), **options)
    tq.search(generate, budget=9, task={"problem": 1}, **options)
    beam(path, lambda state: [state + "a", state + "b"])


LONG = "".join(f"line {n}\n" for n in range(1500))


def staged(path, task, score, **options):
    numbers = itertools.count()

    def propose(parent):
        return tq.Outcome((next(numbers), LONG), None, 0.5, notes={"prompt": LONG})

    return tq.search(propose, score=score, budget=6, checkpoint=path, task=task, **options)


def by_example(answer, example):
    return tq.Outcome("why", answer[0] * example, 0.125)


EXAMPLES = {"examples": [1, 2, 3], "holdout": [10], "max_cost": 50}


def write_staged(path):
    """Retired scores, an answer that waits, long texts, examples and allowances."""
    staged(path, "changed", lambda answer: answer[0])
    staged(path, "changed", lambda answer: -answer[0])
    staged(path, "waiting", lambda answer: 1 / (5 - answer[0]))
    staged(path, "examples", by_example, **EXAMPLES)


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
    write_several(folder / "several.db")
    write_staged(folder / "staged.db")
    summaries["several"] = everything(folder / "several.db")
    (folder / "summaries.json").write_text(json.dumps(summaries, indent=0) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

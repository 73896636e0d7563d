"""Times every public operation on one tree. It runs on treequest 0.3.3 and on this package."""

import copy
import gc
import json
import math
import pickle
import random
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import treequest as tq
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo

SHAPES = {
    "wide": MultiArmedBanditUCBAlgo,
    "deep": partial(BestFirstSearchAlgo, num_samples=1),
    "bushy": partial(tq.StandardMCTS, samples_per_action=4),
}
FORMATS = ["html", "json", "yaml", "mermaid", "md", "svg", "pdf", "png", "jpg"]
ACTIONS = ["a"]
OURS = hasattr(tq, "search")
# A million distinct states of 10 kB do not fit in memory twice, so they are not written out.
MOST_STATE_BYTES = 10**9
Operations = Iterator[tuple[str, Callable[[], object]]]


class TooSlow(BaseException):
    """Not an `Exception`, which 0.3.3's renderer would catch and ignore."""


def time_out(*_: object) -> None:
    raise TooSlow


def timed(operation: Callable[[], object], limit: float, repeat: bool = True) -> float:
    """Mean seconds, or NaN if it fails or outlasts the limit."""
    signal.signal(signal.SIGALRM, time_out)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        for repeats in (1, 1, 10, 100) if repeat else (1,):
            start = time.perf_counter()
            for _ in range(repeats):
                operation()
            if (spent := time.perf_counter() - start) > (0.3 if repeats == 1 else 0.005):
                break
        return spent / repeats
    except (Exception, TooSlow):
        if OURS:
            raise
        return math.nan
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def walk(state: Any) -> None:
    waiting = [state.tree.root]
    while waiting:
        waiting.extend(waiting.pop().children)


def reading(algo: Any, state: Any) -> Operations:
    last = state.tree.get_node(len(state.tree) - 2).trial_id
    yield "`top_k`, k = 10", lambda: tq.top_k(state, algo, 10)
    yield "`get_state_score_pairs`", lambda: algo.get_state_score_pairs(state)
    yield "`get_nodes`, again", lambda: state.tree.get_nodes()
    yield "walk `children`, again", lambda: walk(state)
    yield "look up a trial", lambda: state.trial_store.finished_trials[last]
    yield "list the trials, again", lambda: list(state.trial_store.finished_trials.values())


def writing(state: Any, folder: Path) -> Operations:
    yield "`deepcopy`", lambda: copy.deepcopy(state)
    yield "pickle and unpickle", lambda: pickle.loads(pickle.dumps(state))
    for name in FORMATS:
        yield f"`render`, {name}", partial(tq.render, state, folder / "tree", format=name)
    if OURS:
        yield "`save`", lambda: tq.save(state, folder / "run.db")
        yield "`load`", lambda: tq.load(folder / "run.db")
        for name in ("show", "render"):
            command = [sys.executable, "-m", "treequest", name, str(folder / "run.db")]
            yield (
                f"`treequest {name}`",
                partial(subprocess.run, command, check=True, capture_output=True),
            )


def searching(algo: Any, state: Any, generate: Any, limit: float) -> dict[str, float]:
    """The five calls, each averaged over further steps of the same search."""
    spent = dict.fromkeys(
        ["`ask`", "`tell`", "`ask_batch` of 8", "`step`", "`step`, in place"], 0.0
    )
    generators, rounds, clock = dict.fromkeys(ACTIONS, generate), 12, time.perf_counter

    def ask_and_tell() -> None:
        for _ in range(rounds):
            result, start = generate(None), clock()
            _, trial = algo.ask(state, ACTIONS)
            asked = clock()
            algo.tell(state, trial.trial_id, result)
            spent["`tell`"] += clock() - asked
            spent["`ask`"] += asked - start

    def steps(count: int, **options: bool) -> None:
        latest = state
        for _ in range(count):
            latest = algo.step(latest, generators, **options)

    ask_and_tell()
    spent["`step`, in place"] = timed(partial(steps, rounds, inplace=True), limit, False)
    spent["`ask_batch` of 8"] = timed(
        lambda: [algo.ask_batch(state, 8, ACTIONS) for _ in range(rounds)], limit, False
    )
    count = rounds if OURS or len(state.tree) < 1000 else 1
    spent["`step`"] = timed(partial(steps, count), limit, False) * rounds / count
    return {name: seconds / rounds for name, seconds in spent.items()}


def measure(shape: str, nodes: int, state_bytes: int, limit: float) -> dict[str, float]:
    algo, draw = SHAPES[shape](), random.Random(0).random
    fits = nodes * state_bytes <= MOST_STATE_BYTES
    filler = ("Some reasoning, then an answer.\n" * state_bytes)[:state_bytes]

    def generate(parent: object) -> tuple[str, float]:
        score = draw()
        return f"{score:.6f}{filler[8:]}" if fits else filler, score

    def build() -> None:
        for _ in range(nodes):
            algo.tell(state, algo.ask(state, ACTIONS)[1].trial_id, generate(None))

    state, times = algo.init_tree(), {}
    if math.isnan(timed(build, max(limit, 60), repeat=False)):
        return times
    if fits:
        with tempfile.TemporaryDirectory() as folder:
            times = {name: timed(it, limit) for name, it in writing(state, Path(folder))}
    # Ours makes node and trial objects on first use, so that is timed apart, on a fresh copy.
    for name, first_use in [
        ("`get_nodes`, first", lambda it: it.tree.get_nodes()),
        ("walk `children`, first", walk),
        ("list the trials, first", lambda it: list(it.trial_store.finished_trials.values())),
    ]:
        fresh = copy.deepcopy(state) if OURS else state
        gc.collect()
        times[name] = timed(partial(first_use, fresh), limit, repeat=False)
    del fresh
    for name, operation in reading(algo, state):
        timed(operation, limit, repeat=False)
        times[name] = timed(operation, limit)
    times |= searching(algo, state, generate, limit)
    if OURS:
        del state
        gc.collect()
        times |= whole_runs(algo, generate, shape, nodes, limit)
    return times


def whole_runs(algo: Any, generate: Any, shape: str, nodes: int, limit: float) -> dict[str, float]:
    from treequest.thoughts import beam_search

    steps, breadth = {"wide": (1, 1), "deep": (nodes, 1), "bushy": (nodes // 20, 5)}[shape]
    proposals = nodes // (steps * breadth)

    def beam() -> None:
        beam_search(
            "root",
            lambda parent: [generate(parent)[0] for _ in range(proposals)],
            lambda states: [random.random() for _ in states],
            steps=steps,
            breadth=breadth,
        )

    return {
        "`search`": timed(
            lambda: tq.search(generate, budget=nodes, algorithm=algo, progress=False), limit
        ),
        "`beam_search`": timed(beam, limit),
    }


def tiny_trees(trees: int) -> dict[str, float]:
    """As planners do: a new algorithm and tree for every decision."""
    generators = dict.fromkeys("ab", lambda parent: ("move", random.random()))

    def plan() -> None:
        for _ in range(trees):
            algo = tq.StandardMCTS()
            state = algo.init_tree()
            for _ in range(5):
                algo.step(state, generators, inplace=True)
            tq.top_k(state, algo, 1)

    return {"trees of five nodes": timed(plan, 60)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for argument in sys.argv[1:]:
        case = json.loads(argument)
        print(json.dumps((tiny_trees if "trees" in case else measure)(**case)), flush=True)

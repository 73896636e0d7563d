"""Depth, threads, the collector, damaged pickles, signals and child processes."""

import copy
import gc
import os
import pickle
import random
import sys
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import treequest as tq
from support import ACTIONS, ALGORITHMS, each, grow, outline, run_python
from treequest import _core

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and rlimits")


@pytest.mark.parametrize("name", ["a-gaussian", "mcts", "m"])
def test_a_chain_a_million_deep(name):
    algo, depth = ALGORITHMS[name](), 1_000_000
    state = algo.init_tree()
    for parent in range(-1, depth - 1):
        algo.add_result(state, ("link", 0.5), parent=parent, action="a")
    for clone in (pickle.loads(pickle.dumps(state)), copy.deepcopy(state)):
        last = clone.tree.get_node(depth - 1)
        assert last.depth == depth and len(repr(clone) + repr(clone.tree) + repr(last)) < 200
    assert len(algo.step(state, {"a": lambda parent: ("more", 0.5)}).tree) == depth + 2
    if name == "mcts":
        assert state.visit_counts[10] == depth - 10
        assert sum(len(node.children) for node in last.path()) == depth
    tree = weakref.ref(clone.tree)
    del clone, last
    gc.collect()
    assert tree() is None


@each(ALGORITHMS)
def test_eight_threads_share_a_state(make):
    algo, interval = make(), sys.getswitchinterval()
    state = algo.init_tree()

    def work(worker):
        for call in range(200):
            _, trial = algo.ask(state, ACTIONS)
            algo.step(state, {"a": lambda parent: ("on a fork", 0.5)})
            algo.tell(state, trial.trial_id, (trial.trial_id, random.random()))
            if call % 50 == worker:
                assert len(pickle.loads(pickle.dumps(state)).tree) <= len(state.tree)
            assert all(child.parent is state.tree.root for child in state.tree.root.children[-3:])

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    nodes = state.tree.get_nodes()[1:]
    assert len(nodes) + len(state.trial_store.discarded_results) == 1600
    assert all(node.state == node.trial_id for node in nodes)
    assert state.tree.root.children == [node for node in nodes if node.depth == 1]


class Answer:
    pass


def test_a_state_that_refers_to_its_tree_is_collected_only_when_unreachable():
    algo, answer = tq.ABMCTSA(), Answer()
    old = algo.step(algo.init_tree(), {"a": lambda parent, answer=answer: (answer, 0.5)})
    new = algo.step(old, {"a": lambda parent: ("x", 0.1)})
    answer.old, answer.node = old, old.tree.best()
    watch = weakref.ref(answer)
    del answer, old
    gc.collect()
    assert watch().node.state is watch() is new.tree.best().state
    restored = pickle.loads(pickle.dumps(watch().old))
    assert restored.tree.best().state.old is restored
    assert restored.tree.best().state.node is restored.tree.best()
    del new
    gc.collect()
    assert watch() is None


def test_listing_many_objects_leaves_the_collector_as_it_was():
    for switch in (gc.disable, gc.enable):
        switch()
        state = grow(tq.MultiArmedBanditUCBAlgo(), 1500)
        assert len(state.tree.get_nodes()) == len(state.trial_store.finished_trials.copy()) + 1
        assert gc.isenabled() == (switch is gc.enable)


def test_a_generator_may_use_the_state_that_is_stepping():
    algo = tq.StandardMCTS()
    state = grow(algo, 5)
    stepped = algo.step(
        state, dict.fromkeys(ACTIONS, lambda _: (len(grow(algo, 9, state).tree), 1))
    )
    assert outline(stepped) == [*outline(state)[:5], (-1, "c", 15, 1.0)]


def test_truncated_or_altered_pickles_raise():
    state = grow(tq.StandardMCTS(), 8)
    data, history = pickle.dumps(state), _core.dump_history(state.tree)[0]
    for end in range(len(data)):
        with pytest.raises((pickle.UnpicklingError, EOFError)):
            pickle.loads(data[:end])
    start = data.index(history)
    for place in range(start, start + len(history)):
        with pytest.raises(tq.CheckpointError, match="damaged"):
            pickle.loads(data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :])
    with pytest.raises(tq.CheckpointError, match="states do not match"):
        _core.restore_tree([history]).__setstate__((None, ["too few"], []))


def test_a_newer_history_format_says_to_upgrade():
    body = b"TQ\x09" + _core.dump_history(tq.ABMCTSA().init_tree().tree)[0][3:-4]
    with pytest.raises(tq.CheckpointError, match=r"format 9.*upgrade"):
        _core.restore_tree([body + zlib.crc32(body).to_bytes(4, "little")])


@posix_only
def test_ctrl_c_interrupts_a_huge_batch():
    program = """
import os, signal, threading, treequest as tq
algo = tq.ABMCTSM()
state = algo.init_tree()
for score in range(100):
    algo.add_result(state, ("x", score / 100))
# Kept by name: free-threaded Python could raise the interrupt in its finaliser, and lose it there.
timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
try:
    timer.start()
    algo.ask_batch(state, 10**7, ["a"])
except KeyboardInterrupt:
    state = algo.step(state, {"a": lambda parent: ("x", 1)})
    print(len(state.trial_store.running_trials), len(state.trial_store.finished_trials))
"""
    running, finished = map(int, run_python("-c", program).split())
    assert running == 0 and finished < 5 * 10**6


@posix_only
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_get_distinct_trial_ids(method, tmp_path):
    program = tmp_path / "children.py"
    program.write_text(f"""
import multiprocessing, treequest as tq

def entropy(queue):
    algo = tq.ABMCTSA(seed=0)
    queue.put([trial.trial_id[-9:] for trial in algo.ask_batch(algo.init_tree(), 50, ["a"])[1]])

if __name__ == "__main__":
    context = multiprocessing.get_context({method!r})
    queue = context.Queue()
    for _ in range(3):
        context.Process(target=entropy, args=(queue,)).start()
    entropy(queue)
    print(len({{tail for _ in range(4) for tail in queue.get()}}))
""")
    assert run_python(program).strip() == "200"

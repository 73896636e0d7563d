"""beam_search, with no model."""

import asyncio
import json
import os
import pickle
import random
import threading
from pathlib import Path

import numpy as np
import pytest

import treequest as tq
from support import outline, run_python, shared_data
from thoughts.panel import CASE, LENSES, Panel
from treequest.thoughts import WorkflowError, beam_search, deliberate


def digits(state):
    return [state + digit for digit in "123"]


def as_numbers(states):
    return [int(state) for state in states]


def replay(puzzle):
    """The beam after each level of a recorded run, beside the recorded survivors."""
    result, parents = None, [""]
    for depth, level in enumerate(puzzle["levels"], 1):
        groups = [
            [parent + line for line, _ in group]
            for parent, group in zip(parents, level["proposals"], strict=True)
        ]
        values = [value for group in level["proposals"] for _, value in group]
        recorded = iter(zip(parents, groups, strict=True))

        def propose(state, recorded=recorded):
            parent, group = next(recorded)
            assert state == parent
            return group

        result = beam_search(
            "", propose, lambda _, values=values: values, steps=depth, breadth=5, resume=result
        )
        candidates = [text for group in groups for text in group]
        parents = [candidates[index] for index in level["kept"]]
        yield result.beam, [(candidates[index], values[index]) for index in level["kept"]]


def test_the_recorded_game_of_24_run_is_reproduced():
    """The log of Yao et al. (2023), from princeton-nlp/tree-of-thought-llm."""
    puzzles = json.loads(shared_data("game24_gpt4_beam.json").read_text("utf-8"))
    solved = 0
    for puzzle in puzzles:
        for beam, recorded in replay(puzzle):
            assert beam == recorded
        right = [pair for pair, correct in zip(recorded, puzzle["correct"], strict=True) if correct]
        solved += any(pair in right for pair in beam)
    assert (solved, len(puzzles)) == (69, 100)


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("seed", range(10))
def test_it_agrees_with_a_stable_sort(seed, concurrency):
    def propose(state):
        return [(*state, n) for n in range(random.Random(f"{seed}{state}").randrange(1, 5))]

    def evaluate(states):
        return [random.Random(f"{state}{seed}").choice([-1e9, -0.0, 0, 2.5]) for state in states]

    beam, everything = [((), 0)], []
    for _ in range(5):
        states = [child for state, _ in beam for child in propose(state)]
        level = list(zip(states, evaluate(states), strict=True))
        everything += level
        beam = sorted(level, key=lambda pair: -pair[1])[:3]
    result = beam_search((), propose, evaluate, steps=5, breadth=3, concurrency=concurrency)
    assert result.beam == beam
    assert result.search_tree.tree.get_state_score_pairs() == everything
    assert all(node.parent.state == node.state[:-1] for node in result.tree.get_nodes()[1:])


def test_the_result_ranks_and_pickles():
    result = beam_search("", digits, as_numbers, steps=2, breadth=2)
    assert result.beam == [("33", 33), ("32", 32)] == tq.top_k(result, None, 2)
    assert tq.top_k(result.search_tree, tq.ABMCTSA(), 1) == [("33", 33)]
    assert pickle.loads(pickle.dumps(result)).beam == result.beam
    assert (result.pending, result.pending_values) == ([], None)
    assert repr(result) == "BeamResult(depth=2, candidates=9, best=('33', 33.0))"


def test_dead_ends_leave_the_last_level_that_had_states():
    result = beam_search("", lambda s: [] if s else digits(s), as_numbers, steps=9, breadth=2)
    assert (result.depth, result.beam) == (1, [("3", 3), ("2", 2)])
    assert beam_search(None, lambda _: [], as_numbers, steps=1, breadth=1).beam == []


def hopeful_at_first(states):
    return [10 - len(state) - state.count("b") for state in states]


def test_a_partial_state_is_never_the_best_answer(tmp_path):
    def letters(state):
        return [state + "a", state + "b"]

    path = tmp_path / "run.db"
    found = beam_search(
        "", letters, hopeful_at_first, steps=3, breadth=2, checkpoint=path, task="a"
    )
    expected = [("aaa", 7), ("aab", 6), ("aba", 6), ("abb", 5)]
    for source in (found, found.search_tree, tq.load(path), pickle.loads(pickle.dumps(found))):
        assert tq.top_k(source, None, 4) == expected
        assert tq.top_k(source, None, 4, ranking_fn=list) == expected
        assert source.tree.best().state == "aaa"
    assert (found.best_path, found.best_score, found.solved) == (["a", "aa", "aaa"], 7, True)
    assert found.tree.get_node(0).score == 9
    with pytest.raises(RuntimeError, match="a search that has 4"):
        tq.top_k(found, None, 5)


def test_a_solution_reached_early_outlasts_more_hopeful_partial_states():
    following = {"": ["solved", "a"], "solved": [], "a": ["b", "c"], "b": ["d"], "c": ["e"]}
    values = {"solved": 7, "a": 1, "b": 9, "c": 9, "d": 7, "e": 2}
    found = beam_search("", following.get, lambda it: map(values.get, it), steps=3, breadth=2)
    assert (found.beam, found.depth) == ([("solved", 7), ("d", 7)], 3)


def test_done_tells_a_solution_from_a_dead_end():
    following = {"": ["dead end", "a", "solution 1"], "dead end": [], "a": ["solution 2", "b"]}
    values = {"dead end": 9, "a": 5, "solution 1": 1, "solution 2": 3, "b": 8}

    def search(done):
        evaluate = lambda level: map(values.get, level)  # noqa: E731
        return beam_search("", following.__getitem__, evaluate, steps=2, breadth=2, done=done)

    assert search(None).best_state == "dead end"
    found = search(lambda state: state.startswith("solution"))
    assert (found.beam, found.stop_reason) == ([("solution 2", 3), ("solution 1", 1)], "finished")
    following["solution 1"] = []
    none = search(lambda state: False)
    assert (none.best_state, none.solved, none.stop_reason) == ("b", False, "exhausted")


def test_a_propose_that_changes_its_list_leaves_the_tree_as_it_was():
    def propose(state):
        state.append(1)
        return [[*state], [*state, 2]]

    found = beam_search([], propose, lambda it: map(sum, it), steps=2, breadth=1)
    assert (found.best_path, found.tree.root.state) == ([[1, 2], [1, 2, 1, 2]], [])


def test_an_async_done_is_refused():
    async def done(state):
        return False

    with pytest.raises(WorkflowError, match="done must be a plain function"):
        beam_search("", digits, as_numbers, steps=1, breadth=1, done=done)


def test_resuming_with_another_breadth_is_refused_before_any_call():
    earlier = beam_search("", digits, as_numbers, steps=2, breadth=2)
    for breadth in (1, 3):
        with pytest.raises(tq.CheckpointError, match="went another way"):
            beam_search("", pytest.fail, pytest.fail, steps=3, breadth=breadth, resume=earlier)


def test_results_pickled_by_the_first_release_open_and_resume():
    stored = Path(__file__).with_name("version-0.4.0.pkl").read_bytes()
    finished, partial, deliberation = pickle.loads(stored)
    assert finished.beam == [("33", 33), ("32", 32)] == tq.top_k(finished, None, 2)
    assert partial.pending == ["31", "32", "33", "21", "22", "23"]
    resumed = beam_search("", pytest.fail, as_numbers, steps=2, breadth=2, resume=partial)
    assert outline(resumed) == outline(finished)
    assert (
        beam_search("", digits, as_numbers, steps=3, breadth=2, resume=finished).best_score == 333
    )
    assert "summary-of-heat" in str(deliberation)
    assert len(deliberate(CASE, LENSES, Panel(), keep=2, resume=deliberation).records) == 1


def test_arrays_generators_and_huge_breadths_work():
    def propose(state):
        yield from (state + 1, state * 3)

    def evaluate(states):
        values = np.sum(states, axis=1, dtype=np.float32)
        states.clear()
        return values

    result = beam_search(np.ones(2), propose, evaluate, steps=2, breadth=10**30)
    assert [value for _, value in result.beam] == [18, 12, 8, 6]


def test_proposals_run_together_and_keep_their_order():
    together = threading.Barrier(3, timeout=30)

    def propose(state):
        if state:
            together.wait()
        return digits(state)

    result = beam_search("", propose, as_numbers, steps=3, breadth=3, concurrency=3)
    assert outline(result) == outline(beam_search("", digits, as_numbers, steps=3, breadth=3))


def test_async_functions_share_one_loop_inside_a_running_one():
    loops = set()

    async def later(function, argument):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return function(argument)

    async def notebook():
        propose, evaluate = (lambda s: later(digits, s)), (lambda s: later(as_numbers, s))
        return beam_search("", propose, evaluate, steps=3, breadth=2, concurrency=2)

    assert asyncio.run(notebook()).beam == [("333", 333), ("332", 332)]
    assert len(loops) == 1


@pytest.mark.parametrize("concurrency", [1, 3])
@pytest.mark.parametrize("problem", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("failing_call", range(10))
def test_a_search_stopped_at_any_call_resumes_and_repeats_no_other(
    failing_call, problem, concurrency
):
    count, paid = iter(range(99)), []

    def flaky(function):
        def call(argument):
            if next(count) == failing_call:
                raise problem("stop")
            paid.append(str(argument))
            return function(argument)

        return call

    def search(resume=None):
        options = {"steps": 3, "breadth": 3, "concurrency": concurrency, "resume": resume}
        return beam_search("", flaky(digits), flaky(as_numbers), **options)

    with pytest.raises(WorkflowError if problem is OSError else problem) as caught:
        search()
    partial = caught.value.result
    before = outline(partial)
    result = search(pickle.loads(pickle.dumps(partial)) if failing_call % 2 else partial)
    assert outline(result) == outline(beam_search("", digits, as_numbers, steps=3, breadth=3))
    assert len(paid) == len(set(paid)) == 10
    assert outline(partial) == before


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_a_real_ctrl_c_waits_for_the_calls_under_way():
    program = """
import logging, signal, threading
from treequest.thoughts import beam_search

both, noticed = threading.Barrier(2), threading.Event()
logging.getLogger("treequest.search").addFilter(lambda record: noticed.set())

def propose(state):
    if state and both.wait() == 0:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    if state:
        noticed.wait(30)
    return [state + letter for letter in ("x" if state else "abcd")]

try:
    beam_search("", propose, lambda s: [0] * len(s), steps=2, breadth=4, concurrency=2)
except KeyboardInterrupt as interrupt:
    print(interrupt.result.depth, *interrupt.result.pending)
"""
    assert run_python("-c", program) == "1 ax bx\n"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2], "3 states, but returned 2"),
        ([1, float("nan"), 3], "nan at index 1"),
        ([1, 2, float("-inf")], "-inf at index 2"),
        ([1, "2", 3], "not str"),
        ({1: 0, 2: 0, 3: 0}, "not {1: 0"),
        (0.5, "not 0.5"),
        (None, "not None"),
    ],
)
def test_bad_values_are_named_and_kept(values, message):
    with pytest.raises(WorkflowError, match=message) as caught:
        beam_search("", digits, lambda _: values, steps=1, breadth=1)
    partial = caught.value.result
    assert (partial.pending, len(partial.tree)) == (["1", "2", "3"], 1)
    assert partial.pending_values is values
    result = beam_search("", pytest.fail, as_numbers, steps=1, breadth=1, resume=partial)
    assert result.beam == [("3", 3)]


def test_a_lazy_evaluate_that_fails_keeps_its_earlier_values():
    with pytest.raises(WorkflowError, match="ZeroDivisionError") as caught:
        beam_search("", digits, lambda ss: (2 / (3 - int(s)) for s in ss), steps=1, breadth=1)
    assert caught.value.result.pending_values == [1, 2]


@pytest.mark.parametrize("proposed", ["text", None, ["a", None], {"a": 1}])
def test_bad_proposals_are_refused_before_they_are_evaluated(proposed):
    with pytest.raises(WorkflowError, match="TypeError: propose"):
        beam_search("", lambda _: proposed, pytest.fail, steps=1, breadth=1)


@pytest.mark.parametrize(
    "bad", [{"steps": 0}, {"breadth": 1.5}, {"concurrency": 0}, {"evaluate": 1}, {"resume": 1}]
)
def test_bad_arguments_are_named_before_any_call(bad):
    arguments = {"propose": pytest.fail, "evaluate": pytest.fail, "steps": 1, "breadth": 1}
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(bad))} must be"):
        beam_search("", **{**arguments, **bad})


def test_it_needs_no_extra_and_what_does_says_how_to_install_it():
    program = """
import sys
sys.modules.update(openai=None, pydantic=None)
from treequest import llm, thoughts
print(thoughts.beam_search(0, lambda n: [n + 1], list, steps=2, breadth=1).beam)
for module, name in [(llm, "ChatModel"), (thoughts, "deliberate"), (thoughts, "voter")]:
    try:
        getattr(module, name)
    except ImportError as error:
        print(error)
"""
    beam, *errors = run_python("-c", program).splitlines()
    assert beam == "[(2, 2.0)]"
    assert ["pip install openai" in error for error in errors] == [True] * 3

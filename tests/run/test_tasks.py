"""Many searches in one checkpoint, each under the key of its task."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy
import pytest

import treequest as tq
from support import ROOT, grow, outline, run_python
from treequest.store.tasks import content_key


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@dataclass
class Answering:
    task: str

    def __call__(self, parent):
        return f"answer to {self.task}", 0.5


class Opaque:
    def __init__(self, question):
        self.question = question

    @cached_property
    def length(self):
        return len(self.question)


@pytest.mark.parametrize("key", ["task", "generator", "root_state"])
def test_a_loop_over_tasks_gives_each_its_own_answer(key, path, capsys):
    def run(question, budget):
        generate = Answering(question) if key == "generator" else lambda _: Answering(question)(_)
        keys = {"task": {"task": {"q": question}}, "root_state": {"root_state": Opaque(question)}}
        result = tq.search(generate, budget=budget, checkpoint=path, **keys.get(key, {}))
        return result.best_state, len(result.records)

    for budget in (2, 2, 3):
        assert [run(it, budget) for it in "abc"] == [(f"answer to {it}", budget) for it in "abc"]
    said = capsys.readouterr().err.splitlines()
    assert len(said) == 8 and "new one" in said[0] and "2 calls, best=0.5" in said[-1]
    task = {"task": {"q": "b"}, "generator": "b", "root_state": Opaque("b")}[key]
    assert tq.load(path, task=task).tree.best().state == "answer to b"
    with pytest.raises(tq.CheckpointError, match="holds 3 searches; pick a task"):
        tq.load(path)
    with pytest.raises(tq.CheckpointError, match="no task 'd'"):
        tq.load(path, task="d")


def test_a_loop_with_no_key_is_refused_but_a_new_process_resumes(path):
    tq.search(lambda _: ("first", 0.5), budget=3, checkpoint=path)
    with pytest.raises(tq.CheckpointError, match="task="):
        tq.search(pytest.fail, budget=3, checkpoint=path)
    again = f"import treequest as tq; print(tq.search(print, budget=3, checkpoint={str(path)!r}))"
    assert "best_state='first'" in run_python("-c", again)
    assert tq.search(lambda _: ("more", 0.5), budget=4, checkpoint=path).calls == 4
    path.unlink()
    assert tq.search(lambda _: ("new", 0.5), budget=3, checkpoint=path).best_state == "new"


def test_keys_follow_content_and_are_the_same_in_every_process():
    large = numpy.zeros(5000)
    different = [None, "1", 1, b"1", [1], {1}, {1: 1}, Opaque(1), Opaque(2), large, large.copy()]
    different[-1][2500] = 1
    closing_over = lambda it: lambda: it  # noqa: E731
    different += [closing_over(1), closing_over(2), lambda: 1, lambda: 2]
    different += [Answering("a").__call__, Answering("b").__call__]
    assert content_key(used := Opaque("why")) and used.length == 3
    assert content_key(used) == content_key(Opaque("why"))
    assert len(set(map(content_key, different))) == len(different)
    assert content_key({"a": (1, 2), "b": object()}) == content_key({"b": object(), "a": [1, 2]})
    (cycle := []).append(cycle)
    assert content_key(cycle) != content_key([])
    value = "{'words': set('abcdef'), 'where': __import__('fractions').Fraction(1, 3)}"
    program = f"from treequest.store.tasks import content_key; print(content_key({value}))"
    keys = {run_python("-c", program, env={**os.environ, "PYTHONHASHSEED": it}) for it in "12"}
    assert keys == {content_key(eval(value)) + "\n"}


def test_the_root_can_be_left_out_when_it_keys_the_only_search(path):
    tq.search(lambda parent: (parent, 0.5), budget=2, checkpoint=path, root_state="root")
    result = tq.search(lambda parent: (parent, 0.9), budget=4, checkpoint=path)
    assert (result.best_state, len(result.tree)) == ("root", 5)
    assert len(tq.load(path, task="root").tree) == 5


def test_a_format_1_search_goes_to_the_first_refiner_and_never_to_a_named_task(path):
    shutil.copy(ROOT / "tests/stored/format-1/frugal.db", path)
    assert len(tq.search(Answering("x"), budget=2, checkpoint=path, task="named").tree) == 3
    for _ in range(2):
        assert tq.search(Answering("a"), budget=9, checkpoint=path).best_state == "added"
        assert tq.search(Answering("b"), budget=9, checkpoint=path).best_state == "answer to b"


def test_threads_can_share_a_file(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda it: tq.search(Answering(it), budget=10, checkpoint=path), "abcdef"))
    for task in "abcdef":
        assert [it[2] for it in outline(tq.load(path, task))] == [f"answer to {task}"] * 10


def test_saving_replaces_an_earlier_stage_and_keeps_any_other_search(path, caplog):
    algo = tq.ABMCTSA()
    tq.save(first := grow(algo, 3), path)
    tq.save(grow(algo, 3, first), path)
    assert not caplog.text
    tq.save(second := grow(algo, 4), path)
    assert outline(tq.load(path)) == outline(second) and "task='earlier 1'" in caplog.text
    assert outline(tq.load(path, task="earlier 1")) == outline(first)


def test_a_keyed_search_can_be_loaded_grown_and_saved_back(path):
    result = tq.search(Answering("a"), budget=2, checkpoint=path)
    tq.save(grow(result.algorithm, 3, tq.load(path), ["generate"]), path)
    assert len(tq.search(Answering("a"), budget=5, checkpoint=path).tree) == 6
    assert tq.store.load_records(path)[4].node == 4

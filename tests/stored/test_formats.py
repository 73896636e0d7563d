"""What each released format stored still opens whole."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import pytest

import treequest as tq
from stored.make_by_value import local_class, write
from stored.make_fixtures import EXAMPLES, LONG, beam, by_example, everything, staged, summary
from treequest.store import pickling
from treequest.store.database import FORMAT

HERE = Path(__file__).parent
PICKLES = sorted(HERE.glob("format-*/*.pkl"))


def test_every_format_has_fixtures():
    assert {path.parent.name for path in PICKLES} == {f"format-{n + 1}" for n in range(FORMAT)}


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_search_opens_and_resumes(path, tmp_path):
    expected = json.loads(path.with_name("summaries.json").read_text())[path.stem]
    algo, state, best = pickle.loads(path.read_bytes())
    assert summary(state) == expected and best is state.tree.best()
    checkpoint = shutil.copy(path.with_suffix(".db"), tmp_path)
    assert summary(tq.load(checkpoint)) == expected
    generators = dict.fromkeys("ab", lambda parent: ("more", 0.5))
    result = tq.search(generators, budget=9, algorithm=algo, checkpoint=checkpoint)
    texts = sum(node.state == "text" for node in state.tree.get_nodes())
    assert (result.calls, result.failures, result.cost) == (9, 1, 2 * texts)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/several.db")), ids=lambda it: it.parent.name
)
def test_records_measurements_tasks_and_workflows_open_and_resume(path, tmp_path):
    checkpoint = shutil.copy(path, tmp_path)
    expected = json.loads(path.with_name("summaries.json").read_text())["several"]
    assert everything(checkpoint) == expected
    options = {"checkpoint": checkpoint, "direction": "minimize", "start": [("mine", 99)]}
    assert tq.search(pytest.fail, budget=9, task={"problem": 1}, **options).calls == 9
    assert beam(checkpoint, pytest.fail).beam[0] == ("bb", 2)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/staged.db")), ids=lambda it: it.parent.name
)
def test_staged_searches_open_and_resume(path, tmp_path):
    checkpoint = shutil.copy(path, tmp_path)
    assert tq.top_k(tq.load(checkpoint, "changed"), None, 2) == [((0, LONG), 0), ((1, LONG), -1)]
    result = staged(checkpoint, "waiting", lambda answer: 1 / (5 - answer[0] or 0.5))
    assert (result.best_state, result.cost) == ((5, LONG), 3)
    assert result.records[0].notes == {"prompt": LONG}
    result = staged(checkpoint, "examples", by_example, **EXAMPLES)
    assert (result.best_state[0], result.calls) == (5, 6) and "50" in str(result.holdout)


def test_results_and_records_that_were_pickled_open_whole():
    result, records, dataset = pickle.loads((HERE / "results-0.5.0.pkl").read_bytes())
    assert (result.best_state, result.unscored, result.holdout) == ("a", [], None)
    assert records == list(result.records) and records[0].score_cost is None
    assert [it.problem for it in dataset.records] == ["p", "p"]


def assert_text_stands_in(path):
    tree = tq.load(path, "rooted").tree
    assert (tree.root.state, tree.best().state) == ("text: root", "text: hi")
    answer = local_class()
    for task, root in [("plain", None), ("rooted", answer("root"))]:
        options = {"budget": 9, "checkpoint": path, "task": task, "root_state": root}
        result = tq.search(lambda parent: (answer(parent.text if parent else ""), 0.9), **options)
        assert (result.calls, result.failures, result.best_score) == (9, 0, 0.9)


@pytest.mark.parametrize("path", sorted(HERE.glob("by-value/*.db")), ids=lambda path: path.stem)
def test_only_the_python_that_stored_a_class_runs_its_code(path, tmp_path):
    checkpoint = shutil.copy(path, tmp_path)
    if path.stem == sys.implementation.cache_tag:
        assert tq.load(checkpoint, "rooted").tree.best().state.shout() == "HI"
    else:
        assert_text_stands_in(checkpoint)


def test_a_class_is_stored_with_the_version_of_its_python(tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(pickling, "_THIS_PYTHON", b"cpython-310")
        write(tmp_path / "run.db")
    assert_text_stands_in(tmp_path / "run.db")
    assert "stored by cpython-310" in caplog.text

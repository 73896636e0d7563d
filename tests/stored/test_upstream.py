"""`tq.load` and `pickle.load` on pickles written by treequest 0.2.0 and 0.3.3."""

import json
import pickle
import random
from pathlib import Path

import pytest

import treequest as tq
from support import grow, outline, run_python

PICKLES = sorted((Path(__file__).parent / "upstream").glob("*/*.pkl"))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_run_carries_on(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    algo, state = getattr(tq, path.stem.partition("-")[0])(), tq.load(path)
    assert [list(pair) for pair in algo.get_state_score_pairs(state)] == expected["pairs"]
    for node in state.tree.get_nodes()[1:]:
        assert node.state == f"{node.action}<{node.parent.state}"
        assert state.trial_store.finished_trials[node.trial_id].score == node.score

    tq.save(state, tmp_path / "run.db")
    state, [running] = tq.load(tmp_path / "run.db"), expected["running"]
    assert list(state.trial_store.running_trials) == [running]
    algo.tell(state, running, ("late", 0.5))
    rng = random.Random(0)
    assert [round(rng.random(), 6) for _ in expected["pairs"]] == [
        it[1] for it in expected["pairs"]
    ]
    generators = {a: lambda it, a=a: (f"{a}<{it}", round(rng.random(), 6)) for a in "ab"}
    for _ in range(12):
        state = algo.step(state, generators)
    continued = [list(pair) for pair in algo.get_state_score_pairs(state)[-12:]]
    assert continued == expected.get("continued", continued)
    assert len(state.tree) == len(expected["pairs"]) + 14


def test_pickle_opens_them_too_in_a_new_process():
    for path in PICKLES[:2]:
        program = f"import pickle; print(pickle.load(open({str(path)!r}, 'rb')))"
        assert run_python("-c", program).strip() == repr(tq.load(path))
    for path in PICKLES:
        assert outline(pickle.loads(path.read_bytes())) == outline(tq.load(path))


def test_other_pickles(tmp_path):
    path, state = tmp_path / "state.pkl", grow(tq.ABMCTSA(), 5)
    path.write_bytes(pickle.dumps(state))
    assert outline(tq.load(path)) == outline(state)
    for data, cause in [
        (pickle.dumps([1]), "holds a list"),
        (PICKLES[0].read_bytes()[:900], "unpickled"),
    ]:
        path.write_bytes(data)
        with pytest.raises(tq.CheckpointError, match=cause):
            tq.load(path)

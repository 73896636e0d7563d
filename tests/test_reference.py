"""Agreement with measurements of treequest 0.3.3."""

import json
from collections import Counter
from pathlib import Path

import pytest

import treequest as tq


def cases(name):
    loaded = json.loads((Path(__file__).parent / "reference" / name).read_text())
    return [pytest.param(case, id=f"{case['algorithm']}-{n}") for n, case in enumerate(loaded)]


@pytest.mark.parametrize("case", cases("traces.json"))
def test_trace_replays_exactly(case):
    algo = getattr(tq, case["algorithm"])(**case["options"])
    state = algo.init_tree()
    for batch in case["rounds"]:
        state, trials = algo.ask_batch(state, len(batch["asked"]), case["actions"])
        assert [[trial.node_to_expand, trial.action] for trial in trials] == batch["asked"]
        for index, score, added in batch["told"]:
            before = len(state.tree)
            algo.tell(state, trials[index].trial_id, ("answer", score))
            assert len(state.tree) - before == added


@pytest.mark.parametrize("case", cases("choices.json"))
def test_choice_probabilities_match(case):
    algo = getattr(tq, case["algorithm"])(**case["options"], seed=0)
    state = algo.init_tree()
    for parent, action, score in case["nodes"]:
        algo.add_result(state, ("answer", score), parent=parent, action=action)
    draws = 60_000
    _, trials = algo.ask_batch(state, draws, case["actions"])
    ours = Counter((trial.node_to_expand, trial.action) for trial in trials)
    theirs = {(node, action): count / case["draws"] for node, action, count in case["counts"]}
    gaps = [abs(ours[key] / draws - theirs.get(key, 0)) for key in ours.keys() | theirs.keys()]
    assert sum(gaps) / 2 < 0.03

import copy
import dataclasses
import pickle

import pytest

import treequest as tq
from support import ALGORITHMS, Greedy, GreedyState, each, grow, run_python
from treequest import vis
from treequest.algos.state import SearchState
from treequest.vis import algo_adapters


@each({**ALGORITHMS, "own": Greedy})
def test_a_snapshot_agrees_with_the_tree_and_the_trials(make):
    algo = make()
    state, _ = algo.ask(grow(algo, 25), ["a"])
    snapshot = vis.build_snapshot(state)
    finished = dict(state.trial_store.finished_trials.items())

    assert (snapshot.nodes[0].state_repr, snapshot.nodes[0].status) == ("ROOT", "ROOT")
    others = zip(state.tree.get_nodes()[1:], snapshot.nodes[1:], snapshot.edges, strict=True)
    for node, seen, edge in others:
        trial, parent = finished[node.trial_id], node.parent.expand_idx
        place = (node.expand_idx, node.trial_id, parent, node.depth, node.score, node.state)
        origin = (trial.action, trial.created_at, trial.completed_at, "COMPLETE")
        assert dataclasses.astuple(seen)[:10] == place + origin
        assert edge == vis.EdgeSnapshot(parent, node.expand_idx, trial.action)
    trials = [*finished.values(), *state.trial_store.running_trials.values()]
    for trial, seen in zip(trials, snapshot.trials, strict=True):
        assert vars(seen).items() <= vars(trial).items()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (tq.ABMCTSA, "ABMCTSA"),
        (tq.ABMCTSM, "ABMCTSM"),
        (tq.StandardMCTS, "StandardMCTS"),
        (tq.TreeOfThoughtsBFSAlgo, "TreeOfThoughtsBFS"),
        (tq.BestFirstSearchAlgo, "BestFirstSearch"),
        (tq.MultiArmedBanditUCBAlgo, "MultiArmedBanditUCB"),
        (Greedy, "Unknown"),
    ],
)
def test_algorithm_names(make, name):
    assert vis.build_snapshot(make().init_tree()).metadata["algorithm"] == name


def test_metrics_come_from_the_core(search):
    root, first, *_ = vis.build_snapshot(SearchState(search.tree)).nodes
    assert first.algo_metrics["visits"] == {"display_name": "Visits", "display_value": "3"}
    assert first.algo_metrics["mean"]["display_value"] == "0.767"
    assert root.algo_metrics["prior"]["display_value"] == "N/A"


def test_a_snapshot_is_of_one_moment():
    algo, generators = tq.ABMCTSA(), {"a": lambda parent: (["draft"], 0.5)}
    old = algo.step(algo.init_tree(), generators)
    algo.step(old, generators)
    snapshot = vis.build_snapshot(old)
    old.tree.get_node(0).state.append("changed")
    grow(algo, 3, old)
    assert [node.state_repr for node in snapshot.nodes] == ["ROOT", "['draft']"]
    assert len(snapshot.trials) == 1


def test_a_root_state_is_shown():
    state = tq.ABMCTSA().init_tree("the task")
    assert vis.build_snapshot(state).nodes[0].state_repr == "the task"
    assert vis.build_snapshot(state, str.upper).nodes[0].state_repr == "THE TASK"


def test_a_snapshot_is_an_ordinary_dataclass(search):
    snapshot = vis.build_snapshot(search, str.upper)
    copies = [pickle.loads(pickle.dumps(snapshot)), copy.deepcopy(snapshot)]
    assert [*copies, dataclasses.replace(snapshot)] == [snapshot] * 3
    assert list(dataclasses.asdict(snapshot)) == ["nodes", "edges", "trials", "metadata"]
    assert snapshot.nodes is snapshot.nodes


def test_a_formatter_that_raises_gives_one_warning_and_the_default_text(tree_of):
    tree = tree_of([(0, 0.1, -1), (4, 0.2, -1), (0, 0.3, -1)])
    with pytest.warns(UserWarning, match="ZeroDivisionError.* 2 of 3 nodes") as caught:
        nodes = vis.build_snapshot(tree, lambda state: f"<b>{1 / state}</b>").nodes[1:]
    assert len(caught) == 1
    assert [node.state_repr for node in nodes] == ["0", "<b>0.25</b>", "0"]
    assert [type(node.state_repr) for node in nodes] == [str, vis.Html, str]


def test_an_adapter_names_the_algorithm_and_gives_its_metrics(monkeypatch):
    class Adapter:
        def extract_node_metrics(self, algo_state, node):
            return {"children": len(node.children)}

        def get_algorithm_name(self, algo_state):
            return "Greedy"

    monkeypatch.setattr(algo_adapters, "_adapters", {})
    vis.register_adapter(GreedyState.__name__, Adapter())
    snapshot = vis.build_snapshot(grow(Greedy(), 1))
    assert snapshot.metadata["algorithm"] == "Greedy"
    assert [node.algo_metrics for node in snapshot.nodes] == [{"children": 1}, {"children": 0}]
    with pytest.raises(TypeError, match="extract_node_metrics"):
        vis.register_adapter("Other", object())


def test_a_notebook_shows_a_summary(search):
    summary = search._repr_html_()
    for part in ["StandardMCTS", "5 nodes", "1 running", "0.9</b> (node 2", "    y = x + 2\n"]:
        assert part in summary
    assert "<td>fix</td><td>3</td><td>0.7</td><td>0.9</td>" in summary
    assert "0 nodes" in tq.ABMCTSA().init_tree()._repr_html_()


def test_a_summary_is_short_and_keeps_text_as_text():
    algo = tq.ABMCTSA()
    state = algo.add_result(algo.init_tree(), ("<i>\ud800" + "x" * 10**5, 1.0), action="<u>")
    summary = state._repr_html_().encode()
    assert b"&lt;i&gt;" in summary and b"&lt;u&gt;" in summary and len(summary) < 2000


def test_heavy_packages_are_imported_only_when_needed(tmp_path):
    program = """
import sys, treequest as tq
print("treequest.vis" in sys.modules)
from treequest import vis, visualization
for format in ["html", "json", "yaml", "md"]:
    vis.render(tq.StandardMCTS().init_tree(), "out", format=format)
print({"graphviz", "yaml", "numpy", "matplotlib"} & set(sys.modules))
"""
    assert run_python("-c", program, cwd=tmp_path).split() == ["False", "set()"]

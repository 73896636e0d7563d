import dataclasses
import json
import math
from pathlib import PurePosixPath

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support import ALGORITHMS, Greedy, each, grow
from treequest import vis


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


LOADERS = {"json": strict_json, "yaml": yaml.safe_load}
both = pytest.mark.parametrize("format", LOADERS)


def as_plain(snapshot):
    plain = dataclasses.asdict(snapshot)
    for trial in plain["trials"]:
        del trial["error"]
    return plain


@each({**ALGORITHMS, "own": Greedy})
@both
def test_a_file_holds_the_snapshot(make, format, written):
    snapshot = vis.build_snapshot(grow(make(), 8), annotations={"task": "sum"})
    from_columns = written(snapshot, format)
    assert LOADERS[format](from_columns) == as_plain(snapshot)
    assert written(snapshot, format) == from_columns, "now written from its lists"


@pytest.mark.parametrize("indent", [None, 0, 2, 5])
def test_the_layout_is_that_of_the_standard_library(search, written, indent):
    snapshot = vis.build_snapshot(search)
    text = written(snapshot, "json", indent=indent)
    expected = json.dumps(as_plain(snapshot), indent=indent, separators=(",", ": "))
    assert text == expected + "\n"
    assert yaml.safe_load(written(snapshot, "yaml", indent=indent)) == as_plain(snapshot)


def test_the_keys_are_those_of_0_3_3(search, written):
    data = json.loads(written(search, "json"))
    keys = [data, data["nodes"][0], data["edges"][0], data["trials"][0], data["metadata"]]
    assert [" ".join(part) for part in keys] == [
        "nodes edges trials metadata",
        "id trial_id parent_id depth score state_repr action_from_parent created_at completed_at"
        " status annotations algo_metrics",
        "source target action",
        "trial_id node_to_expand action score created_at completed_at trial_status",
        "created_at algorithm treequest_version num_nodes num_edges num_trials",
    ]
    assert list(data["metadata"].values())[3:] == [5, 5, 3]


def test_fields_can_be_left_out(search, written):
    def first_node(**options):
        return json.loads(written(search, "json", **options))["nodes"][1]

    assert first_node(include_fields=["score", "id", "unknown"]) == {"id": 0, "score": 0.5}
    assert first_node(include_fields=["algo_metrics"], include_algo_metrics=False) == {}
    assert set(first_node()) - set(first_node(include_annotations=False)) == {"annotations"}


@both
def test_text_stays_text(format, awkward, tree_of, written):
    text = written(tree_of([(awkward, 0.5, -1)]), format, annotations={awkward * 40: awkward})
    data = LOADERS[format](text)
    assert data["nodes"][1]["state_repr"] == data["metadata"][awkward * 40] == awkward


@both
def test_a_large_file_is_whole(format, tree_of, written):
    states = [f"{index}\n" + "é" * 30_000 for index in range(6)]
    data = LOADERS[format](written(tree_of((state, 0.5, -1) for state in states), format))
    assert [node["state_repr"] for node in data["nodes"][1:]] == states


TEXT = st.text(max_size=40) | st.sampled_from(["", "no", "null", "1", "a: ", "- a", "key"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT
VALUES = st.recursive(
    SCALARS.filter(lambda value: value not in (math.inf, -math.inf)),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TEXT, values, max_size=3),
    max_leaves=12,
)


@both
@settings(max_examples=150, deadline=None)
@given(value=VALUES, indent=st.sampled_from([None, 2, 3]))
def test_any_plain_value_is_read_back(format, value, indent, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "value"
    edges = [vis.EdgeSnapshot(0, 1, value)]
    snapshot = vis.VisualizationSnapshot([], edges, [], {"value": value})
    vis.dump_snapshot(snapshot, path, format=format, indent=indent)
    data = LOADERS[format](path.with_suffix(f".{format}").read_bytes().decode())
    assert repr(data["metadata"]["value"]) == repr(data["edges"][0]["action"]) == repr(value)


@both
def test_other_values_become_plain(format, search, written):
    pairs = [
        ([math.nan, -math.inf, 1e-7, 1e22], [None, None, 1e-7, 1e22]),
        ((np.float32(0.5), np.int64(3), np.True_, np.eye(1)), [0.5, 3, True, [[1.0]]]),
        ({1: {2}}, {"1": [2]}),
        (PurePosixPath("a/b"), "a/b"),
        (vis.EdgeSnapshot(1, 2), {"source": 1, "target": 2, "action": None}),
    ]
    values, expected = map(list, zip(*pairs, strict=True))
    data = LOADERS[format](written(search, format, annotations={"values": values}))
    assert data["metadata"]["values"] == expected


def test_edits_to_a_snapshot_are_written(search, written):
    snapshot = vis.build_snapshot(search)
    snapshot.nodes[1].annotations["note"] = "checked"
    del snapshot.nodes[2:]
    data = json.loads(written(snapshot, "json", annotations={"late": 1}))
    assert [node["annotations"] for node in data["nodes"]] == [{}, {"note": "checked"}]
    assert data["metadata"]["late"] == 1 and "late" not in snapshot.metadata

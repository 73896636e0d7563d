"""What every format shares: names of files, how they are written, and errors."""

import os
import re

import pytest

import treequest as tq
from support import ROOT, run_examples
from treequest import vis

STARTS = {
    "html": b"<!doctype html>",
    "json": b"{",
    "yaml": b"nodes:",
    "mermaid": b"%%{init",
    "md": b"```mermaid",
    "markdown": b"```mermaid",
    "png": b"\x89PNG",
    "pdf": b"%PDF",
    "svg": b"<?xml",
    "jpg": b"\xff\xd8",
    "jpeg": b"\xff\xd8",
}


@pytest.mark.parametrize("format", STARTS)
def test_a_format_writes_its_file_and_touches_nothing_else(format, search, tmp_path, request):
    if format in ("png", "pdf", "svg", "jpg", "jpeg"):
        request.getfixturevalue("dot")
    notes = tmp_path / "notes.v1"
    notes.write_text("mine")
    output = tmp_path / f"notes.v1.{format.replace('markdown', 'md')}"
    for state in (tq.ABMCTSA().init_tree(), vis.VisualizationSnapshot([], [], [], {}), search):
        vis.render(state, notes, format=format.upper())
        assert output.read_bytes().startswith(STARTS[format])
    assert sorted(tmp_path.iterdir()) == [notes, output]
    assert notes.read_text() == "mine"
    assert output.stat().st_mode == notes.stat().st_mode


def test_folders_are_created(search, tmp_path):
    vis.render(search, tmp_path / "a" / "b" / "run", format="json")
    assert os.listdir(tmp_path / "a" / "b") == ["run.json"]


def test_a_directory_gets_a_dated_name_and_a_warning(search, tmp_path):
    with pytest.warns(UserWarning, match="directory"):
        vis.render(search, tmp_path, format="json")
    (name,) = os.listdir(tmp_path)
    assert re.fullmatch(r"treequest_\d{8}_\d{6}\.json", name)


def test_a_failed_write_leaves_the_old_file(search, tmp_path):
    (tmp_path / "run.json").write_text("old")
    loop = []
    loop.append(loop)
    with pytest.raises(vis.RenderError, match="contains itself"):
        vis.render(search, tmp_path / "run", format="json", annotations={"loop": loop})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(vis.RenderError, match="cannot write"):
        vis.render(search, tmp_path / "run.json" / "inside", format="json")


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"format": "gif"}, vis.VisualizationError, "'gif'.*html"),
        ({"format": None}, TypeError, "format"),
        ({"format": "json", "title": "x"}, TypeError, "title"),
        ({"format": "json", "indent": -1}, ValueError, "indent"),
        ({"format": "json", "include_fields": "score"}, TypeError, "include_fields"),
        ({"format": "json", "annotations": "x"}, TypeError, "annotations"),
        ({"format": "json", "state_formatter": "x"}, TypeError, "state_formatter"),
        ({"format": "html", "theme": "sepia"}, ValueError, "sepia"),
        ({"format": "html", "color_map": "nope"}, ValueError, "nope"),
        ({"format": "html", "color_map": 3}, TypeError, "color_map"),
        ({"format": "md", "color_map": lambda score: "red;"}, ValueError, "red;"),
        ({"format": "md", "theme": "'}}"}, ValueError, "theme"),
        ({"format": "md", "max_nodes": 0}, ValueError, "max_nodes"),
        ({"format": "svg", "max_label_length": -1}, ValueError, "max_label_length"),
    ],
)
def test_a_bad_option_is_named(options, error, cause, search, tmp_path):
    with pytest.raises(error, match=cause):
        vis.render(search, tmp_path / "out", **options)
    assert not os.listdir(tmp_path)


def test_what_is_not_a_search_is_refused(search, written, tmp_path):
    with pytest.raises(vis.InvalidStateError, match="ABMCTSA"):
        written(tq.ABMCTSA(), "html")
    with pytest.raises(vis.InvalidStateError, match="build_snapshot"):
        vis.render_html(search, tmp_path / "out")
    snapshot = vis.build_snapshot(search)
    snapshot.edges.append(vis.EdgeSnapshot(4, 0))
    with pytest.raises(vis.InvalidStateError, match="own ancestor"):
        written(snapshot, "html")
    snapshot.nodes.append("node")
    with pytest.raises(vis.InvalidStateError, match="NodeSnapshot"):
        written(snapshot, "json")


def test_the_manual_runs(dot, tmp_path):
    run_examples(ROOT / "docs" / "rendering.md", tmp_path)
    assert {"search.html", "search.pdf", "checked.html"} <= set(os.listdir(tmp_path))

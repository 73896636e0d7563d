"""`treequest show` and `treequest render`."""

import json
from dataclasses import dataclass

from click.testing import CliRunner

import treequest as tq
from support import run_python
from treequest.cli import main


@dataclass
class Trap:
    """Raises if it is ever unpickled."""

    answer: str

    def __reduce__(self):
        return int, ("unpickled",)


def test_show_and_render_read_a_running_search_without_unpickling(tmp_path):
    path, shown = tmp_path / "run.db", []

    def look(report):
        shown.append(run_python("-m", "treequest", "show", path, "--top", "1"))
        run_python("-m", "treequest", "render", path, "-o", tmp_path / "tree.json")

    def generate(parent):
        return tq.Outcome(Trap("line one\n\x1b[2Jline two"), 0.25 * (len(shown) + 1), cost=1.5)

    tq.search({"small": generate}, budget=2, checkpoint=path, on_result=look)
    assert "2 nodes from 2 calls (0 running, 0 failed), cost 3" in shown[1]
    assert ["small", "2", "0", "0.375", "0.5", "3"] in map(str.split, shown[1].splitlines())
    assert "1. score 0.5" in shown[1] and "   line one\n   \\x1b[2Jline two" in shown[1]
    assert "line one" in json.loads((tmp_path / "tree.json").read_text())["nodes"][2]["state_repr"]
    assert CliRunner().invoke(main, ["render", str(path)]).output.strip() == str(
        tmp_path / "run.html"
    )
    assert "line one" in (tmp_path / "run.html").read_text("utf-8")


def test_errors_are_one_line(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes")
    tq.save(tq.ABMCTSA().init_tree(), tmp_path / "run.json")
    for arguments, cause in [
        (["show", "notes.txt"], "not a database"),
        (["render", "run.json", "-f", "bmp"], "bmp"),
        (["render", "run.json", "-f", "json"], "overwrite"),
    ]:
        done = CliRunner().invoke(
            main, [arguments[0], str(tmp_path / arguments[1]), *arguments[2:]]
        )
        assert done.exit_code == 1 and done.output.startswith("Error: ") and cause in done.output

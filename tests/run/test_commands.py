"""`treequest show`, `render` and `export`, and records as tables."""

import csv
import json
import os
import random
import re
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import pytest
from click.testing import CliRunner

import treequest as tq
from support import run_python
from treequest import vis
from treequest.calls.usage import add_notes
from treequest.cli import main
from treequest.store.entries import Entries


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
    assert "2 nodes, 2 calls, 0 failed, cost 3" in shown[1]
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


def command(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return done.output


def test_show_tells_a_live_search_from_a_killed_one(tmp_path):
    program = f"""
import itertools, time, treequest as tq
numbers = itertools.count()
def generate(parent):
    if next(numbers) > 1:
        print(flush=True)
        time.sleep(100)
    return "an answer", 0.5
tq.search(generate, budget=9, concurrency=4, checkpoint={str(tmp_path / "run.db")!r})
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as search:
        try:
            assert all(search.stdout.readline() for _ in range(4))
            alive = command("show", tmp_path / "run.db")
        finally:
            search.kill()
    assert "6 calls, 0 failed, 4 running," in alive and "Status: running, last result" in alive
    assert "Limits: budget 9, concurrency 4\n\n" in alive
    killed = command("show", tmp_path / "run.db")
    assert "Stopped by: a kill or a crash" in killed
    assert "6 calls, 0 failed, 4 lost," in killed and "Status: not running, last" in killed


def test_show_uses_the_users_numbers_and_suits_any_pipe(tmp_path):
    scores = iter([0.5, None, 1234.5678, 0.50000012])

    def generate(parent):
        return tq.Outcome("木 é \ud800", next(scores), 0.000209062)

    tq.search({"モデル": generate}, budget=4, direction="minimize", checkpoint=tmp_path / "run.db")
    arguments = ["-m", "treequest", "show", tmp_path / "run.db"]
    shown = run_python(
        *arguments, encoding="cp1252", env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert re.findall(r"\d\. score (\S+)", shown) == ["0.5", "0.5000001", "1234.568"]
    assert "\\u6728 é \\ud800" in shown and "1 unscored" in shown
    [row] = [line.split()[1:] for line in shown.splitlines() if line.startswith("\\u30e2")]
    assert row == ["4", "0", "1", "411.856", "0.5", "0.000836248"]


@pytest.mark.parametrize(
    "scores",
    [["1700000005", "1700000003", "1700000001"], ["2.6359830855", "2.6359830853", "2.6359830851"]],
)
def test_show_gives_the_digits_that_differ(scores, tmp_path):
    left = map(float, scores)
    tq.search(lambda _: ("", next(left)), budget=3, checkpoint=tmp_path / "run.db")
    shown = command("show", tmp_path / "run.db")
    assert re.findall(r"\d\. score (\S+)", shown) == scores
    assert ["generate", "3", "0", scores[1], scores[0], "0"] in map(str.split, shown.splitlines())


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_the_tables_of_actions_go_by_estimates(direction, tmp_path):
    rng, path = random.Random(0), tmp_path / "run.db"

    def measure(quality):
        return rng.gauss(quality, 1)

    def generate(parent):
        return (quality := rng.random()), measure(quality)

    result = tq.search(
        generate, rescore=measure, budget=80, direction=direction, checkpoint=path, seed=0
    )
    mean = fmean(node.estimate for node in result.tree.get_nodes()[1:])
    expected = [f"{mean:.6g}", f"{result.best_score:.6g}"]
    rows = map(str.split, command("show", path).splitlines())
    assert [row[3:5] for row in rows if row[:1] == ["generate"]] == [expected]
    assert "</td><td>".join(expected) in result.search_tree._repr_html_()

    calls = pytest.importorskip("pandas").read_csv(command("export", path).strip())
    top = calls.sort_values("estimate", ascending=direction == "minimize").iloc[0]
    best = result.best_node
    exported = top["node"], top["depth"], top["estimate"], top["estimate_error"]
    assert exported == pytest.approx((best.expand_idx, best.depth, best.estimate, best.error))


def test_a_task_picks_one_of_several_searches(tmp_path):
    path = tmp_path / "run.db"
    for task in ["sort", "sort quickly", {"id": 7}]:
        tq.search(lambda _, task=task: (f"for {task}", 0.5), budget=1, checkpoint=path, task=task)
    overview = command("show", path)
    assert overview.startswith("3 searches, mean best score 0.5, 3 calls")
    assert '#3 {"id": 7}' in overview
    for task, answer in [("sort", "sort\n"), ("QUICK", "sort quickly"), ("#3", "{'id': 7}")]:
        assert f"   for {answer}" in command("show", path, "--task", task)
    assert "2 searches that match" in command("show", path, "--task", "so")
    assert "#2  sort quickly" in command("export", path, "--task", "merge")
    assert "--task" in command("render", path, "-f", "json")
    command("render", path, "-f", "json", "--task", "#2")
    assert json.loads(path.with_suffix(".json").read_text())["metadata"]["task"] == "sort quickly"


@pytest.mark.parametrize(
    ("direction", "shown"),
    [
        ("maximize", "2.00001, counting 1 with no score as 0"),
        ("minimize", "3.33335 (lower is better), counting 1 with no score as 4.00003"),
    ],
)
def test_the_overview_agrees_with_the_result(direction, shown, tmp_path):
    path, scores = tmp_path / "set.db", {"a": 2, "b": 4.00003, "c": None}
    problems = {name: lambda _, it=it: ("", it) for name, it in scores.items()}
    result = tq.search_many(problems, budget=3, direction=direction, checkpoint=path)
    calls = "3 calls, 0 failed, 1 unscored, cost 0"
    assert str(result) == f"3 problems, mean best score {shown}\n{calls}; stopped by budget"
    assert command("show", path).startswith(f"3 searches, mean best score {shown}, {calls}\n")

    [opposite] = {"maximize", "minimize"} - {direction}
    tq.search(problems["a"], budget=1, direction=opposite, checkpoint=path, task="d")
    assert command("show", path).startswith("4 searches, 1 with no score, 4 calls,")


def test_the_overview_counts_lost_calls_after_a_resume(tmp_path):
    path = tmp_path / "set.db"
    program = f"""
import os, treequest as tq
problems = {{"a": lambda _: tq.Outcome("", 0.5, 0.25), "b": lambda _: os._exit(0)}}
tq.search_many(problems, budget=2, checkpoint={str(path)!r})
"""
    run_python("-c", program)
    assert "2 calls, 0 failed, 1 lost, cost 0.25, and about 0.25" in command("show", path)
    problems = dict.fromkeys("ab", lambda _: tq.Outcome("", 0.5, 0.25))
    result = tq.search_many(problems, budget=4, checkpoint=path)
    assert (result.lost_calls, result.unreported_cost) == (1, 0.25)
    totals = f"1 lost, cost {result.cost:g}, and about 0.25 that was never reported\n"
    assert totals in command("show", path)


def test_one_search_of_many_is_read_alone(tmp_path, monkeypatch):
    path, taken, take = tmp_path / "set.db", [], Entries.add
    problems = {name: lambda _, name=name: (f"for {name}", 0.5) for name in "abc"}
    for budget_each in (2, 4):
        tq.search_many(problems, budget_each=budget_each, checkpoint=path)

    def spy(entries, stream, restarts, added):
        taken.extend(added)
        take(entries, stream, restarts, added)

    monkeypatch.setattr(Entries, "add", spy)
    shown = command("show", path, "--task", "b")
    assert "4 nodes, 4 calls" in shown and "Task: b" in shown and "   for b" in shown
    for name in ("render", "export"):
        written = Path(command(name, path, "--task", "b").strip())
        assert written.read_text("utf-8").count("for b") == 4
    assert set(re.findall(rb"for [abc]", b" ".join(taken))) == {b"for b"}


def test_tasks_that_open_alike_are_told_apart(tmp_path):
    path, opening = tmp_path / "set.db", "Write a function to this specification. " * 20
    names = ["sort a list", "sorted keys", "solve it"]
    tq.search_many({opening + it: lambda _: ("", 0.5) for it in names}, budget=3, checkpoint=path)
    overview, choices = command("show", path), command("show", path, "--task", "function")
    for number, name in enumerate(names, 1):
        assert f"#{number} …{name} " in overview and f"#{number}  …{name}\n" in choices


@pytest.mark.parametrize(("name", "file"), [("render", "run.1.html"), ("export", "run.1.csv")])
def test_the_output_may_be_a_new_folder(name, file, tmp_path):
    tq.search(lambda _: ("an answer", 0.5), budget=1, checkpoint=tmp_path / "run.1.db")
    command(name, tmp_path / "run.1.db", "-o", f"{tmp_path}/new.d/")
    assert "an answer" in (tmp_path / "new.d" / file).read_text("utf-8")


def test_show_leads_with_a_presentation(tmp_path):
    state = tq.ABMCTSA().init_tree()
    state.presentation = vis.Presentation("Deliberation", "It was the cache.")
    tq.save(state, tmp_path / "run.db")
    shown = command("show", tmp_path / "run.db")
    assert shown.startswith("Deliberation: ") and "\nIt was the cache.\n" in shown


ANSWERS = ["=1+1", " @SUM(A1)", "-2+3", "\t=1", 'a, "quoted"\r\nline é 木', "\0\ud800"]


@pytest.fixture
def result(tmp_path):
    """The error, and the other kinds of metric and note, come too late for a table to guess."""
    answers = iter([*ANSWERS, *["plain"] * 120])

    def generate(parent):
        answer = next(answers, None)
        if answer is None:
            add_notes(prompt={"role": "user"}, late=True)
            raise RuntimeError("=failed")
        return tq.Outcome(
            Trap(answer) if answer == "plain" else answer,
            -0.5,
            0.25,
            metrics={"tests": 3},
            notes={"prompt": "+p"},
        )

    return tq.search(generate, budget=127, checkpoint=tmp_path / "run.db", task="=task")


def test_export_keeps_text_as_text(result, tmp_path):
    assert command("export", tmp_path / "run.db").strip() == str(tmp_path / "run.csv")
    with open(tmp_path / "run.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["answer"] for row in rows[:6]] == [
        *("'=1+1", "' @SUM(A1)", "'-2+3", "'\t=1", 'a, "quoted"\nline é 木', "\\x00\\ud800")
    ]
    first = [rows[0][name] for name in ("task", "score", "cost", "metrics.tests", "notes.prompt")]
    assert first == ["'=task", "-0.5", "0.25", "3.0", "'+p"]
    assert len(rows) == 127 and (rows[-1]["status"], rows[-1]["cost"]) == ("failed", "")

    command("export", tmp_path / "run.db", "-o", tmp_path / "calls.jsonl")
    rows = list(map(json.loads, (tmp_path / "calls.jsonl").read_bytes().splitlines()))
    assert [row["answer"] for row in rows[:6]] == ANSWERS
    for row, record in zip(rows, result.records, strict=True):
        node = (
            (None, None) if record.node is None else (result.tree.get_node(record.node).depth, -0.5)
        )
        assert (row.pop("depth"), row.pop("estimate"), row.pop("estimate_error")) == (*node, None)
        assert row == {**asdict(record), "task": "=task", "answer": row["answer"]}
    assert ".csv or .jsonl" in command("export", tmp_path / "run.db", "-o", tmp_path / "calls.xls")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_records_make_a_data_frame(library, result):
    table = pytest.importorskip(library).DataFrame(result.records.columns())
    assert len(table) == 127 and table["cost"].sum() == result.cost
    assert table["metrics.tests"].sum() == 3 * 126 and "=failed" in table["error"][126]
    assert [table["notes.prompt"][row] for row in (0, 126)] == ["+p", '{"role": "user"}']

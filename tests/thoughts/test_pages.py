"""The manual's pages and the examples, run against the loopback server, and what they write."""

import re

import pytest
from click.testing import CliRunner

import treequest as tq
from support import ROOT, outline, run_examples, run_python
from thoughts.panel import CASE, LENSES, Panel
from treequest.cli import main
from treequest.thoughts import beam_search, deliberate


def test_the_page_on_models(server, tmp_path):
    printed = run_examples(ROOT / "docs" / "models.md", tmp_path)
    assert "Usage(calls=2, input_tokens=200, output_tokens=40" in printed
    assert len(server.requests) >= 2 + 16 + 20


def test_the_page_on_thoughts(server, tmp_path):
    assert "What pruning lost" in run_examples(ROOT / "docs" / "thoughts.md", tmp_path)
    assert {page.name for page in tmp_path.glob("*.html")} == {"bread.html", "beam.html"}


def test_the_guide_to_weighing_hypotheses(server, tmp_path):
    guide = ROOT / "docs" / "guides" / "hypotheses.md"
    first = run_examples(guide, tmp_path)
    assert "finished after 8 calls" in first
    assert (run_examples(guide, tmp_path), len(server.requests)) == (first, 8)


@pytest.mark.parametrize(("name", "finding"), [("behaviour", "Summary"), ("incident", "Cause")])
def test_the_examples(server, tmp_path, name, finding):
    printed = run_python(ROOT / "examples" / f"deliberate_{name}.py", "any-model", cwd=tmp_path)
    assert f"Conclusion\n  {finding}: " in printed
    assert f"{finding}: " in (tmp_path / f"{name}.html").read_text("utf-8")
    assert len(server.requests) == 10


def test_a_deliberations_page_has_the_branches_the_winner_and_the_conclusion(tmp_path):
    result = deliberate(f"{CASE}<script>alert(1)</script>", LENSES, Panel())
    result.render(tmp_path / "own", annotations={"Baker": "a-note"})
    tq.render(result, tmp_path / "plain", format="html")
    own, plain = ((tmp_path / f"{name}.html").read_text("utf-8") for name in ("own", "plain"))
    expected = [*(f"argument-of-{lens}" for lens in LENSES), "(heat, kept)", "summary-of-heat"]
    assert all(text in page for text in expected for page in (own, plain))
    assert "a-note" in own
    assert "<script>alert" not in own


def test_the_commands_read_a_workflows_checkpoint(tmp_path, monkeypatch):
    def command(*words):
        done = CliRunner().invoke(main, words)
        assert done.exit_code == 0, done.output
        return done.output

    monkeypatch.chdir(tmp_path)
    deliberate(CASE, LENSES, Panel(), checkpoint="bread.db", budget=6)
    assert "no conclusion yet.\nIt reached its budget" in command("show", "bread.db")
    deliberate(CASE, LENSES, Panel(), checkpoint="bread.db")
    shown = command("show", "bread.db")
    assert shown.startswith("Deliberation: 4 nodes, 10 calls")
    assert shown.index("Summary: summary-of-heat") < shown.index("name-of-heat (heat, kept)")
    command("render", "bread.db")
    page = (tmp_path / "bread.html").read_text("utf-8")
    assert re.search(r'"title": ?"Deliberation", ?"lead": ?"Summary: .*?"chart": ?false', page)

    beam_search(
        9, lambda n: [n - 1], list, steps=3, breadth=1, checkpoint="beam.db", task="countdown"
    )
    assert "1. score 6 (node 2, depth 3)" in command("show", "beam.db")


def test_results_are_saved_and_loaded(tmp_path):
    beam = beam_search(1, lambda n: [n * 2, n * -3], list, steps=3, breadth=2)
    for result in (beam, deliberate(CASE, LENSES, Panel())):
        tq.save(result, tmp_path / "run.db")
        loaded = tq.load(tmp_path / "run.db")
        assert outline(loaded) == outline(result)
        assert loaded.tree.root.state == result.tree.root.state

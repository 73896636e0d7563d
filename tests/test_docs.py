"""The docs' examples, their links, the example program and the shipped types."""

import re
import subprocess
import sys

import pytest

from support import ROOT, run_examples, run_python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# Their examples need a model server or a sandbox, and are run in the folders that have those.
NEED_A_SERVER = {
    *("README.md", "code.md", "models.md", "sandbox.md", "thoughts.md"),
    *("code-against-tests.md", "dataset.md", "faster-program.md", "hypotheses.md", "judge.md"),
    "prompt.md",
}
RUNNABLE = [
    it for it in PAGES if "```python" in it.read_text("utf-8") and it.name not in NEED_A_SERVER
]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]


def test_the_game24_example(tmp_path):
    printed = run_python(ROOT / "examples/game24.py", "1 1 1 1", "4 5 6 10", cwd=tmp_path)
    assert "1 1 1 1: no solution found in 5000 calls" in printed and "Solved 1 of 2." in printed
    [expression] = re.findall(r"4 5 6 10: ([-+*/()\d ]+) = 24", printed)
    assert eval(expression) == pytest.approx(24)
    assert sorted(map(int, re.findall(r"\d+", expression))) == [4, 5, 6, 10]
    assert (tmp_path / "game24.html").stat().st_size > 10_000


def test_a_users_state_type_flows_through_mypy(tmp_path):
    (tmp_path / "typed.py").write_text("""
from typing import assert_type
import treequest as tq

class Draft: ...

def generate(parent: Draft | None) -> tuple[Draft, float]:
    return Draft(), 0.5

async def priced(parent: Draft | None) -> tq.Outcome[Draft]:
    return tq.Outcome(Draft(), 0.5, cost=1)

algo = tq.ABMCTSA[Draft]()
state = algo.step(algo.init_tree(), {"a": generate})
assert_type(state.tree.root.state, Draft | None)
assert_type(algo.ask(state, ["a"])[1].parent_state, Draft | None)
assert_type(tq.top_k(state, algo, 1), list[tuple[Draft, float]])
assert_type(tq.search(generate, budget=1).best_state, Draft | None)
assert_type(tq.search({"a": generate}, budget=1).best_path, list[Draft])
assert_type(tq.search(priced, budget=1).best_state, Draft | None)
tq.search(lambda parent, context: "an answer", score=len, budget=1)
algo.tell(state, "id", ("not a draft", 0.5))  # type: ignore[arg-type]
tq.search(generate, budgets=1)  # type: ignore[call-overload]
""")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "typed.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout

"""The guide to writing under a judge, against a loopback server whose ratings vary."""

import random
import re

import treequest as tq
from support import ROOT, run_examples


def test_the_guide_returns_a_text_that_is_rated_honestly(server, tmp_path):
    rng = random.Random(0)

    def answer(request):
        if "response_format" not in request:
            return f"A text worth {rng.uniform(4, 7):.2f}."
        [worth] = re.findall(r"worth (\d\.\d+)", request["messages"][-1]["content"])
        return {"critique": "Be plainer.", "rating": round(float(worth) + rng.uniform(-1.5, 1.5))}

    server.answer = answer
    printed = run_examples(ROOT / "docs" / "guides" / "judge.md", tmp_path)
    best = tq.load(tmp_path / "announcement.db").tree.best()
    assert printed.startswith(f"{best.state.text}\nRated {best.estimate:.1f}, ")
    assert printed.count("Be plainer.") == best.measurements >= 2
    assert abs(best.estimate - float(best.state.text[-5:-1])) < 1.5
    assert len(server.requests) > 2 * (len(best.path()[0].get_subtree_nodes()) - 1)
    assert (tmp_path / "announcement.html").exists()

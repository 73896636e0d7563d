"""The guide to datasets, against a server whose small model knows only small numbers."""

import re

from support import ROOT, run_examples


def test_the_guide_runs_and_resumes(server, tmp_path):
    def answer(request):
        number = int(re.search(r"Write (\d+)", request["messages"][-1]["content"])[1])
        if "small" in request["model"] and number > 2000:
            return "3 * 7"
        factor = next(it for it in range(2, number) if number % it == 0)
        return f"{factor} * {number // factor}"

    server.answer = answer
    printed = run_examples(ROOT / "docs/guides/dataset.md", tmp_path)
    assert "6 problems, 6 solved" in printed and "factor 1022117 1009 * 1013" in printed
    requests = len(server.requests)
    assert run_examples(ROOT / "docs/guides/dataset.md", tmp_path) == printed
    assert len(server.requests) == requests

"""The guide to prompts, against a server that obeys only a prompt which names both replies."""

import re

from support import ROOT, run_examples


def test_the_guide_improves_the_held_out_score(server, tmp_path):
    def answer(request):
        first, last = request["messages"][0], request["messages"][-1]["content"]
        if first["role"] != "system":
            return "Reply yes or no." if "not 'yes'" in last or "not 'no'" in last else "Be brief."
        if "yes or no" not in first["content"]:
            return "That depends."
        return "no" if int(re.search(r"\d+", last)[0]) % 2 else "yes"

    server.answer = answer
    printed = run_examples(ROOT / "docs/guides/prompt.md", tmp_path)
    assert printed.startswith("Reply yes or no.\n")
    assert "1 on 20 held-out examples, against 0 for the start" in printed

"""The guides and the HumanEval example, against a server on loopback."""

import gzip
import json
import re
import shlex
from pathlib import Path

from llm.chat_server import reply
from support import ROOT, run_examples, run_python

GUIDES = ROOT / "docs" / "guides"

SECONDS = """```python
import re
def seconds(text):
    return sum(int(n) * {"h": 3600, "m": 60, "s": 1}[u] for n, u in re.findall(r"(\\d+)(.)", text))
```"""
PRIMES = """```python
def count_primes(limit):
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))
```"""


def test_code_against_tests(project, server):
    server.will_send("I cannot say.", "def seconds(text): return 45", SECONDS)
    printed = run_examples(GUIDES / "code-against-tests.md", project)
    assert "100% of the tests pass after 3 calls" in printed and "2 of 2 tests pass" in printed


def test_the_readme(project, server):
    answers = iter(["def seconds(text): return 45", SECONDS])

    def priced(request):
        # Under a cap, a small request first finds the price of a model that has none.
        response = reply(next(answers) if "duration" in server.prompts[-1] else "1 2 3")
        response.body["usage"]["cost"] = 2**-10
        return response

    server.answer = priced
    printed = run_examples(ROOT / "README.md", project)
    assert printed == f"{SECONDS} {len(server.requests) * 2**-10}\n"


def test_speed_up_a_repository(treequest, server):
    page = (GUIDES / "faster-program.md").read_text("utf-8")
    Path("primes").mkdir()
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.S):
        Path(name).write_text(code)
    [commands] = re.findall(r"```sh\n(.*?)```", page.replace("\\\n", ""), re.S)
    server.will_send("def count_primes(limit): return 669")
    server.answer = lambda request: PRIMES
    printed = "".join(treequest(*shlex.split(line)[1:]) for line in commands.splitlines())
    assert "95% interval" in printed and "tottime" in server.prompts[0]
    assert "n**0.5" in Path("primes/count.py").read_text()


def test_the_humaneval_example(project, server):
    with gzip.open("problems.jsonl.gz", "wt") as file:
        for number in (1, 2):
            row = {"task_id": f"made-up/{number}", "entry_point": "f", "prompt": "def f(): ...\n"}
            test = f"def check(candidate):\n    assert candidate() == {number}"
            print(json.dumps({**row, "test": test}), file=file)
    server.answer = lambda request: "```python\ndef f(): return 1\n```"
    models = ["--model", "small", server.url, 1e4, "--model", "large", server.url, 1e4]
    printed = run_python(
        ROOT / "examples/humaneval.py", "problems.jsonl.gz", *models, "--budget", 4
    )
    assert printed.splitlines()[-1].split() == ["4", "4.8000", "1"]

"""`treequest improve` with a scripted model: on a large file, and on a real package.

python benches/improve.py edits            the checkpoint of 1,000 small edits to a 200 kB file
python benches/improve.py sqlparse WHEEL   speeds up that wheel's code, and applies the result
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from llm.chat_server import ChatServer

CHECK = """
import sqlparse
text = "select a, count(*) from t where b in (1, 2) group by a; -- end"
assert [token.value for token in sqlparse.parse(text)[0].flatten()][:3] == ["select", " ", "a"]
assert len(sqlparse.split("select 1; select ';'")) == 2
assert sqlparse.parse("select f(a) as b")[0].tokens[-1].get_alias() == "b"
"""
BENCH = """
import sqlparse, time
start = time.process_time()
for n in range(30):
    sqlparse.parse(f"select a{n}, max(b), c + 1 from t join u on t.id = u.id where d = 'x';" * 8)
print(time.process_time() - start)
"""
# Its digest depends on every token, so a faster parser must give the very same trees.
COMPARE = """
import hashlib, sqlparse
texts = ["insert into t (a, b) values (1, 'x')", "select case when a then 1 end from (select 2)"]
trees = [[(repr(t.ttype), t.value) for t in sqlparse.parse(text)[0].tokens] for text in texts]
digest = hashlib.sha256(repr(trees).encode()).hexdigest()
"""
_EACH_PATTERN = "            for rexmatch, action in self._SQL_REGEX:"
_NEXT_BY = "        return self._token_matching(lambda tk: imt(tk, i, m, t), idx, end)"
SOUND = [
    (
        "sqlparse/lexer.py",
        _EACH_PATTERN,
        f"""\
            if char == ' ':
                yield tokens.Whitespace, char
                continue
{_EACH_PATTERN}""",
    ),
    (
        "sqlparse/sql.py",
        _NEXT_BY,
        """\
        for index, token in enumerate(self.tokens[idx:end], idx):
            if imt(token, i, m, t):
                return index, token
        return None, None""",
    ),
    (
        "sqlparse/engine/grouping.py",
        "        if recurse and token.is_group and not isinstance(token, cls):",
        """\
        if (recurse and token.is_group and not isinstance(token, cls)
                and (len(token.tokens) > 1 or token.tokens[0].is_group)):""",
    ),
]
FAILS_THE_TEST = ("sqlparse/engine/grouping.py", "        func(stmt)", "        pass")
FAILS_ONLY_VALIDATION = (
    "sqlparse/engine/grouping.py",
    "        func(stmt)",
    """\
        if func in (group_parenthesis, group_functions, group_identifier, group_as):
            func(stmt)""",
)
IDEAS = [FAILS_THE_TEST, *SOUND, FAILS_ONLY_VALIDATION]


def edit(name: str, old: str, new: str) -> str:
    return f"{name}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def treequest(folder: Path, *arguments: str) -> tuple[float, float]:
    """Its seconds of processor time, and its most megabytes."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", "treequest", *arguments]
    process = subprocess.Popen(command, cwd=folder, env={**os.environ, "PATH": path})
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def improve(folder: Path, answer: Callable[[str], str], *arguments: str) -> None:
    with ChatServer() as server:
        server.answer = lambda request: answer(server.requests.pop()["messages"][-1]["content"])
        model = ["--model", "scripted", "--base-url", server.url, "--price", "1/4"]
        treequest(folder, "improve", *arguments, *model)


def many_edits(folder: Path, count: int) -> None:
    """Every edit is a gain, so the lineage is as deep, and its patches as long, as they can be."""
    rng = random.Random(0)
    lines = [f"part_{number} = '{rng.getrandbits(96):024x}'" for number in range(5000)]
    (folder / "large.py").write_text("\n".join(lines) + "\n")
    order = iter(rng.sample(lines, count))

    def answer(prompt: str) -> str:
        line = next(order)
        return edit("large.py", line, f"{line}  # done")

    options = ["--eval", "grep -c done large.py || true", "--trust-evaluator", "--no-sandbox"]
    improve(folder, answer, "large.py", *options, "--budget", str(count))
    start = time.perf_counter()
    seconds, megabytes = treequest(folder, "show", ".treequest/improve.db")
    wall = time.perf_counter() - start
    size = (folder / ".treequest/improve.db").stat().st_size
    print(f"{count} edits to {(folder / 'large.py').stat().st_size:,} bytes: {size / 1e6:.1f} MB")
    print(f"show: {seconds:.2f} s of processor time, {wall:.2f} s in all, {megabytes:.0f} MB")


def speed_up_sqlparse(folder: Path, wheel: Path) -> None:
    zipfile.ZipFile(wheel).extractall(folder)
    (folder / "hidden").mkdir()
    (folder / "check.py").write_text(CHECK)
    (folder / "bench.py").write_text(BENCH)
    digest = subprocess.check_output([sys.executable, "-c", f"{COMPARE}print(digest)"], cwd=folder)
    (folder / "hidden/compare.py").write_text(
        f"{COMPARE}assert digest == {digest.decode().strip()!r}"
    )
    replies = iter(IDEAS)

    def answer(prompt: str) -> str:
        """The next idea, together with the sound ones before it that this version lacks."""
        idea = next(replies)
        sound = [one for one in IDEAS[: IDEAS.index(idea)] if one in SOUND and one[2] not in prompt]
        return "".join(edit(*one) for one in [*sound, idea])

    options = ["--test", "python check.py", "--eval", "python bench.py", "--minimize"]
    options += ["--hide", "hidden"]
    options += ["--validate", "PYTHONPATH=. python hidden/compare.py"]
    options += ["--profile", "python -m cProfile -s tottime bench.py"]
    improve(folder, answer, "sqlparse/", *options, "--budget", str(len(IDEAS)))
    treequest(folder, "apply")
    for script in ("check.py", "hidden/compare.py"):
        subprocess.run([sys.executable, script], cwd=folder, env={"PYTHONPATH": "."}, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["edits", "sqlparse"])
    parser.add_argument("wheel", nargs="?", type=Path, help="from `pip download sqlparse==0.6.1`")
    parser.add_argument("--count", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.case == "edits":
            many_edits(Path(name), arguments.count)
        else:
            speed_up_sqlparse(Path(name), arguments.wheel)

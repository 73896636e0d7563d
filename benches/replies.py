"""CPU time to read a reply, at two sizes. Linear time makes the last column about 4."""

import contextlib
import difflib
import time
from collections.abc import Callable

from treequest.code import EditError
from treequest.code.changes import read_changes


def program(count: int, added: int = 0) -> str:
    return "".join(
        f"def f{n}(x):\n    return x + {n + added * (n % 100 == 0)}\n" for n in range(count)
    )


def edit(old: str, new: str) -> str:
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def block(code: str) -> str:
    return f"```python\n{code}```\n"


def diff() -> str:
    old, new = (program(2000, added).splitlines(keepends=True) for added in (0, 1))
    return "".join(difflib.unified_diff(old, new, "a/x.py", "b/x.py"))


# From a size to a file and a reply.
CASES: dict[str, Callable[[int], tuple[str, str]]] = {
    "whole file": lambda n: (program(n), block(program(n, 1))),
    "diff of 20 hunks": lambda n: (program(n), diff()),
    "edit with no indentation": lambda n: (program(n), edit("return x + 7\n", "return 0\n")),
    "long edit that nearly matches": lambda n: ("a\n" * 9 * n, edit("a\n" * n + "b\n", "")),
    "a program and many examples": lambda n: (
        program(9),
        block(program(n)) + block("def f1(): 0\n") * n,
    ),
    "many edits": lambda n: (
        program(n),
        "".join(edit(f"def f{k}(x):\n", f"def g{k}(x):\n") for k in range(0, n, 100)),
    ),
    "open fences": lambda n: (program(9), "```a\n" * 9 * n),
    "open edits": lambda n: (program(9), "<<<<<<< SEARCH\n" * 9 * n),
    "open markers": lambda n: (program(9), block("# EVOLVE-BLOCK-START\n" * n + program(9))),
    "long lines": lambda n: (
        program(9),
        block("".join(c * 9 * n + "\n" for c in " #\"'`.:") + program(9)),
    ),
}


def seconds(old: str, reply: str) -> float:
    start = time.process_time()
    with contextlib.suppress(EditError):
        read_changes({"x.py": old}, reply)
    return time.process_time() - start


if __name__ == "__main__":
    for name, case in CASES.items():
        small, large = (min(seconds(*case(size)) for _ in range(3)) for size in (7000, 28000))
        print(f"{name:32} {small * 1000:8.1f} ms {large * 1000:8.1f} ms {large / small:5.1f}")

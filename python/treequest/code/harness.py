"""Runs inside the sandbox, as a script: loads a candidate, and reports on each test as it ends."""

import ast
import faulthandler
import json
import os
import sys
import traceback
import types
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

_CANDIDATE = "candidate.py"
_TEST = "<test>"
_LONGEST_PART = 500
_LEFT_SIDE = "_left_side_of_assert"


def run_test(test: str, names: dict[str, Any]) -> None:
    """A bare `assert f(x) == y` that fails is made to say what `f(x)` was."""
    tree = ast.parse(test)
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare) and not node.msg:
            node.test.left = ast.NamedExpr(ast.Name(_LEFT_SIDE, ast.Store()), node.test.left)
            node.msg = ast.parse(f"f'the left side is {{{_LEFT_SIDE}!r}}'", mode="eval").body
    exec(compile(ast.fix_missing_locations(tree), _TEST, "exec"), dict(names))


def describe(error: BaseException, test: str) -> str:
    """The test as far as the statement that failed, the error, and its place in the candidate."""
    innermost = {frame.filename: frame for frame in traceback.extract_tb(error.__traceback__)}
    text = "".join(traceback.format_exception_only(error)).strip()[:_LONGEST_PART]
    if frame := innermost.get(_CANDIDATE):
        text += f" (line {frame.lineno}: {frame.line!s:.{_LONGEST_PART}})"
    if frame := innermost.get(_TEST):
        test = "\n".join(test.split("\n")[: frame.end_lineno])
    return f"{test[-_LONGEST_PART:]}\n{text}".strip()


def main() -> None:
    job = json.loads(Path("job.json").read_bytes())
    os.remove("job.json")
    # What the candidate prints goes to standard error, apart from the reports.
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # It is not `__main__`, so that a demonstration at the end of the file does not run.
    module = sys.modules["candidate"] = types.ModuleType("candidate")
    process_id = os.getpid()

    def load() -> None:
        exec(job["setup"], vars(module))
        exec(compile(Path(_CANDIDATE).read_bytes(), _CANDIDATE, "exec"), vars(module))

    def passes(step: Callable[[], None], test: str = "") -> bool:
        faulthandler.dump_traceback_later(job["timeout"], exit=True)
        try:
            step()
            problem = ""
        except BaseException as error:
            problem = describe(error, test)
        if os.getpid() != process_id:  # A forked copy must not report as well.
            os._exit(0)
        print(job["tag"] + json.dumps(problem), file=reports, flush=True)
        return not problem

    if passes(load):
        for test in job["tests"]:
            passes(partial(run_test, test, vars(module)), test)
    os._exit(0)  # The candidate's threads are not waited for.


if __name__ == "__main__":
    main()

"""Scorers that run a model's code: by any command, or against a list of Python tests."""

import functools
import json
import secrets
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

from treequest import _checks
from treequest.calls.outcome import Outcome
from treequest.code.evaluation import (
    Evaluation,
    command_line,
    ending_of,
    read_evaluation,
    shortened,
)
from treequest.code.process import Run
from treequest.code.replies import extract_code
from treequest.code.sandbox import PathLike, Project, Sandbox
from treequest.code.source import decode, encode_like, locate
from treequest.redaction import redact

_FAILURES_SHOWN = 3
_FAILURE_LENGTH = 600


class _Scorer(ABC):
    suffix = ".py"

    @abstractmethod
    def evaluate(self, program: str) -> Evaluation:
        """Runs `program`, which is bare code and not a model's whole reply.

        >>> UnitTestScorer(["assert double(2) == 4"]).evaluate("double = lambda x: 2 * x").feedback
        '1 of 1 tests pass.'
        """

    def __call__(self, reply: str) -> Outcome[str]:
        """Scores the code in `reply`, as `refiner` takes it: the outcome's state is feedback."""
        evaluation = self.evaluate(extract_code(reply, suffix=self.suffix))
        return Outcome(evaluation.feedback, evaluation.score, metrics=evaluation.metrics)


class CommandScorer(_Scorer):
    """Scores a candidate by a shell command, which sees it in place of `file`.

    The command's last line is the score: a number, or JSON with `score` and optional `feedback`
    and `metrics`. With no score, success scores 1, and failure leaves the candidate unscored.

    >>> _ = Path("solve.py").write_text("print(1)")
    >>> CommandScorer("solve.py", "python3 solve.py").evaluate("print(6 * 7)").score
    42.0

    Args:
        file: the program that candidates replace. It is never changed.
        command: the evaluator, in any language.
        folder: where it runs. By default the current folder, or else the one that holds `file`.
        hide: files and folders in it that the evaluator, and so the candidate, must not see.
        sandbox: the limits and openings. By default, `Sandbox()`.
    """

    def __init__(
        self,
        file: PathLike,
        command: str,
        *,
        folder: PathLike | None = None,
        hide: Iterable[PathLike] = (),
        sandbox: Sandbox | None = None,
    ) -> None:
        if not _checks.text("command", command).strip():
            raise ValueError("the evaluator's command must not be empty")
        given = Path(folder or "", Path(file).expanduser()).expanduser()
        self._original = given.read_bytes()
        decode(given, self._original)
        self.command = command
        self.folder = Path(folder or "").expanduser().resolve()
        self.file = locate(given, self.folder)
        if not self.file.is_relative_to(self.folder):
            if folder is not None:
                raise ValueError(f"{self.file} is not inside {self.folder}")
            self.folder = self.file.parent
        self.suffix = self.file.suffix
        if isinstance(hide, str):
            raise TypeError("hide must be a list, even of one path")
        hidden = [Path(folder or "", path).expanduser().resolve() for path in hide]
        self.project = Project(self.folder, editable=[self.file], leave_out=hidden, sandbox=sandbox)

    @property
    def name(self) -> str:
        """The file's path from the folder."""
        return self.file.relative_to(self.folder).as_posix()

    def run(self, program: str) -> Run:
        """The evaluator's exit code and output, unread.

        >>> _ = Path("solve.py").write_text("print(1)")
        >>> CommandScorer("solve.py", "python3 solve.py").run("raise SystemExit(3)").exit_code
        3
        """
        return self.project.run(self.command, {self.name: encode_like(self._original, program)})

    def evaluate(self, program: str) -> Evaluation:
        return read_evaluation(self.run(program))


class UnitTestScorer(_Scorer):
    """Scores Python code by the share of `tests` that pass. The first failures are the feedback.

    Code that does not load is unscored. It runs in an empty folder, with this interpreter.

    >>> score = UnitTestScorer(["assert double(2) == 4", "assert double(0) == 0"])
    >>> score.evaluate("def double(x): return x + 2").score
    0.5

    Args:
        tests: pieces of Python, such as `assert` statements. One passes if it does not raise.
        setup: Python to run before the candidate, such as imports and helpers.
        timeout: seconds per test. The sandbox's own timeout covers them all.
        sandbox: the limits and openings. By default, `Sandbox()`.
    """

    def __init__(
        self,
        tests: Sequence[str],
        *,
        setup: str = "",
        timeout: float = 5.0,
        sandbox: Sandbox | None = None,
    ) -> None:
        if isinstance(tests, str):
            raise TypeError("tests must be a list, even of one test")
        self.tests = [_checked_python(f"test {n}", test) for n, test in enumerate(tests, 1)]
        if not self.tests:
            raise ValueError("tests must not be empty")
        self.setup = _checked_python("setup", setup)
        self.timeout = _checks.number("timeout", timeout, minimum=0.001)
        self.sandbox = sandbox or Sandbox()
        _empty_project(self.sandbox)  # Refuses now, before any call is paid for.
        self.score_settings = [self.tests, self.setup, self.timeout, repr(self.sandbox)]

    def evaluate(self, program: str) -> Evaluation:
        deadline = time.monotonic() + self.sandbox.timeout
        errors: list[str] = []
        # A test that hangs or crashes takes the process with it, so a new one runs the rest.
        while len(errors) < len(self.tests) and (seconds := deadline - time.monotonic()) > 0:
            (load_error, *test_errors), run = self._run(program, self.tests[len(errors) :], seconds)
            if load_error and not errors:
                return Evaluation(
                    None, redact(f"The code does not load.\n{load_error}"), metrics={}
                )
            errors += test_errors or [load_error]
            if run.stopped:
                break
        passed = errors.count("")
        failures = [error for error in errors if error]
        if len(errors) < len(self.tests):
            failures.append("A limit was reached before the other tests could run.")
        summary = f"{passed} of {len(self.tests)} tests pass." + " These fail:" * bool(failures)
        feedback = "\n\n".join([summary, *failures[:_FAILURES_SHOWN]])
        return Evaluation(passed / len(self.tests), redact(feedback), metrics={})

    def _run(self, program: str, tests: list[str], seconds: float) -> tuple[list[str], Run]:
        """The error of loading, and of each test that was started. An empty one is a pass."""
        tag = secrets.token_hex(8)
        job = {"tag": tag, "setup": self.setup, "tests": tests, "timeout": self.timeout}
        harness = resources.files(__package__).joinpath("harness.py").read_bytes()
        files = {"candidate.py": program, "job.json": json.dumps(job)}
        command = command_line(sys.executable, "-B", "harness.py")
        project = _empty_project(self.sandbox)
        run = project.run(command, {**files, "harness.py": harness}, timeout=seconds)
        # The last piece is a line that was cut short, or nothing.
        lines = run.stdout.split("\n")[:-1]
        errors = [json.loads(line.removeprefix(tag)) for line in lines if line.startswith(tag)]
        if len(errors) <= len(tests) and not any(errors[:1]):
            ending = ending_of(Run(run.exit_code, "", run.stderr, run.stopped))
            hung = f"It took more than {self.timeout:g} s." if "Timeout (" in run.stderr else ""
            parts = [tests[len(errors) - 1]] if errors else []
            parts.append(hung or ending or "It ended the program.")
            errors.append("\n".join(shortened(part.strip(), _FAILURE_LENGTH) for part in parts))
        return errors[: len(tests) + 1], run


@functools.lru_cache(maxsize=16)
def _empty_project(sandbox: Sandbox) -> Project:
    """Shared, because a dataset has a scorer per problem."""
    return Project(None, sandbox=sandbox)


def _checked_python(name: str, code: str) -> str:
    try:
        compile(_checks.text(name, code), name, "exec")
    except SyntaxError as error:
        raise ValueError(f"{name} is not Python: {error.msg}, in {error.text!r}") from None
    return code

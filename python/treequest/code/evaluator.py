"""The scorer of `treequest improve`: it runs the user's commands on a candidate."""

import itertools
import re
import shutil
import statistics
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import resources
from pathlib import PurePath

from treequest import _core
from treequest.code.candidate import Candidate, Files, Scope
from treequest.code.evaluation import (
    Evaluation,
    command_line,
    read_evaluation,
    read_test,
)
from treequest.code.process import CutShortError, Run
from treequest.code.source import decode

_FUNCTION = re.compile(r"([^\s:]+\.py):(\w+)")
# By a script's suffix.
_EXIT = {".py": "raise SystemExit", ".sh": "exit 0", ".js": "process.exit(0)", ".rb": "exit"}
_CALL_TO_EXIT = re.compile(r"\b(_?exit|quit)(?=\(| \d)|(?<=raise )SystemExit")
# An error in each of those languages, but only once it is reached.
_TRIPWIRE = "the_program_must_not_exit"
_EXITS_EARLY = "It exits, which ends the evaluator before its checks. Do not exit or run tests."


@dataclass(frozen=True)
class Command:
    option: str
    text: str

    @property
    def sees_hidden_files(self) -> bool:
        return self.option == "--validate"

    def read(self, run: Run, must_succeed: bool = False) -> Evaluation:
        if self.option in ("--test", "--time", "--profile") or (
            self.sees_hidden_files and run.exit_code
        ):
            return read_test(run)
        return read_evaluation(run, must_succeed)


@dataclass
class Verdict:
    """`winner` is the original, unless a candidate is confirmed or the trial was skipped."""

    winner: Candidate
    is_confirmed: bool = True
    is_from_earlier_run: bool = False
    finding: _core.Finding | None = None
    validation: Evaluation | None = None
    left_out: list[str] = field(default_factory=list)
    """A reason for each candidate that could not win."""


class Turns:
    """Work may overlap, but a timed run waits until it is alone, and nothing starts meanwhile."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._room = threading.Condition()
        self._inside = 0

    @contextmanager
    def take(self, alone: bool = False) -> Iterator[None]:
        if alone:
            with self._door, self._room:
                self._room.wait_for(lambda: not self._inside)
                yield
            return
        with self._door, self._room:
            self._inside += 1
        try:
            yield
        finally:
            with self._room:
                self._inside -= 1
                self._room.notify_all()


class Evaluator:
    """`commands` has those of --eval, --test, --time, --validate and --profile that were given."""

    def __init__(self, scope: Scope, commands: dict[str, str], minimize: bool, noisy: bool) -> None:
        self.scope = scope
        self.commands = {option: Command(option, text) for option, text in commands.items()}
        self.test = self.commands.get("--test")
        self.validation = self.commands.get("--validate")
        self.main = next(
            self.commands[key] for key in ("--time", "--eval", "--test") if key in commands
        )
        self.minimize = minimize or "--time" in commands
        self.noisy = noisy or "--time" in commands
        self.turns = Turns()
        self.original = Evaluation(None)
        self.original_validation = Evaluation(None)
        self.solution: Verdict | None = None
        self.is_solved = threading.Event()
        self.unused_runs: dict[Command, Run] = {}
        """Of the original, from the checks at the start."""
        self._must_succeed = False
        self._prints_scores = False
        self._best: float | None = None
        self._passed: set[tuple[Command, str]] = set()
        self._exit_passes: dict[tuple[Command, str], bool] = {}
        self._claims = itertools.count(1)

    def merit(self, score: float) -> float:
        """Higher is better. Applied to a merit, it gives the score back."""
        return 0.0 - score if self.minimize else score

    def beats(self, score: float, other: float | None) -> bool:
        return other is None or self.merit(score) > self.merit(other)

    def shell_command(self, command: Command) -> str:
        if not (function := _FUNCTION.fullmatch(command.text)):
            return command.text
        python = "python" if shutil.which("python") else "python3"
        harness = resources.files(__package__).joinpath("function_harness.py").read_text()
        return command_line(python, "-c", harness, *function.groups(), self.scope.paths[0])

    def run(self, command: Command, changes: Files) -> Run:
        if not changes and command in self.unused_runs:
            return self.unused_runs.pop(command)
        run = partial(self.scope.project.run, reveal=command.sees_hidden_files)
        with self.turns.take(alone=command.option == "--time"):
            try:
                return run(self.shell_command(command), changes)
            except CutShortError:
                return run(self.shell_command(command), changes)

    def score(self, candidate: Candidate) -> Evaluation:
        """As `measure`, but a program is solved only once that is confirmed."""
        if candidate.rejection:
            return Evaluation(None, candidate.rejection)
        evaluation = self.measure(candidate)
        if not evaluation.solved:
            return self._steadied(candidate, evaluation)
        if failure := self.first_failure(self.main, candidate):
            return failure
        validation = self.validate(candidate)
        if candidate.patch and not self.holds_up(validation):
            return Evaluation(None, "It passes, but fails on cases that are kept hidden.")
        self.solution = self.solution or Verdict(
            Candidate(candidate.patch, evaluation=evaluation), validation=validation
        )
        self.is_solved.set()
        score = float(not self.minimize)
        if self._best is not None and not self.beats(score, self._best):
            # Failing runs may print scores on any scale, and this must lead them.
            score = self._best + self.merit(1)
        return evaluation._replace(score=score)

    def _steadied(self, candidate: Candidate, first: Evaluation) -> Evaluation:
        """With noise, one that would lead gets the median of three, so that luck steers less."""
        if first.score is None or not self.beats(first.score, self._best):
            return first
        scores = [first.score]
        while self.noisy and len(scores) < 3:
            again = self.measure(candidate)
            if again.score is None or again.solved:
                return Evaluation(None, f"{again.text}\nIt works only some of the time.".strip())
            scores.append(again.score)
        if self.beats(score := statistics.median(scores), self._best):
            self._best = score
        return first._replace(score=score)

    def measure(self, candidate: Candidate) -> Evaluation:
        """One fresh result. A program that has passed its test is not tested again."""
        changes = self.scope.changes(candidate)
        if (
            self.test
            and self.test is not self.main
            and (self.test, candidate.program) not in self._passed
        ):
            tested = self._evaluate(self.test, candidate, changes)[0]
            if not tested.solved:
                return tested
        evaluation, run = self._evaluate(self.main, candidate, changes)
        if evaluation.solved and self.main.option == "--time":
            return Evaluation(run.seconds, evaluation.text)
        if evaluation.solved and self._prints_scores:
            text = f"{evaluation.text}\nIt ended before the evaluator printed a score."
            return Evaluation(None, text.strip())
        if evaluation.score is not None and not evaluation.solved and not run.exit_code:
            self._prints_scores = True
            self._must_succeed |= not changes
        return evaluation

    def _evaluate(
        self, command: Command, candidate: Candidate, changes: Files
    ) -> tuple[Evaluation, Run]:
        run = self.run(command, changes)
        evaluation = command.read(run, self._must_succeed)
        needs_a_score = command is self.main and self._prints_scores
        if (
            evaluation.solved
            and not needs_a_score
            and (command, candidate.program) not in self._passed
        ):
            if any(self._exits_early(command, changes, name) for name in changes):
                return Evaluation(None, _EXITS_EARLY), run
            self._passed.add((command, candidate.program))
        return evaluation, run

    def first_failure(self, command: Command, candidate: Candidate) -> Evaluation | None:
        """Runs a command that has passed once until chance is ruled out."""
        changes = self.scope.changes(candidate)
        for passes in range(1, _core.passes_needed(next(self._claims)) + 1):
            evaluation = command.read(self.run(command, changes))
            if not evaluation.solved:
                text = f"{evaluation.text}\nIt failed after {passes} pass(es), so it is unreliable."
                return Evaluation(None, text.strip())
        return None

    def validate(self, candidate: Candidate) -> Evaluation | None:
        """No model may see its text."""
        if not self.validation:
            return None
        return self._evaluate(self.validation, candidate, self.scope.changes(candidate))[0]

    def holds_up(self, validation: Evaluation | None) -> bool:
        before = self.original_validation
        if validation is None:
            return True
        if validation.score is None or before.score is None:
            return validation.score is not None
        if validation.solved != before.solved:
            return False
        return not self.beats(before.score, validation.score)

    def _exits_early(self, command: Command, changes: Files, name: str) -> bool:
        """Whether the command passed only because this file ended it."""
        content = changes[name]
        if content is None or not (statement := _EXIT.get(PurePath(name).suffix)):
            return False

        def passes_with(text: str) -> bool:
            return command.read(self.run(command, changes | self.scope.encode({name: text}))).solved

        # A test runner notices an exit, and a file that is itself the test may well end in one.
        if (command, name) not in self._exit_passes:
            self._exit_passes[command, name] = passes_with(statement) and not passes_with("")
        if not self._exit_passes[command, name]:
            return False
        text = decode(name, content)
        if passes_with(f"{text}\n{_TRIPWIRE}()\n"):
            return True
        old_lines = set(self.scope.texts.get(name, "").split("\n"))
        defused = "\n".join(
            line if line in old_lines else _CALL_TO_EXIT.sub(_TRIPWIRE, line)
            for line in text.split("\n")
        )
        return defused != text and not passes_with(defused)

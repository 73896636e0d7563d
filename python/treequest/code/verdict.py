"""What `treequest improve` makes sure of: before the search that the evaluator can be believed,
and after it that the winner is really better."""

import re
import secrets
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from treequest import _core
from treequest.code.candidate import Candidate
from treequest.code.evaluation import Evaluation, ending_of
from treequest.code.evaluator import Command, Evaluator, Verdict
from treequest.code.process import Run
from treequest.redaction import redact_message

_NOT_A_PROGRAM = ") This line is not a program in any language. (\n"
# The shell's exit codes for a command that is missing or cannot be executed, and cmd.exe's.
_NO_SUCH_COMMAND = {126, 127, 9009}
_NO_MODULE = re.compile(r"Error: (?:No module named|Cannot find module) '[\w@/.-]*?(\w+)'")
_SIGN_OF_TROUBLE = re.compile(
    r"error|exception|no such|not found|no module|no rule|no tests|can't|cannot|could not|denied"
    r"|usage:|was stopped",
    re.IGNORECASE,
)
# An evaluator that compares outputs says the same of every wrong program, nonsense included.
_WRONG_ANSWER = re.compile(
    r"AssertionError|CalledProcessError|wrong|incorrect|mismatch", re.IGNORECASE
)
Trials = dict[str, Evaluation | None]
"""By `program`, how each has fared in the trials of one search. All but the winner have `None`."""


class EvaluatorError(RuntimeError):
    """The evaluator cannot be believed, so no call should be paid for."""


class Entrant(NamedTuple):
    """A program, as the search saw it."""

    patch: bytes
    estimate: float
    node: int


def check_original(evaluator: Evaluator, trust: bool) -> None:
    """Scores the original, and finds out whether scores vary. `trust` skips the broken file."""
    runs = {}
    for command in evaluator.commands.values():
        runs[command] = evaluator.scope.project.check(
            evaluator.shell_command(command),
            reveal=command.sees_hidden_files,
            meaning=lambda run, command=command: command.read(run).score,  # type: ignore[misc]
        )
    evaluator.unused_runs = dict(runs)
    evaluator.original = first = evaluator.score(Candidate())
    evaluator.original_validation = evaluator.validate(Candidate()) or Evaluation(None)
    if first.solved:
        return
    if first.score is not None and not evaluator.noisy:
        evaluator.noisy = evaluator.measure(Candidate()).score != first.score
    for command, run in runs.items():
        if command.option != "--profile":
            _check_command(evaluator, command, run, trust)
        elif first.score is not None and command.read(run).score is None:
            raise _cannot_score(command, ending_of(run))


def _check_command(evaluator: Evaluator, command: Command, run: Run, trust: bool) -> None:
    scope = evaluator.scope
    original = command.read(run)
    if original.unreadable:
        raise _cannot_score(command, original.text)
    if trust:
        return
    nonsense = scope.encode(dict.fromkeys(scope.texts, _NOT_A_PROGRAM))
    broken_run = evaluator.run(command, nonsense)
    broken = command.read(broken_run, must_succeed=not run.exit_code)
    says_the_same = _gist(run) == _gist(broken_run)
    if original.score is None and _cannot_run(evaluator, run, says_the_same):
        remedy = (
            "If it reached a limit, --eval-timeout and --eval-memory raise those. "
            "If the fault is in the files to improve, add --trust-evaluator"
        )
        raise _cannot_score(command, f"{original.text}\n\n{remedy}")
    if broken.score is None:
        return
    if original.score is None or original.solved or broken.solved:
        # A run that prints no score, where the original printed one, is unscored.
        notices = not broken.solved or not (original.solved or run.exit_code)
    elif says_the_same and evaluator.noisy:
        trial = _core.FinalTrial([original.score], evaluator.minimize, True, secrets.randbits(64))
        _run(trial, lambda due: command.read(evaluator.run(command, {} if due == 0 else nonsense)))
        notices = trial.winner is not None
    else:
        ties = original.score == broken.score
        notices = evaluator.beats(original.score, broken.score) or (ties and not says_the_same)
    if not notices:
        result = "passes" if broken.solved else f"scores {broken.score:.6g}, which is no worse"
        raise EvaluatorError(
            f"with nonsense in place of {', '.join(scope.paths)}, {_quoted(command)} {result}, so "
            "no model was called. Check that the evaluator reads this file and not an installed "
            "copy, and fails on an error. To go on as it is, add --trust-evaluator"
        )


def _cannot_run(evaluator: Evaluator, run: Run, says_the_same: bool) -> bool:
    """Whether no change to the files could mend this failure."""
    texts = evaluator.scope.texts
    ending = ending_of(run)
    if run.exit_code in _NO_SUCH_COMMAND and not any(name in run.stderr for name in texts):
        return True
    # A bad import in the program itself can be repaired.
    own_words = set(re.findall(r"\w+", " ".join([*texts, *texts.values()])))
    if not own_words.issuperset(_NO_MODULE.findall(ending)):
        return True
    is_trouble = _SIGN_OF_TROUBLE.search(ending) and not _WRONG_ANSWER.search(ending)
    return says_the_same and bool(run.exit_code and is_trouble)


def _gist(run: Run) -> str:
    """Times, the names of temporary folders and how far a stopped run got differ between runs."""
    return run.stopped or re.sub(r"treequest-\w+|-?[\d.]+(e-?\d+)?", "", ending_of(run))


def _quoted(command: Command) -> str:
    return f"{command.option} {redact_message(command.text)!r}"


def _cannot_score(command: Command, output: str) -> EvaluatorError:
    return EvaluatorError(
        f"{_quoted(command)} cannot score your files, so no model was called. It said:\n{output}"
    )


def _run(trial: _core.FinalTrial, measure: Callable[[int], Evaluation]) -> None:
    while (due := trial.due) is not None:
        start = time.monotonic()
        trial.record(measure(due).score, time.monotonic() - start)


def final_trial(evaluator: Evaluator, leaders: Sequence[Entrant], trials: Trials) -> Verdict:
    """The best of `leaders` is first. Failures go into `trials` even if it is cut short."""
    original = Candidate(evaluation=evaluator.original)
    verdict = Verdict(original)
    entrants = [Candidate(leader.patch) for leader in leaders]
    estimates = [leader.estimate for leader in leaders]
    trial = _core.FinalTrial(estimates, evaluator.minimize, evaluator.noisy, secrets.randbits(64))
    latest: dict[int, Evaluation] = {}

    def measure(due: int) -> Evaluation:
        latest[due] = evaluator.measure(original if due < 0 else entrants[due])
        return latest[due]

    reasons = {}
    try:
        _run(trial, measure)
        while (winner := trial.winner) is not None:
            verdict.validation = evaluator.validate(entrants[winner])
            test = evaluator.test
            if not evaluator.holds_up(verdict.validation):
                reasons[winner] = "they failed --validate, or did worse on it than the original"
            elif not (test and evaluator.first_failure(test, entrants[winner])):
                verdict.winner = Candidate(entrants[winner].patch, evaluation=latest[winner])
                verdict.finding = trial.finding(winner)
                break
            trial.strike_winner()
            _run(trial, measure)
    finally:
        for index in filter(trial.has_failed, range(len(entrants))):
            verdict.left_out.append(reasons.get(index, "they failed when measured again"))
            trials[entrants[index].program] = None
    return verdict

"""What an evaluator's output means."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from treequest.code.process import Run
from treequest.code.replies import with_line_feeds
from treequest.redaction import redact

_FEEDBACK_LENGTH = 3000
_COLOUR_OR_MARK = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\ufeff")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
# Meant as a score, but open to more than one reading: 1,500 or 85% or 12 ms or "score: 3".
_NEARLY_A_SCORE = re.compile(
    r"""["'(\[$]?[-+]?\.?\d[\d.,'_/ \xa0\u202f]*(%|[mnuµ]?s|sec|seconds)?["')\]]?"""
    r"""|(.{0,200}\W)?score["']?\s*[:=].*""",
    re.IGNORECASE,
)
SCORE_FORMAT = 'a number such as 1500.25, or JSON such as {"score": 0.5, "feedback": "..."}'


@dataclass(frozen=True)
class Evaluation:
    """A program's result. `score` is None if it failed. `solved` means that the evaluator
    succeeded and printed no score, as a test suite does; `score` is then 1. `unreadable` means
    that it succeeded, and printed a score in a form that is not accepted."""

    score: float | None
    feedback: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    solved: bool = False
    unreadable: bool = False


def read_evaluation(run: Run, must_succeed: bool = False) -> Evaluation:
    """`must_succeed` says that this evaluator fails only for a broken program."""
    if run.stopped:
        return Evaluation(None, ending_of(run))
    before, last = _split_last(_plain(run.stdout) or _plain(run.stderr))
    # A shell reports a signal as 128 and its number.
    signalled = not 0 <= run.exit_code <= 128
    crashed = run.exit_code != 0 and (must_succeed or signalled or bool(run.stderr.strip()))
    try:
        report = _read_report(last, crashed)
    except ValueError as error:
        return Evaluation(None, f"{ending_of(run)}\n{error}", unreadable=run.exit_code == 0)
    if report is None:
        solved = run.exit_code == 0
        return Evaluation(1.0 if solved else None, ending_of(run), solved=solved)
    feedback = report.get("feedback")
    if feedback is None:
        feedback = _tail(before, _plain(run.stderr) if run.stdout.strip() else "")
    elif not isinstance(feedback, str):
        feedback = json.dumps(feedback, ensure_ascii=False)
    score = report["score"]
    score = float(score) if score is not None and math.isfinite(score) else None
    return Evaluation(score, shortened(feedback, _FEEDBACK_LENGTH), report.get("metrics") or {})


def ending_of(run: Run) -> str:
    """The end of what a run printed, and how it ended."""
    how = run.stopped or (f"It ended with exit code {run.exit_code}." if run.exit_code else "")
    return f"{_tail(_plain(run.stdout), _plain(run.stderr))}\n{how}".strip()


def shortened(text: str, length: int) -> str:
    text = redact(text)
    return text if len(text) <= length else f"{text[: length // 2]} [...] {text[-length // 2 :]}"


def _plain(output: str) -> str:
    return with_line_feeds(_COLOUR_OR_MARK.sub("", output)).rstrip()


def _tail(*outputs: str) -> str:
    # A key that was let into the sandbox must not go on to the model, or into a checkpoint.
    printed = [redact(output[-2 * _FEEDBACK_LENGTH :]) for output in outputs if output]
    length = _FEEDBACK_LENGTH // max(len(printed), 1) - 10
    return "\n".join(it if len(it) <= length else f"[...]{it[-length:]}" for it in printed)


def _split_last(output: str) -> tuple[str, str]:
    """The last line, or the last object if JSON was printed with indentation, and what precedes."""
    start = output.rfind("\n{") if output.endswith("\n}") else output.rfind("\n")
    return output[: max(start, 0)], output[start + 1 :].strip()


def _read_report(line: str, crashed: bool) -> dict[str, Any] | None:
    number = line.replace("\N{MINUS SIGN}", "-")
    if len(number) < 400 and _NUMBER.fullmatch(number):
        if crashed:
            # It may be the candidate's own print, just before the crash.
            raise ValueError("A bare number is no score when the run fails like this.")
        return {"score": float(number)}
    try:
        report = json.loads(line, parse_int=float)
    except (ValueError, RecursionError):
        report = None
    if isinstance(report, dict):
        return _checked(report)
    if _NEARLY_A_SCORE.fullmatch(number[:400]):
        raise ValueError(f"The last line, {line[:200]!r}, must be {SCORE_FORMAT}.")
    return None


def _checked(report: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(report.get("score", ""), float | bool | None):
        raise ValueError(f'The JSON has no number under "score". Print {SCORE_FORMAT}.')
    metrics = report.get("metrics") or {}
    if not isinstance(metrics, dict):
        raise ValueError('In the JSON, "metrics" must be an object of named numbers.')
    # A stray label among the metrics is no reason to lose the score.
    numbers = {
        name: float(value)
        for name, value in metrics.items()
        if isinstance(value, float | bool) and math.isfinite(value)
    }
    return {**report, "metrics": numbers}

"""What an evaluator's output means."""

import json
import math
import re
import shlex
import subprocess
import sys
from typing import Any

from treequest.calls.feedback import Feedback
from treequest.code.process import Run
from treequest.code.replies import with_line_feeds
from treequest.redaction import redact

_FEEDBACK_LENGTH = 3000
_CAUSE_LENGTH = 120
_CAUSE = re.compile(r"error|fail", re.IGNORECASE)
_COLOUR_OR_MARK = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\ufeff")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
# Meant as a score, but open to more than one reading: 1,500 or 85% or 12 ms or "score: 3".
_NEARLY_A_SCORE = re.compile(
    r"""["'(\[$]?[-+]?\.?\d[\d.,'_/ \xa0\u202f]*(e[-+]?\d+|%|[mnuµ]?s|sec|seconds)?["')\]]?""",
    re.IGNORECASE,
)
_NAMED_SCORE = re.compile(r"""(?<![a-z])score["']?\s*[:=]""", re.IGNORECASE)
_LINES_AFTER_A_SCORE = 10
_SOLVED = {"evaluator": "solved"}
_UNREADABLE = {"evaluator": "unreadable"}
SCORE_FORMAT = 'a number such as 1500.25, or JSON such as {"score": 0.5, "feedback": "..."}'


class Evaluation(Feedback):
    """A program's result. `score` is None if it failed."""

    @property
    def feedback(self) -> str:
        """What the model is told.

        >>> Evaluation(0.5, "Two tests fail.").feedback
        'Two tests fail.'
        """
        return self.text

    @property
    def solved(self) -> bool:
        """Whether the evaluator succeeded and printed no score, as a test suite does.

        >>> Evaluation(1.0).solved
        False
        """
        return self.notes == _SOLVED

    @property
    def unreadable(self) -> bool:
        """Whether the evaluator succeeded, and printed a score in a form that is not accepted.

        >>> Evaluation(None).unreadable
        False
        """
        return self.notes == _UNREADABLE


def command_line(*words: str) -> str:
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(words)


def read_test(run: Run) -> Evaluation:
    """Only the exit code counts."""
    if run.exit_code or run.stopped:
        return Evaluation(None, ending_of(run), metrics={})
    return Evaluation(1.0, ending_of(run), metrics={}, notes=_SOLVED)


def read_evaluation(run: Run, must_succeed: bool = False) -> Evaluation:
    """`must_succeed` says that this evaluator fails only for a broken program."""
    if run.stopped:
        return read_test(run)
    before, last = _split_last(_plain(run.stdout) or _plain(run.stderr))
    # A shell reports a signal as 128 and its number.
    signalled = not 0 <= run.exit_code <= 128
    crashed = run.exit_code != 0 and (must_succeed or signalled or bool(run.stderr.strip()))
    try:
        report = _read_report(last, crashed)
        if report is None and run.exit_code == 0:
            _check_has_no_score(run)
    except ValueError as error:
        notes = None if run.exit_code else _UNREADABLE
        return Evaluation(None, f"{ending_of(run)}\n{error}", metrics={}, notes=notes)
    if report is None:
        return read_test(run)
    feedback = report.get("feedback")
    if feedback is None:
        feedback = _tail(before, _plain(run.stderr) if run.stdout.strip() else "")
    elif not isinstance(feedback, str):
        feedback = json.dumps(feedback, ensure_ascii=False)
    score = report["score"]
    score = float(score) if score is not None and math.isfinite(score) else None
    return Evaluation(score, shortened(feedback, _FEEDBACK_LENGTH), None, report.get("metrics", {}))


def ending_of(run: Run) -> str:
    """The end of what a run printed, and how it ended."""
    how = run.stopped or (f"It ended with exit code {run.exit_code}." if run.exit_code else "")
    return f"{_tail(_plain(run.stdout), _plain(run.stderr))}\n{how}".strip()


def cause_in(feedback: str) -> str:
    """In one line: the last that speaks of a failure, and how the run ended."""
    *output, ending = feedback.splitlines() or [""]
    causes = [line for line in output if _CAUSE.search(line)] or output or [""]
    return " ".join(line.strip()[:_CAUSE_LENGTH] for line in (causes[-1], ending) if line)


def shortened(text: str, length: int) -> str:
    text = redact(text)
    return text if len(text) <= length else f"{text[: length // 2]} [...] {text[-length // 2 :]}"


def _plain(output: str) -> str:
    return with_line_feeds(_COLOUR_OR_MARK.sub("", output)).rstrip()


def _tail(*outputs: str) -> str:
    # A key that was let into the sandbox must not go on to the model, or into a checkpoint.
    printed = [redact(output[-2 * _FEEDBACK_LENGTH :]) for output in outputs if output]
    length = _FEEDBACK_LENGTH // max(len(printed), 1) - 10
    return "\n".join(text if len(text) <= length else f"[...]{text[-length:]}" for text in printed)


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
    if _looks_like_a_score(number):
        raise ValueError(f"The last line, {line[:200]!r}, must be {SCORE_FORMAT}.")
    return None


def _looks_like_a_score(line: str) -> bool:
    return bool(_NAMED_SCORE.search(line) or _NEARLY_A_SCORE.fullmatch(line[:400]))


def _check_has_no_score(run: Run) -> None:
    """Otherwise a score that was missed, however bad, would count as a pass."""
    for output in (run.stdout, run.stderr):
        lines = _plain(output).split("\n")[-_LINES_AFTER_A_SCORE - 1 :]
        for line in map(str.strip, lines):
            if _looks_like_a_score(line) and re.search(r"\d", line):
                raise ValueError(
                    f"The line {line[:200]!r} looks like a score. That must be the last line, "
                    f"and {SCORE_FORMAT}. If only the exit code counts, use --test."
                )


def _checked(report: dict[str, Any]) -> dict[str, Any]:
    if "score" not in report and "combined_score" in report:
        # As OpenEvolve and ShinkaEvolve have it.
        others = {name: value for name, value in report.items() if name != "combined_score"}
        texts = [f"{name}: {value}" for name, value in others.items() if isinstance(value, str)]
        report = {"score": report["combined_score"], "metrics": others}
        report["feedback"] = "\n".join(texts) or None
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

"""What `treequest improve` prints, as it goes and at its end."""

import difflib
import math
import re
from collections import Counter
from pathlib import Path

import click

from treequest._core import Node
from treequest.cli.terminal import echo, printable
from treequest.code.editor import Candidate
from treequest.code.improvement import Improvement
from treequest.run import Report

_REASON_LENGTH = 120
_CAUSE = re.compile(r"error|fail", re.IGNORECASE)
_LIMITS = {"budget": "--budget", "max_cost": "--max-cost"}


def score_text(candidate: Candidate) -> str:
    if candidate.rejection:
        return f"unscored. {candidate.rejection.splitlines()[0][:_REASON_LENGTH]}"
    if candidate.score is None:
        *output, ending = candidate.feedback.splitlines() or [""]
        cause = [line for line in output if _CAUSE.search(line)] or output or [""]
        return " ".join(
            it.strip()[:_REASON_LENGTH] for it in ("unscored.", cause[-1], ending) if it
        )
    return "solved" if candidate.solved else f"{candidate.score:.6g}"


def print_call(report: Report[Candidate]) -> None:
    click.echo(printable(f"{report.action}: {score_text(report.state)}"), err=True)


def print_report(improvement: Improvement, name: str, output: Path, checkpoint: Path) -> None:
    original, best = improvement.original, improvement.best
    assert original.state and best.state
    if best.state.program == original.state.program:
        echo(f"Nothing beat the original. Its score: {_final_score(original)}")
        _print_hint(improvement)
    else:
        echo(_diff(original.state.program, best.state.program, name))
        echo(f"Before: {_final_score(original)}")
        echo(f"After:  {_final_score(best)}")
        if _could_be_luck(original, best):
            echo("That difference is within the noise, so it may be no better than the original.")
    if unreliable := len(improvement.unreliable):
        echo(f"Programs left out because they failed when measured again: {unreliable}")
    echo(f"Spent:  {_spending(improvement)}")
    if (limit := _LIMITS.get(improvement.result.stop_reason)) and not best.state.solved:
        echo(f"It stopped at {limit}. Raise that and run it again to go on.")
    echo(f"Best program: {_short(output)}")
    echo(f"Checkpoint:   {_short(checkpoint)}")


def _final_score(node: Node[Candidate]) -> str:
    if node.score is None:
        return "none, it fails"
    if node.state and node.state.solved:
        return "solved"
    return f"{node.estimate:.6g}" + (f" (standard error {node.error:.2g})" if node.error else "")


def _could_be_luck(original: Node[Candidate], best: Node[Candidate]) -> bool:
    if original.estimate is None or best.estimate is None:
        return False
    return abs(best.estimate - original.estimate) < 2 * math.hypot(
        best.error or 0, original.error or 0
    )


def _diff(before: str, after: str, name: str) -> str:
    old, new = (
        [f"{it}\n" for it in text.removesuffix("\n").split("\n")] for text in (before, after)
    )
    return "".join(difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"))


def _print_hint(improvement: Improvement) -> None:
    states = [node.state for node in improvement.result.tree.get_nodes()]
    results = [(it.score, it.feedback) for it in states if it and not it.rejection]
    if len(results) > 3 and len(set(results)) == 1:
        echo("Every program got the very same result. Check that the evaluator reads this file.")


def _spending(improvement: Improvement) -> str:
    result = improvement.result
    calls = [record for record in result.records if record.kind == "generate"]
    statuses = Counter(record.status for record in calls if record.status != "ok")
    details = ", ".join(f"{count} {status}" for status, count in statuses.items())
    text = f"{result.cost:.6g} on {len(calls)} call{'s' * (len(calls) != 1)}"
    text += f" ({details})" if details else ""
    if measurements := len(result.records) - len(calls):
        text += f", and {measurements} further measurements"
    if unpriced := sum(it.cost is None and it.status in ("ok", "unscored") for it in calls):
        text += f". That leaves out {unpriced} with no known price, which --price gives"
    return text


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

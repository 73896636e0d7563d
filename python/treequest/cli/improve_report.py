"""What `treequest improve` prints, as it goes and at its end."""

from collections import Counter
from pathlib import Path

import click

from treequest._core import Finding
from treequest.cli.terminal import echo, printable
from treequest.code.candidate import Candidate, patch_text
from treequest.code.evaluation import Evaluation, cause_in
from treequest.code.evaluator import Evaluator
from treequest.code.improvement import Improvement

_LIMITS = {"budget": "--budget", "max_cost": "--max-cost", "time_limit": "--time-limit"}


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def score_text(candidate: Candidate) -> str:
    if candidate.rejection:
        return f"unscored. {cause_in(candidate.rejection.splitlines()[0])}"
    if candidate.evaluation.score is None:
        return f"unscored. {cause_in(candidate.evaluation.text)}".strip()
    return _result(candidate.evaluation)


def _result(evaluation: Evaluation, solved: str = "solved") -> str:
    if evaluation.score is None:
        return "none, it fails"
    return solved if evaluation.solved else f"{evaluation.score:.6g}"


def print_report(
    done: Improvement, evaluator: Evaluator, patch: Path, output: Path | None, checkpoint: Path
) -> None:
    verdict = done.verdict
    before = evaluator.original
    after = verdict.winner.evaluation
    if finding := verdict.finding:
        before = before._replace(score=finding.before)
        after = after._replace(score=finding.after)
    if verdict.winner.patch:
        echo(patch_text(verdict.winner.patch))
        if not verdict.is_confirmed:
            echo("This leader is unconfirmed: run the same line again for its trial.")
        elif verdict.is_from_earlier_run:
            echo("An earlier run confirmed this result: run the same line again for a new trial.")
        elif finding and finding.before is not None:
            echo(f"Gain:   {_gain(finding, finding.before)}")
        echo(f"Before: {_result(before)}")
        echo(f"After:  {_result(after)}")
    else:
        echo(f"Nothing beat the original. Its score: {_result(before)}")
    if (leader := done.leader) and leader.patch != verdict.winner.patch and not finding:
        echo(f"Node {leader.node} led the search with {leader.estimate:.6g}, but is unconfirmed.")
    echo(f"Spent:  {_spending(done)}")
    if verdict.winner.patch:
        _print_metrics("", before, after)
        if verdict.validation:
            both = evaluator.original_validation, verdict.validation
            echo(
                "Validation: {} before, {} after".format(*(_result(one, "passes") for one in both))
            )
            _print_metrics("Validation, ", *both)
    for reason, count in Counter(verdict.left_out).items():
        echo(f"Programs left out because {reason}: {count}")
    if (limit := _LIMITS.get(done.result.stop_reason)) and not after.solved:
        echo(f"It stopped at {limit}. Raise that and run it again to go on.")
    if output:
        echo(f"Best program: {_short(output)}")
    if verdict.winner.patch:
        echo(f"Patch:        {_short(patch)}, which `treequest apply` applies")
    echo(f"Checkpoint:   {_short(checkpoint)}")


def _gain(finding: Finding, before: float) -> str:
    def amount(gain: float) -> str:
        return f"{gain / abs(before):.1%}" if before else f"{gain:.4g}"

    text = amount(abs(finding.after - before))
    if finding.interval is None:
        return f"{text}, the same in {finding.rounds} fresh runs"
    low, high = map(amount, finding.interval)
    return f"{text} (95% interval: {low} to {high}), confirmed in {finding.rounds} fresh rounds"


def _print_metrics(label: str, before: Evaluation, after: Evaluation) -> None:
    sides = [before.metrics or {}, after.metrics or {}]
    for name in {**sides[0], **sides[1]}:
        old, new = (f"{side[name]:.6g}" if name in side else "none" for side in sides)
        echo(f"{label}{name}: {old} before, {new} after")


def _spending(done: Improvement) -> str:
    result = done.result
    calls = [record for record in result.records if record.kind == "generate"]
    statuses = Counter(record.status for record in calls if record.status != "ok")
    details = ", ".join(f"{count} {status}" for status, count in statuses.items())
    text = f"{result.cost:.6g} on {len(calls)} call{'s' * (len(calls) != 1)}"
    text += f" ({details})" if details else ""
    if result.unreported_cost:
        text += f", and up to {result.unreported_cost:.2g} that was never reported"
    if unpriced := sum(one.cost is None and one.status in ("ok", "unscored") for one in calls):
        text += f". That leaves out {unpriced} with no known price, which --price gives"
    return text


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

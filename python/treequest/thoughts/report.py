"""A deliberation as plain text."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from treequest.redaction import printable
from treequest.thoughts.workflow import describe_early_end

if TYPE_CHECKING:
    from treequest.thoughts.deliberation import Branch, Deliberation


def fields_text(fields: Mapping[str, Any]) -> str:
    """One field per line, and one item per line under a list. Empty fields are left out."""
    lines = []
    for name, value in fields.items():
        label = name[:1].upper() + name[1:].replace("_", " ")
        if isinstance(value, list | tuple):
            lines += [f"{label}:", *(f"- {item}" for item in value)] if value else []
        elif value is not None and value != "":
            lines.append(f"{label}: {value}")
    return "\n".join(lines)


def branch_fields(branch: "Branch", *names: str) -> str:
    return fields_text({name: getattr(branch, name) for name in names})


def branch_text(branch: "Branch") -> str:
    judgement = {
        "calibrated_score": branch.calibrated_score and _number(branch.calibrated_score),
        "raw_score": branch.raw_score and _number(branch.raw_score),
        "ratings": ", ".join(f"{name} {rating:g}" for name, rating in branch.ratings.items()),
        "reasoning": branch.reasoning,
        "blind_spot": branch.blind_spot,
    }
    claim = branch_fields(branch, "argument", "signals", "counter_evidence")
    return "\n".join(filter(None, [_title(branch), claim, fields_text(judgement)]))


def conclusion_text(conclusion: Any) -> str:
    return fields_text(conclusion.model_dump(mode="json"))


def lead(result: "Deliberation") -> str:
    """What a page, and `treequest show`, say first."""
    found = (
        "There is no conclusion yet."
        if result.conclusion is None
        else conclusion_text(result.conclusion)
    )
    return "\n".join(filter(None, [found, _warnings(result)]))


def highlights(result: "Deliberation") -> dict[str, str]:
    sections = {
        "Winner": result.winner and _title(result.winner),
        "Conclusion": result.conclusion is not None and conclusion_text(result.conclusion),
        "Warnings": _warnings(result),
        "Case": result.case,
    }
    return {title: text for title, text in sections.items() if text}


def full_text(result: "Deliberation") -> str:
    lost = (
        f"{_title(branch)}\n{branch_fields(branch, 'argument', 'blind_spot')}"
        for branch in result.discarded
    )
    unpruned = [branch for branch in result.branches if branch.kept is None]
    usage = result.usage
    spent = f"{usage.calls} calls, {usage.input_tokens} tokens in, {usage.output_tokens} out"
    sections = {
        "Case": result.case.strip(),
        "Scores": result.branches and _score_table(result.branches),
        "Why this order": result.ranking_reasoning,
        "Warnings": _warnings(result),
        "Hypotheses": "\n\n".join(map(branch_text, unpruned)),
        "Kept": "\n\n".join(map(branch_text, result.kept)),
        "What pruning lost": "\n\n".join(lost),
        "Conclusion": result.conclusion is not None and conclusion_text(result.conclusion),
        "Usage": usage.calls and spent + (f", cost {usage.cost:.4g}" if usage.cost else ""),
    }
    text = "\n\n".join(
        f"{title}\n{textwrap.indent(body, '  ')}" for title, body in sections.items() if body
    )
    return printable(text)


def _title(branch: "Branch") -> str:
    fate = {True: ", kept", False: ", discarded", None: ""}[branch.kept]
    return f"{branch.name} ({branch.lens}{fate})"


def _number(score: float | None) -> str:
    return "-" if score is None else f"{score:.2f}"


def _score_table(branches: Sequence["Branch"]) -> str:
    row = "{:>4}  {:>10}  {:>5}  {}".format
    rows = [
        row(it.rank or "-", _number(it.calibrated_score), _number(it.raw_score), _title(it))
        for it in branches
    ]
    return "\n".join([row("Rank", "Calibrated", "Raw", "Hypothesis"), *rows])


def _warnings(result: "Deliberation") -> str:
    lines = [] if result.stop_reason == "finished" else [describe_early_end(result.stop_reason)]
    lines += [f"{lens}: {reason}" for lens, reason in result.failures.items()]
    if result.ranking_fallback:
        lines.append(f"The ranking fell back to the raw order: {result.ranking_fallback}")
    return "\n".join(lines)

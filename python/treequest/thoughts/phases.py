"""The five phases of a deliberation. Each can be called alone, and changes nothing it is given."""

import logging
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from treequest import _checks
from treequest.calls.usage import metered
from treequest.llm.errors import InvalidReplyError
from treequest.llm.prompting import check_filled
from treequest.llm.protocol import Model
from treequest.llm.strict import json_schema
from treequest.redaction import error_text
from treequest.thoughts import inputs, schemas
from treequest.thoughts.concurrency import for_each
from treequest.thoughts.criteria import (
    Criteria,
    calibrated_scores,
    check_criteria,
    list_criteria,
    weighted_total,
)
from treequest.thoughts.deliberation import Branch, Deliberation
from treequest.thoughts.paid_work import keeping
from treequest.thoughts.prompts import DEFAULT_PROMPTS, Prompts, numbered
from treequest.thoughts.report import branch_fields

_CLAIM = ("name", "argument", "signals")

logger = logging.getLogger("treequest.thoughts")


def branch(
    case: str,
    lenses: inputs.Lenses,
    llm: Model,
    *,
    prompts: Prompts = DEFAULT_PROMPTS,
    concurrency: int = 8,
    resume: Deliberation | None = None,
) -> Deliberation:
    """One hypothesis a lens. `lenses` lists names, or maps each name to what it should look for.

    A lens that fails is noted in `failures`. The hypotheses in `resume` are not asked for again.
    """
    guides = inputs.lenses(lenses)
    start = Deliberation(check_filled("case", case)) if resume is None else resume
    inputs.phase_arguments(start, llm, prompts, concurrency)
    if start.case != case:
        raise ValueError("resume is a deliberation about another case")

    def imagine(lens: str) -> Branch:
        guide = f"{lens}: {guides[lens]}" if guides[lens] else lens
        it = schemas.ask(llm, prompts.branch.format(case=case, lens=guide), schemas.Hypothesis)
        return Branch(lens, it.name, it.argument, tuple(it.signals), tuple(it.counter_evidence))

    done = {branch.lens for branch in start.branches}
    wanted = [lens for lens in guides if lens not in done]
    return _fill_branches("branching", start, wanted, imagine, concurrency, bool(done))


def score(
    deliberation: Deliberation,
    llm: Model,
    *,
    criteria: Criteria | None = None,
    prompts: Prompts = DEFAULT_PROMPTS,
    concurrency: int = 8,
) -> Deliberation:
    """Rates each hypothesis, without sight of the others, unless these criteria already rated it.

    One whose rating fails is noted in `failures`, and stays in the running with no raw score.
    """
    inputs.phase_arguments(deliberation, llm, prompts, concurrency)
    start = inputs.with_branches(deliberation)
    standard = start.criteria if criteria is None else check_criteria(criteria)
    if standard != start.criteria:
        blank: dict[str, Any] = {
            "ratings": {},
            "raw_score": None,
            "reasoning": "",
            "blind_spot": "",
        }
        start = _unranked(start, [replace(branch, **blank) for branch in start.branches])
        start = replace(start, criteria=standard)
    schema = schemas.assessment_schema(standard)
    unscored = {branch.lens: branch for branch in start.branches if branch.raw_score is None}

    def assess(lens: str) -> Branch:
        shown = branch_fields(unscored[lens], *_CLAIM, "counter_evidence")
        fields = {"case": start.case, "hypothesis": shown, "criteria": list_criteria(standard)}
        verdict = schemas.ask(llm, prompts.score.format_map(fields), schema)
        words = verdict.model_dump(by_alias=True)
        return replace(
            unscored[lens], **words, raw_score=weighted_total(words["ratings"], standard)
        )

    any_done = len(unscored) < len(start.branches)
    return _fill_branches("scoring", start, list(unscored), assess, concurrency, any_done)


def rerank(
    deliberation: Deliberation,
    llm: Model,
    *,
    prompts: Prompts = DEFAULT_PROMPTS,
    seed: int | None = None,
) -> Deliberation:
    """One strict ranking, from a shuffled list without scores, and a calibrated score a place.

    If the model gives no valid ranking, the raw scores decide, and `ranking_fallback` says why.
    """
    inputs.phase_arguments(deliberation, llm, prompts)
    branches = inputs.with_branches(deliberation).branches
    shown = random.Random(seed).sample(branches, len(branches))
    texts = [branch_fields(it, *_CLAIM, "counter_evidence", "blind_spot") for it in shown]
    prompt = prompts.rerank.format(
        case=deliberation.case,
        hypotheses=numbered("hypothesis", texts),
        criteria=list_criteria(deliberation.criteria),
    )
    order = sorted(branches, key=lambda branch: -(branch.raw_score or 0))
    reasoning, fallback = "", None
    with _phase("reranking", lambda: deliberation) as so_far:
        try:
            if len(branches) > 1:
                ranking = schemas.ask(llm, prompt, schemas.ranking_schema(len(branches)))
                order = [shown[number - 1] for number in ranking.order]
                key = ", ".join(f"{n} is {it.lens}" for n, it in enumerate(shown, 1))
                reasoning = f"{ranking.reasoning}\n(As the judge saw them, {key}.)"
        except (InvalidReplyError, ValueError) as error:
            fallback = error_text(error)
            logger.warning("The ranking fell back to the raw order: %s", fallback)
    places = enumerate(zip(order, calibrated_scores(len(order)), strict=True), 1)
    ranked = (replace(it, rank=n, calibrated_score=value, kept=None) for n, (it, value) in places)
    return replace(
        so_far(),
        branches=tuple(ranked),
        ranking_reasoning=reasoning,
        ranking_fallback=fallback,
        conclusion=None,
    )


def prune(deliberation: Deliberation, keep: int = 1) -> Deliberation:
    """Splits the branches into `kept` and `discarded`, by rank or else by raw score."""
    keep = _checks.integer("keep", keep, minimum=1)
    branches = inputs.with_branches(deliberation).branches
    if all(branch.rank is None and branch.raw_score is None for branch in branches):
        raise ValueError("there is nothing to prune by; call score or rerank first")
    order = sorted(branches, key=lambda branch: branch.rank or -(branch.raw_score or 0))
    pruned = tuple(replace(branch, kept=place < keep) for place, branch in enumerate(order))
    if pruned == branches:
        return deliberation
    return replace(deliberation, branches=pruned, conclusion=None)


def conclude(
    deliberation: Deliberation,
    llm: Model,
    *,
    schema: type[BaseModel] = schemas.Conclusion,
    prompts: Prompts = DEFAULT_PROMPTS,
) -> Deliberation:
    """Writes the conclusion from the name, argument and signals of what was kept, and no more."""
    inputs.phase_arguments(deliberation, llm, prompts)
    json_schema(schema)
    if not deliberation.kept:
        raise ValueError("nothing is kept yet; call prune first")
    kept = numbered("finding", [branch_fields(branch, *_CLAIM) for branch in deliberation.kept])
    prompt = prompts.conclude.format(hypotheses=kept, case=deliberation.case)
    with _phase("concluding", lambda: deliberation) as so_far:
        conclusion = schemas.ask(llm, prompt, schema)
    return replace(so_far(), conclusion=conclusion)


@contextmanager
def _phase(name: str, current: Callable[[], Deliberation]) -> Iterator[Callable[[], Deliberation]]:
    """Gives a function for the deliberation so far, with this phase's usage. Errors carry that."""
    with metered() as meter:

        def so_far() -> Deliberation:
            latest = current()
            return replace(latest, usage=latest.usage + meter.usage)

        with keeping(name, so_far):
            yield so_far


def _fill_branches(
    phase: str,
    start: Deliberation,
    lenses: list[str],
    make: Callable[[str], Branch],
    concurrency: int,
    any_done: bool,
) -> Deliberation:
    """Makes or replaces each lens's branch. The phase fails only if it ends with none at all."""
    made: dict[str, Branch] = {}
    errors: dict[str, Exception] = {}

    def attempt(lens: str) -> None:
        try:
            made[lens] = make(lens)
        except Exception as error:
            errors[lens] = error
            logger.warning("%s failed for the lens %r: %s", phase.title(), lens, error_text(error))

    def current() -> Deliberation:
        failures = {lens: why for lens, why in start.failures.items() if lens not in made}
        failures |= {
            it: f"{phase} failed with {error_text(errors[it])}" for it in lenses if it in errors
        }
        branches = {branch.lens: branch for branch in start.branches}
        branches |= {lens: made[lens] for lens in lenses if lens in made}
        return replace(_unranked(start, branches.values()) if made else start, failures=failures)

    with _phase(phase, current) as so_far:
        for_each(attempt, lenses, concurrency)
        if not made and not any_done:
            raise errors[lenses[0]]
    return so_far()


def _unranked(deliberation: Deliberation, branches: Iterable[Branch]) -> Deliberation:
    """With other branches, and so without what followed from the former ones."""
    bare = tuple(replace(it, rank=None, calibrated_score=None, kept=None) for it in branches)
    return replace(
        deliberation, branches=bare, ranking_reasoning="", ranking_fallback=None, conclusion=None
    )

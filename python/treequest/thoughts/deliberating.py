"""`deliberate`, and its five phases. Each can be called alone, and changes nothing it is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Unpack

from pydantic import BaseModel

from treequest import _checks
from treequest.llm.prompting import check_filled
from treequest.llm.protocol import Model, check_model
from treequest.llm.strict import json_schema
from treequest.run.options import check_names
from treequest.thoughts.criteria import Criteria, check_criteria
from treequest.thoughts.deliberation import Deliberation
from treequest.thoughts.driver import WorkflowOptions, arun_workflow, run_workflow
from treequest.thoughts.phases import Phases
from treequest.thoughts.prompts import DEFAULT_PROMPTS, Prompts
from treequest.thoughts.schemas import Conclusion
from treequest.thoughts.workflow import Steps

Lenses = Mapping[str, str] | Iterable[str]


class DeliberateOptions(WorkflowOptions, total=False):
    judge: Model | None
    criteria: Criteria | None
    keep: int
    prompts: Prompts
    conclusion_schema: type[BaseModel]
    concurrency: int
    seed: int | None
    resume: Deliberation | None


def deliberate(
    case: str, lenses: Lenses, llm: Model, **options: Unpack[DeliberateOptions]
) -> Deliberation:
    """Branches, scores, reranks, prunes and concludes, in two calls per lens and two more.

    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> result = thoughts.deliberate("The bread did not rise.", ["yeast", "flour"], llm)
    >>> hypothesis, advice = result.winner.name, result.conclusion.recommendation
    >>> len(result.records)
    6

    Args:
        case: What is to be explained.
        lenses: Their names, or a dict from each name to what that lens should look for.
        judge: The model that scores and ranks, if it is not `llm`.
        criteria: `Criterion` objects, or weights by name. By default `DEFAULT_CRITERIA`.
        keep: How many hypotheses the conclusion is built on. 1.
        prompts: A `Prompts` with templates of your own.
        conclusion_schema: Any pydantic model. By default `Conclusion`.
        concurrency: The most calls at once. 8.
        seed: Fixes the order in which the judge is shown the hypotheses.
        resume: An earlier result for this case. Only what it lacks is asked for.
        options: `checkpoint`, `task`, `budget`, `max_cost`, `time_limit`, `grace`, `executor` and
            `progress`, as for `treequest.search`. A limit returns the work so far.

    A phase that fails raises `WorkflowError`. That and `KeyboardInterrupt` have the work so far in
    `result`.
    """
    check_names("deliberate", options, DeliberateOptions.__annotations__)
    return run_workflow("deliberate", *_plan_phases(case, lenses, llm, **options))


async def adeliberate(
    case: str, lenses: Lenses, llm: Model, **options: Unpack[DeliberateOptions]
) -> Deliberation:
    """As `deliberate`. An async model runs on the caller's event loop, and a plain one on threads.

    >>> import asyncio
    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> asyncio.run(thoughts.adeliberate("The bread did not rise.", ["yeast", "flour"], llm))
    Deliberation(branches=2, winner=...)
    """
    check_names("adeliberate", options, DeliberateOptions.__annotations__)
    return await arun_workflow("adeliberate", *_plan_phases(case, lenses, llm, **options))


def _plan_phases(
    case: str,
    lenses: Lenses,
    llm: Model,
    judge: Model | None = None,
    criteria: Criteria | None = None,
    keep: int = 1,
    prompts: Prompts = DEFAULT_PROMPTS,
    conclusion_schema: type[BaseModel] = Conclusion,
    concurrency: int = 8,
    seed: int | None = None,
    resume: Deliberation | None = None,
    **options: Unpack[WorkflowOptions],
) -> tuple[Phases, WorkflowOptions]:
    """Checks every argument before a call is paid for. It passes on the options of the run."""
    guides = _check_lenses(lenses)
    check_model("llm", llm, "json")
    if judge is None:
        judge = llm
    check_model("judge", judge, "json")
    checked_criteria = None if criteria is None else check_criteria(criteria)
    _checks.integer("keep", keep, minimum=1)
    if seed is not None:
        seed = _checks.integer("seed", seed)
    json_schema(conclusion_schema)

    def all_phases(phases: Phases) -> Steps[None]:
        yield from phases.branch(guides, llm)
        yield from phases.score(judge, checked_criteria)
        if phases.current.branches[0].rank is None:
            yield from phases.rerank(judge, seed)
        phases.current = prune(phases.current, keep)
        if not isinstance(phases.current.conclusion, conclusion_schema):
            yield from phases.conclude(llm, conclusion_schema)

    phases = Phases(_starting_point(case, resume), all_phases, prompts, concurrency)
    phases.most_calls = 2 * len(guides) + 1 + (len(guides) > 1)
    phases.retries_failures = resume is not None
    return phases, options


def branch(
    case: str,
    lenses: Lenses,
    llm: Model,
    *,
    prompts: Prompts = DEFAULT_PROMPTS,
    concurrency: int = 8,
    resume: Deliberation | None = None,
) -> Deliberation:
    """One hypothesis per lens. `lenses` lists names, or maps each name to what it should look for.

    A lens that fails is noted in `failures`. The hypotheses in `resume` are not asked for again.

    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> step = thoughts.branch("The bread did not rise.", ["yeast", "flour"], llm)
    >>> [branch.lens for branch in step.branches]
    ['yeast', 'flour']
    """
    checked = _check_lenses(lenses)
    start = _starting_point(case, resume)
    return _run_one_phase(
        start, llm, lambda phases: phases.branch(checked, llm), prompts, concurrency
    )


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

    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> step = thoughts.branch("The bread did not rise.", ["yeast", "flour"], llm)
    >>> step = thoughts.score(step, llm, criteria={"fits the timing": 2, "cheap to test": 1})
    >>> step.branches[0].ratings
    {'fits the timing': ..., 'cheap to test': ...}
    """
    start = _with_branches(deliberation)
    checked = None if criteria is None else check_criteria(criteria)
    return _run_one_phase(
        start, llm, lambda phases: phases.score(llm, checked), prompts, concurrency
    )


def rerank(
    deliberation: Deliberation,
    llm: Model,
    *,
    prompts: Prompts = DEFAULT_PROMPTS,
    seed: int | None = None,
) -> Deliberation:
    """One strict ranking, from a shuffled list without scores, and a calibrated score per place.

    If the model gives no valid ranking, the raw scores decide, and `ranking_fallback` says why.

    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> step = thoughts.branch("The bread did not rise.", ["yeast", "flour"], llm)
    >>> [branch.calibrated_score for branch in thoughts.rerank(step, llm).branches]
    [8.8, 8.1]
    """
    start = _with_branches(deliberation)
    return _run_one_phase(start, llm, lambda phases: phases.rerank(llm, seed), prompts)


def prune(deliberation: Deliberation, keep: int = 1) -> Deliberation:
    """Splits the branches into `kept` and `discarded`, by rank or else by raw score.

    >>> from treequest.thoughts import Branch, Deliberation, prune
    >>> yeast = Branch("yeast", "Old starter", "It went unfed.", raw_score=8)
    >>> flour = Branch("flour", "Weak flour", "The brand is new.", raw_score=5)
    >>> prune(Deliberation("The bread did not rise.", (flour, yeast))).winner.name
    'Old starter'
    """
    keep = _checks.integer("keep", keep, minimum=1)
    branches = _with_branches(deliberation).branches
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
    schema: type[BaseModel] = Conclusion,
    prompts: Prompts = DEFAULT_PROMPTS,
) -> Deliberation:
    """Writes the conclusion from the name, argument and signals of what was kept, and no more.

    It needs a pruned deliberation.

    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> step = thoughts.branch("The bread did not rise.", ["yeast", "flour"], llm)
    >>> step = thoughts.prune(thoughts.rerank(step, llm))
    >>> thoughts.conclude(step, llm).conclusion
    Conclusion(summary=..., background=..., recommendation=..., open_questions=...)
    """
    json_schema(schema)
    if not _check_type(deliberation).kept:
        raise ValueError("nothing is kept yet; call prune first")
    return _run_one_phase(deliberation, llm, lambda phases: phases.conclude(llm, schema), prompts)


def _run_one_phase(
    start: Deliberation,
    llm: Model,
    phase: Callable[[Phases], Steps[None]],
    prompts: Prompts,
    concurrency: int = 1,
) -> Deliberation:
    check_model("llm", llm, "json")
    phases = Phases(start, phase, prompts, concurrency)
    return run_workflow(phases.activity, phases, {"progress": False})


def _check_lenses(given: Lenses) -> dict[str, str]:
    """What each lens looks for, by name. That is empty where only names were given."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"lenses must be a list of names, or a dict of them, not {given!r}")
    names = [check_filled("a lens's name", name) for name in given]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"lenses must be one or more different names, not {names}")
    if isinstance(given, Mapping):
        return {name: _checks.text(f"the lens {name!r}", given[name]) for name in names}
    return dict.fromkeys(names, "")


def _starting_point(case: str, resume: Deliberation | None) -> Deliberation:
    begun = Deliberation(check_filled("case", case)) if resume is None else _check_type(resume)
    if begun.case != case:
        raise ValueError("resume is a deliberation about another case")
    return begun


def _with_branches(deliberation: Deliberation) -> Deliberation:
    _check_type(deliberation)
    if not deliberation.branches:
        raise ValueError("the deliberation has no hypotheses yet; call branch first")
    _check_lenses(branch.lens for branch in deliberation.branches)
    return deliberation


def _check_type(deliberation: object) -> Deliberation:
    if not isinstance(deliberation, Deliberation):
        raise TypeError(f"expected a Deliberation, not {type(deliberation).__name__}")
    return deliberation

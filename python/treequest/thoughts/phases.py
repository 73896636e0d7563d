"""The five phases of a deliberation. Each can be called alone, and changes nothing it is given."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel

from treequest import _checks
from treequest.llm.protocol import Model, check_model
from treequest.llm.strict import json_schema
from treequest.thoughts import inputs, schemas
from treequest.thoughts.criteria import Criteria, check_criteria
from treequest.thoughts.deliberation import Deliberation
from treequest.thoughts.inquiry import Inquiry
from treequest.thoughts.prompts import DEFAULT_PROMPTS, Prompts
from treequest.thoughts.session import run_workflow
from treequest.thoughts.workflow import Steps


def branch(
    case: str,
    lenses: inputs.Lenses,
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
    >>> [it.lens for it in step.branches]
    ['yeast', 'flour']
    """
    checked, start = inputs.lenses(lenses), inputs.start(case, resume)
    return _run_one_phase(start, llm, lambda it: it.branch(checked, llm), prompts, concurrency)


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
    start = inputs.with_branches(deliberation)
    checked = None if criteria is None else check_criteria(criteria)
    return _run_one_phase(start, llm, lambda it: it.score(llm, checked), prompts, concurrency)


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
    >>> [it.calibrated_score for it in thoughts.rerank(step, llm).branches]
    [8.8, 8.1]
    """
    start = inputs.with_branches(deliberation)
    return _run_one_phase(start, llm, lambda it: it.rerank(llm, seed), prompts)


def prune(deliberation: Deliberation, keep: int = 1) -> Deliberation:
    """Splits the branches into `kept` and `discarded`, by rank or else by raw score.

    >>> from treequest.thoughts import Branch, Deliberation, prune
    >>> yeast = Branch("yeast", "Old starter", "It went unfed.", raw_score=8)
    >>> flour = Branch("flour", "Weak flour", "The brand is new.", raw_score=5)
    >>> prune(Deliberation("The bread did not rise.", (flour, yeast))).winner.name
    'Old starter'
    """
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
    if not inputs.check_type(deliberation).kept:
        raise ValueError("nothing is kept yet; call prune first")
    return _run_one_phase(deliberation, llm, lambda it: it.conclude(llm, schema), prompts)


def _run_one_phase(
    start: Deliberation,
    llm: Model,
    phase: Callable[[Inquiry], Steps[None]],
    prompts: Prompts,
    concurrency: int = 1,
) -> Deliberation:
    check_model("llm", llm, "json")
    inquiry = Inquiry(start, phase, prompts, concurrency)
    result: Deliberation = run_workflow(inquiry.activity, inquiry, {"progress": False})
    return result

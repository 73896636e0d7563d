"""The five phases in a row."""

from typing import Unpack

from pydantic import BaseModel

from treequest import _checks
from treequest.llm.protocol import Model, check_model
from treequest.llm.strict import json_schema
from treequest.run.options import check_names
from treequest.thoughts import inputs
from treequest.thoughts.criteria import Criteria, check_criteria
from treequest.thoughts.deliberation import Deliberation
from treequest.thoughts.inquiry import Inquiry
from treequest.thoughts.phases import prune
from treequest.thoughts.prompts import DEFAULT_PROMPTS, Prompts
from treequest.thoughts.schemas import Conclusion
from treequest.thoughts.session import WorkflowOptions, arun_workflow, run_workflow
from treequest.thoughts.workflow import Steps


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
    case: str, lenses: inputs.Lenses, llm: Model, **options: Unpack[DeliberateOptions]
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
    inquiry = _plan_inquiry("deliberate", case, lenses, llm, options)
    result: Deliberation = run_workflow("deliberate", inquiry, options)
    return result


async def adeliberate(
    case: str, lenses: inputs.Lenses, llm: Model, **options: Unpack[DeliberateOptions]
) -> Deliberation:
    """As `deliberate`. An async model runs on the caller's event loop, and a plain one on threads.

    >>> import asyncio
    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> asyncio.run(thoughts.adeliberate("The bread did not rise.", ["yeast", "flour"], llm))
    Deliberation(branches=2, winner=...)
    """
    inquiry = _plan_inquiry("adeliberate", case, lenses, llm, options)
    result: Deliberation = await arun_workflow("adeliberate", inquiry, options)
    return result


def _plan_inquiry(
    function: str, case: str, lenses: inputs.Lenses, llm: Model, options: DeliberateOptions
) -> Inquiry:
    """Checks every argument before a call is paid for, and takes its own out of `options`."""
    check_names(function, options, DeliberateOptions.__annotations__)
    checked_lenses = inputs.lenses(lenses)
    resume = options.pop("resume", None)
    start = inputs.start(case, resume)
    check_model("llm", llm, "json")
    judge = llm if (given := options.pop("judge", None)) is None else given
    check_model("judge", judge, "json")
    criteria = options.pop("criteria", None)
    checked_criteria = None if criteria is None else check_criteria(criteria)
    keep = _checks.integer("keep", options.pop("keep", 1), minimum=1)
    if (seed := options.pop("seed", None)) is not None:
        seed = _checks.integer("seed", seed)
    json_schema(schema := options.pop("conclusion_schema", Conclusion))

    def all_phases(inquiry: Inquiry) -> Steps[None]:
        yield from inquiry.branch(checked_lenses, llm)
        yield from inquiry.score(judge, checked_criteria)
        if inquiry.current.branches[0].rank is None:
            yield from inquiry.rerank(judge, seed)
        inquiry.current = prune(inquiry.current, keep)
        if not isinstance(inquiry.current.conclusion, schema):
            yield from inquiry.conclude(llm, schema)

    prompts, concurrency = options.pop("prompts", DEFAULT_PROMPTS), options.pop("concurrency", 8)
    inquiry = Inquiry(start, all_phases, prompts, concurrency)
    inquiry.most_calls = 2 * len(checked_lenses) + 1 + (len(checked_lenses) > 1)
    inquiry.retries_failures = resume is not None
    return inquiry

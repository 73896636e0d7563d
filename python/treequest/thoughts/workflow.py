"""The five phases in a row."""

from pydantic import BaseModel

from treequest import _checks
from treequest.llm.protocol import Model, check_model
from treequest.llm.strict import json_schema
from treequest.thoughts import phases
from treequest.thoughts.criteria import Criteria, check_criteria
from treequest.thoughts.deliberation import Deliberation
from treequest.thoughts.inputs import Lenses
from treequest.thoughts.prompts import DEFAULT_PROMPTS, Prompts
from treequest.thoughts.schemas import Conclusion


def deliberate(
    case: str,
    lenses: Lenses,
    llm: Model,
    *,
    judge: Model | None = None,
    criteria: Criteria | None = None,
    keep: int = 1,
    prompts: Prompts = DEFAULT_PROMPTS,
    conclusion_schema: type[BaseModel] = Conclusion,
    concurrency: int = 8,
    seed: int | None = None,
    resume: Deliberation | None = None,
) -> Deliberation:
    """Branches, scores, reranks, prunes and concludes, in two calls a lens and two more.

    Args:
        case: What is to be explained.
        lenses: Their names, or a dict from each name to what that lens should look for.
        judge: The model that scores and ranks, if it is not `llm`.
        criteria: `Criterion` objects, or weights by name. By default `DEFAULT_CRITERIA`.
        keep: How many hypotheses the conclusion is built on.
        seed: Fixes the order in which the judge is shown the hypotheses.
        resume: An earlier result for this case. Only what it lacks is asked for.

    A phase that fails raises `WorkflowError`. That and `KeyboardInterrupt` have the work so far in
    `result`.
    """
    # The later phases would check these only after the earlier ones were paid for.
    if judge is not None:
        check_model("judge", judge, "json")
    judge = llm if judge is None else judge
    criteria = None if criteria is None else check_criteria(criteria)
    keep = _checks.integer("keep", keep, minimum=1)
    seed = None if seed is None else _checks.integer("seed", seed)
    json_schema(conclusion_schema)

    result = phases.branch(
        case, lenses, llm, prompts=prompts, concurrency=concurrency, resume=resume
    )
    try:
        result = phases.score(
            result, judge, criteria=criteria, prompts=prompts, concurrency=concurrency
        )
        if result.branches[0].rank is None:
            result = phases.rerank(result, judge, prompts=prompts, seed=seed)
        result = phases.prune(result, keep)
        if not isinstance(result.conclusion, conclusion_schema):
            result = phases.conclude(result, llm, schema=conclusion_schema, prompts=prompts)
    except KeyboardInterrupt as interrupt:
        # Between two phases, neither of them has attached anything.
        vars(interrupt).setdefault("result", result)
        raise
    return result

"""`search_many` and `asearch_many`: a dataset of problems under one budget."""

import asyncio
import math
from collections.abc import Mapping
from typing import Any, TypeAlias, Unpack

from treequest import _checks
from treequest.algos.base import Algorithm
from treequest.algos.frugal import FrugalSearch
from treequest.calls.limits import Limits
from treequest.calls.runner import choose_workers
from treequest.calls.workers import Workers
from treequest.run.arguments import check_algorithm, check_generators
from treequest.run.dataset import DatasetResult, NameT
from treequest.run.dataset_session import DatasetSession
from treequest.run.entry import GenerateFn
from treequest.run.options import RunOptions, check_names
from treequest.run.problem import Problem
from treequest.types import NodeStateT

Problems: TypeAlias = Mapping[NameT, GenerateFn[NodeStateT] | Mapping[str, GenerateFn[NodeStateT]]]

# Problems that shared a seed would all make the same random choices.
SEED_STEP = 2**32


class DatasetOptions(RunOptions, total=False):
    budget_each: int | None


def search_many(
    problems: Problems[NameT, NodeStateT], **options: Unpack[DatasetOptions]
) -> DatasetResult[NameT, NodeStateT]:
    """Runs a search per problem under one budget, and returns their results by name.

    Every problem gets one call, and then calls go where they should gain most for the money. What
    an action costs and how often it works is learnt across problems, by the action's name. With
    an `algorithm` other than the default, the searches are independent and take turns.

    Any exception that leaves, `KeyboardInterrupt` too, has the work so far as `search_result`.

    >>> import treequest as tq
    >>> def models(level):
    ...     return {
    ...         "small": lambda parent: tq.Outcome("an answer", float(level < 8), cost=1),
    ...         "large": lambda parent: tq.Outcome("an answer", 1.0, cost=10),
    ...     }
    >>> problems = {level: models(level) for level in range(10)}
    >>> result = tq.search_many(problems, max_cost=80, target_score=1)
    >>> len(result.solved), result[9].best_node.action
    (10, 'large')

    Args:
        problems: for each name, a `generate` as `search` takes it. The name is the problem's task
            in the checkpoint.
        budget_each: the most calls for one problem.
        target_score: a problem gets no more calls once it has a result this good.
        options: the others are those of `search`, except `task`, `root_state` and `start`.
            `budget`, `max_cost`, `time_limit` and `concurrency` hold for all problems together.
    """
    session = open_dataset("search_many", problems, options)
    with session.running() as runner:
        runner.run()
    result: DatasetResult[NameT, NodeStateT] = session.result
    return result


async def asearch_many(
    problems: Problems[NameT, NodeStateT], **options: Unpack[DatasetOptions]
) -> DatasetResult[NameT, NodeStateT]:
    """As `search_many`. Async generators run on the caller's event loop, plain ones on threads.

    >>> import asyncio, treequest as tq
    >>> async def generate(parent):
    ...     return "an answer", 0.7
    >>> problems = {"first": generate, "second": generate}
    >>> asyncio.run(tq.asearch_many(problems, budget_each=5, concurrency=4)).calls
    10
    """
    session = open_dataset("asearch_many", problems, options, asyncio.get_running_loop())
    with session.running() as runner:
        await runner.arun()
    result: DatasetResult[NameT, NodeStateT] = session.result
    return result


def open_dataset(
    function: str,
    problems: Any,
    options: Mapping[str, Any],
    loop: asyncio.AbstractEventLoop | None = None,
    workers: Workers | None = None,
) -> DatasetSession:
    """Checks every argument. A simulation brings its own `workers`."""
    check_names(function, options, DatasetOptions.__annotations__)
    if not isinstance(problems, Mapping):
        raise TypeError(f"problems must map each name to its generate, not {problems!r:.80}")
    if not problems or None in problems:
        raise ValueError("problems must have at least one entry, and none whose name is None")
    limits, get = Limits.check(options), options.get
    each = get("budget_each")
    each = math.inf if each is None else _checks.integer("budget_each", each, 0)
    if limits.is_endless and each == math.inf:
        raise ValueError(
            "give a budget, a budget_each, a time_limit or a max_cost, so that the search ends"
        )
    algorithm = FrugalSearch() if get("algorithm") is None else get("algorithm")
    algorithm = check_algorithm(algorithm, get("seed"), get("direction"), get("score_range"))
    target = get("target_score")
    target = None if target is None else _checks.number("target_score", target)
    checked = []
    for index, (name, generate) in enumerate(problems.items()):
        try:
            generators = check_generators(generate)
        except (TypeError, ValueError) as error:
            raise type(error)(f"problem {name!r}: {error}") from None
        seeded = _with_own_seed(algorithm, index)
        goal: dict[str, Any] = {"target_score": target, "budget": each, "rescore": get("rescore")}
        checked.append(Problem(generators, seeded, name=name, **goal))
    workers = workers or choose_workers(limits, get("executor"), loop)
    return DatasetSession(checked, limits, workers, options)


def _with_own_seed(algorithm: Algorithm[Any, Any], index: int) -> Algorithm[Any, Any]:
    if (seed := getattr(algorithm, "seed", None)) is None or index == 0:
        return algorithm
    return check_algorithm(algorithm, _checks.integer("seed", seed, 0) + index * SEED_STEP)

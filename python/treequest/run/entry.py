"""`search` and `asearch`. They differ only in how they wait."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeAlias, Unpack

from treequest import _checks
from treequest.algos.frugal import FrugalSearch
from treequest.calls.limits import Limits
from treequest.calls.outcome import Outcome
from treequest.calls.runner import choose_workers
from treequest.calls.workers import Workers
from treequest.run.arguments import check_algorithm, check_generators
from treequest.run.options import SearchOptions, check_names
from treequest.run.problem import Problem
from treequest.run.result import SearchResult
from treequest.run.session import Session
from treequest.types import NodeStateT

Result: TypeAlias = tuple[NodeStateT, float | None] | Outcome[NodeStateT]
# The parent's type is left open, so that the result alone decides the type of the states.
GenerateFn: TypeAlias = Callable[[Any], Result[NodeStateT] | Awaitable[Result[NodeStateT]]]


def search(
    generate: GenerateFn[NodeStateT] | Mapping[str, GenerateFn[NodeStateT]],
    **options: Unpack[SearchOptions],
) -> SearchResult[NodeStateT]:
    """Runs a search, and returns its best answer.

    Any exception that leaves, `KeyboardInterrupt` too, has the work so far as `search_result`.

    >>> import treequest as tq
    >>> milliseconds = iter([400, 250, 90, 80])
    >>> def generate(parent):
    ...     return "a program", next(milliseconds)
    >>> result = tq.search(generate, budget=4, direction="minimize", target_score=100)
    >>> result.best_score, result.stop_reason
    (90.0, 'target_score')

    Args:
        generate: `generate(parent_state)` returns `(state, score)` or an `Outcome`. Give one
            function, or one for each action by name. They may be async.
        budget: the most calls to make, failed ones included, over all runs on a checkpoint.
        max_cost: the most to spend, over all runs on a checkpoint. Every call must report a cost.
        time_limit: seconds after which this run starts no more calls.
        target_score: no call starts once a result is this good.
        concurrency: the most calls at once.
        timeout: seconds after which a call counts as failed. A late result is still used.
        grace: seconds to wait for running calls after a stop, and for an overdue call. 600.
        executor: where calls run, such as a process pool or Dask's `client.get_executor()`.
        checkpoint: a file that keeps every result. If it has this task, the search resumes.
        task: text or JSON that tells this search from the others in the checkpoint.
        root_state: the parent of a fresh draft.
        start: `(state, score)` pairs for solutions that you already have.
        rescore: for noisy scores. `rescore(state)` returns a fresh score or an `Outcome`, and may
            be async. Some calls then go on measuring the leaders again, and the best answer is the
            one with the best estimate. A refiner with a judge brings its own; `False` declines it.
        algorithm: any `Algorithm`. By default, `FrugalSearch()`.
        direction: "maximize" (the default) or "minimize".
        score_range: `(low, high)`, for the algorithms that otherwise need scores from 0 to 1.
        seed: makes selection repeatable.
        progress: whether to show a bar. By default, only on a terminal or in a notebook.
        on_result: called with a `Report` after each result has been stored. It may be async.
    """
    session = open_search("search", generate, options)
    with session.running() as runner:
        runner.run()
    result: SearchResult[NodeStateT] = session.result
    return result


async def asearch(
    generate: GenerateFn[NodeStateT] | Mapping[str, GenerateFn[NodeStateT]],
    **options: Unpack[SearchOptions],
) -> SearchResult[NodeStateT]:
    """As `search`. Async generators run on the caller's event loop, and plain ones on threads.

    >>> import asyncio, treequest as tq
    >>> async def generate(parent):
    ...     return "an answer", 0.7
    >>> asyncio.run(tq.asearch(generate, budget=20, concurrency=4)).calls
    20
    """
    session = open_search("asearch", generate, options, asyncio.get_running_loop())
    with session.running() as runner:
        await runner.arun()
    result: SearchResult[NodeStateT] = session.result
    return result


def open_search(
    function: str,
    generate: Any,
    options: Mapping[str, Any],
    loop: asyncio.AbstractEventLoop | None = None,
    workers: Workers | None = None,
) -> Session:
    """Checks every argument. A simulation brings its own `workers`."""
    check_names(function, options, SearchOptions.__annotations__)
    generators, limits, get = check_generators(generate), Limits.check(options), options.get
    if limits.is_endless:
        raise ValueError("give a budget, a time_limit or a max_cost, so that the search ends")
    algorithm = FrugalSearch() if get("algorithm") is None else get("algorithm")
    target = get("target_score")
    problem = Problem(
        generators,
        check_algorithm(algorithm, get("seed"), get("direction"), get("score_range")),
        task=get("task"),
        root_state=get("root_state"),
        start=get("start"),
        rescore=get("rescore"),
        target_score=None if target is None else _checks.number("target_score", target),
    )
    workers = workers or choose_workers(limits, get("executor"), loop)
    return Session([problem], limits, workers, options)

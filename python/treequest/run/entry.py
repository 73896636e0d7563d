"""`search` and `asearch`. They differ only in how they wait."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeAlias, TypeVar, Unpack, cast, overload

from treequest import _core
from treequest.calls.outcome import Outcome
from treequest.calls.workers import Workers
from treequest.errors import CheckpointError
from treequest.run.driver import SearchDriver
from treequest.run.options import Generator, Options, Scorer, SearchOptions, check_generators
from treequest.run.problem import Problem
from treequest.run.result import SearchResult, StopReason
from treequest.run.session import Session
from treequest.store.checkpoint import Checkpoint
from treequest.types import NodeStateT

Result: TypeAlias = tuple[NodeStateT, float | None] | Outcome[NodeStateT]
# The parameters are left open, so that the result alone decides the type of the states.
GenerateFn: TypeAlias = Callable[..., Result[NodeStateT] | Awaitable[Result[NodeStateT]]]
_FunctionT = TypeVar("_FunctionT")
Actions: TypeAlias = _FunctionT | Mapping[str, _FunctionT]

# The searches with no key that this process has run to their end, with their limits.
_finished_keyless: set[tuple[object, ...]] = set()


@overload
def search(
    generate: Actions[GenerateFn[NodeStateT]], **options: Unpack[SearchOptions]
) -> SearchResult[NodeStateT]: ...
@overload
def search(
    generate: Actions[Generator], *, score: Scorer, **options: Unpack[SearchOptions]
) -> SearchResult[Any]: ...
def search(generate: Actions[Generator], **options: Any) -> SearchResult[Any]:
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
        score: with this, `generate` returns only its answer, or `Outcome(answer, None, cost)`. The
            answer is stored, and then `score(answer)` gives a number, `(number, feedback)` or an
            `Outcome`. It may be async.
        examples: with these, the scorer is `score(answer, example)`, and an answer's true score is
            its mean over them. The search chooses which answer meets which example.
        holdout: examples on which only the winner and the start are scored, at the end.
        score_concurrency: the most calls of the scorer at once. By default it shares `concurrency`.
        score_executor: where the scorer runs. By default, where the calls do.
        budget: the most calls to make, failed ones included, over all runs on a checkpoint.
        max_cost: the most to spend, over all runs on a checkpoint. Every call must report a cost.
        time_limit: seconds after which this run starts no more calls.
        target_score: no call starts once a result is this good.
        stop: a `threading.Event`. No call starts once it is set, and the result is "interrupted".
        concurrency: the most calls at once.
        timeout: seconds after which a call counts as failed. A late result is still used.
        grace: seconds to wait for running calls after a stop, and for an overdue call. 600.
        executor: where calls run, such as a process pool or Dask's `client.get_executor()`.
        checkpoint: a file that keeps every result. If it has this task, the search resumes.
        task: text or JSON that tells this search from the others in the checkpoint.
        root_state: the parent of a fresh draft.
        start: `(state, score)` pairs for solutions that you already have. With a scorer, a score
            of `None` is measured first.
        rescore: for noisy scores. `rescore(state)` returns a fresh score or an `Outcome`, and may
            be async. Some calls then go on measuring the leaders again, and the best answer is the
            one with the best estimate. `True` uses the scorer. A refiner with a judge brings its
            own, which `False` declines.
        algorithm: any `Algorithm`. By default, `FrugalSearch()`.
        direction: "maximize" (the default) or "minimize".
        score_range: `(low, high)`, for the algorithms that otherwise need scores from 0 to 1.
        seed: makes selection repeatable.
        progress: whether to show a bar. By default, only on a terminal or in a notebook.
        on_result: called with a `Report` after each result has been stored. It may be async.
    """
    result: SearchResult[Any] = open_search("search", generate, options).run()
    return result


@overload
async def asearch(
    generate: Actions[GenerateFn[NodeStateT]], **options: Unpack[SearchOptions]
) -> SearchResult[NodeStateT]: ...
@overload
async def asearch(
    generate: Actions[Generator], *, score: Scorer, **options: Unpack[SearchOptions]
) -> SearchResult[Any]: ...
async def asearch(generate: Actions[Generator], **options: Any) -> SearchResult[Any]:
    """As `search`. Async generators run on the caller's event loop, and plain ones on threads.

    >>> import asyncio, treequest as tq
    >>> async def generate(parent):
    ...     return "an answer", 0.7
    >>> asyncio.run(tq.asearch(generate, budget=20, concurrency=4)).calls
    20
    """
    result: SearchResult[Any] = await open_search("asearch", generate, options).arun()
    return result


def open_search(function: str, generate: Any, given: Mapping[str, Any]) -> Session:
    """Checks every argument."""
    options = Options.check(function, given, [*SearchOptions.__annotations__, "score"])
    generators = check_generators(generate)
    if options.limits.is_endless:
        raise ValueError("give a budget, a time_limit or a max_cost, so that the search ends")
    problem = Problem(generators, options.seeded_algorithm(), options, options.score)
    return Session(options, partial(_SingleSearch, problem))


class _SingleSearch(SearchDriver):
    def __init__(self, problem: Problem, workers: Workers, checkpoint: Checkpoint | None) -> None:
        limits = problem.options.limits
        self._keyless_run: tuple[object, ...] | None = None
        if checkpoint and not (writer := problem.open(checkpoint)).is_keyed:
            goal = problem.options.target_score, limits.budget, limits.max_cost, limits.time_limit
            self._keyless_run = writer.about["id"], *goal
            # A second run has work to do if answers wait for a scorer that was mended.
            if self._keyless_run in _finished_keyless and not problem.waiting:
                raise CheckpointError(
                    f"this process has already run the search in {checkpoint.path} to these "
                    "limits, so it would only get the same answer. For another task, pass task= "
                    "(its text or a name). To read the answer again, use tq.load"
                )
        problem.enter_start()
        super().__init__([problem], limits, workers, checkpoint)

    def describe_progress(self) -> str:
        best = _core.top_pairs(self.problems[0], None, 1)
        return f"best={best[0][1]:.6g}" if best else "best=none"

    def results(self, reason: StopReason, now: float) -> SearchResult[Any]:
        return self.problems[0].result(reason)

    def conclude(self, now: float) -> SearchResult[Any]:
        if fault := self.fault(0, now):
            raise fault
        reason = cast(StopReason, self.run.stop(0, now)[0])
        if (stop := self.problems[0].options.stop) and stop.is_set():
            return self.results("interrupted", now)
        nothing_worked = self.last_errors and not self.run.total().answers
        if nothing_worked and reason in ("budget", "max_cost"):
            raise self.last_error(0)
        if self._keyless_run:
            _finished_keyless.add(self._keyless_run)
        return self.results(reason, now)

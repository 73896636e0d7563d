"""`search_many` and `asearch_many`: a dataset of problems under one budget."""

import dataclasses
import math
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from treequest import _checks, _core
from treequest.algos.base import Algorithm
from treequest.algos.frugal import FrugalSearch
from treequest.algos.native import core_options
from treequest.calls.driver import logger
from treequest.calls.workers import Workers
from treequest.redaction import error_text, scrub
from treequest.run.dataset import DatasetResult, NameT
from treequest.run.driver import SearchDriver
from treequest.run.entry import Actions, GenerateFn
from treequest.run.options import Options, RunOptions, Scorer, check_algorithm, check_generators
from treequest.run.problem import Problem
from treequest.run.result import StopReason
from treequest.run.session import Session
from treequest.store.checkpoint import Checkpoint
from treequest.types import NodeStateT

Problems: TypeAlias = Mapping[NameT, Actions[GenerateFn[NodeStateT]]]

# Problems that shared a seed would all make the same random choices.
SEED_STEP = 2**32
# Describing the progress reads every problem, so it may take only this share of the time.
_PROGRESS_SHARE = 0.02


class DatasetOptions(RunOptions, total=False):
    budget_each: int | None
    score: Scorer | Mapping[Any, Scorer] | None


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
        score: as in `search`: one scorer, or one for each problem by name.
        task: tells this dataset from others in the checkpoint. A problem's task is then
            `[task, name]`.
        options: the others are those of `search`, except `root_state` and `start`.
            `budget`, `max_cost`, `time_limit` and `concurrency` hold for all problems together.
    """
    result: DatasetResult[NameT, NodeStateT] = open_dataset("search_many", problems, options).run()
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
    session = open_dataset("asearch_many", problems, options)
    result: DatasetResult[NameT, NodeStateT] = await session.arun()
    return result


def open_dataset(function: str, problems: Any, given: Mapping[str, Any]) -> Session:
    """Checks every argument."""
    options = Options.check(function, given, DatasetOptions.__annotations__)
    checked = check_problems(problems, options)
    return Session(options, partial(DatasetDriver, checked))


def check_problems(problems: Any, options: Options) -> list[Problem]:
    if not isinstance(problems, Mapping):
        raise TypeError(f"problems must map each name to its generate, not {problems!r:.80}")
    if not problems or None in problems:
        raise ValueError("problems must have at least one entry, and none whose name is None")
    if options.limits.is_endless and options.budget_each == math.inf:
        raise ValueError(
            "give a budget, a budget_each, a time_limit or a max_cost, so that the search ends"
        )
    algorithm = options.seeded_algorithm()
    checked = []
    for index, (name, generate) in enumerate(problems.items()):
        score = options.score
        if isinstance(score, Mapping) and (score := score.get(name)) is None:
            raise ValueError(f"score has no scorer for the problem {name!r}")
        try:
            generators = check_generators(generate)
        except (TypeError, ValueError) as error:
            raise type(error)(f"problem {name!r}: {error}") from None
        checked.append(Problem(generators, _with_own_seed(algorithm, index), options, score, name))
    return checked


def _with_own_seed(algorithm: Algorithm[Any, Any], index: int) -> Algorithm[Any, Any]:
    if (seed := getattr(algorithm, "seed", None)) is None or index == 0:
        return algorithm
    return check_algorithm(algorithm, _checks.integer("seed", seed, 0) + index * SEED_STEP)


class DatasetDriver(SearchDriver):
    """What a run of many problems says while it goes, and which of its faults are an error."""

    _progress = ""
    _progress_due = -math.inf

    def __init__(
        self,
        problems: Sequence[Problem],
        workers: Workers,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._options = options = problems[0].options
        # The problems' own budgets bound the whole, for the bar and for the check on endless runs.
        most = 0.0
        for problem in problems:
            if checkpoint:
                problem.open(checkpoint)
            made = _core.Summary(problem.tree).calls if problem.is_resumed else 0
            most += max(options.budget_each, made)
        limits = dataclasses.replace(options.limits, budget=min(options.limits.budget, most))
        super().__init__(problems, limits, workers, checkpoint)

    def share_calls(self) -> None:
        algorithm = self.problems[0].algorithm
        if (
            len(self.problems) > 1
            and isinstance(algorithm, FrugalSearch)
            and core_options(algorithm)
        ):
            self.run.learn_across_problems()

    def describe_resume(self, path: Path) -> str:
        found = sum(problem.is_resumed for problem in self.problems)
        if not found:
            return f"{path} has none of these problems, so they start in it"
        new = len(self.problems) - found
        return f"resuming {path}: {found} problems and {new} new, {self.describe_past()}"

    def describe_progress(self) -> str:
        if (began := time.monotonic()) >= self._progress_due:
            self._progress = self._read_progress()
            self._progress_due = began + (time.monotonic() - began) / _PROGRESS_SHARE
        return self._progress

    def _read_progress(self) -> str:
        if self._options.target_score is not None:
            return f"solved={self.run.solved()}/{len(self.problems)}"
        bests = [score for one in self.problems for _, score in _core.top_pairs(one, None, 1)]
        mean = f", mean best={math.fsum(bests) / len(bests):.6g}" if bests else ""
        return f"answered={len(bests)}/{len(self.problems)}{mean}"

    def results(self, reason: StopReason | None, now: float) -> DatasetResult[Any, Any]:
        """`reason` is what cut the run short, if anything did."""
        self._progress_due = -math.inf
        results = {}
        errors = {}
        whole, reasons = self.stop_reasons(reason, now)
        for index, problem in enumerate(self.problems):
            stop = self.run.stop(index, now)[0]
            result = problem.result(reasons[index])
            # A shared limit hides a problem's own reason for stopping.
            keeps_failing = self.run.keeps_failing(index) or 0 < result.failures == result.calls
            has_failed = index in self.last_errors and stop != "target_score"
            if has_failed and (stop == "failing" or keeps_failing):
                errors[problem.name] = scrub(self.last_errors[index])
                result = dataclasses.replace(result, stop_reason="error")
            results[problem.name] = result
        return DatasetResult(results, whole, errors, self._options.target_score)

    def conclude(self, now: float) -> DatasetResult[Any, Any]:
        stops = [self.run.stop(index, now)[0] for index in range(len(self.problems))]
        if "outage" in stops:
            raise self.last_error(stops.index("outage"), "one problem after another is failing")
        for index, stop in enumerate(stops):
            if stop != "failing" and (fault := self.fault(index, now)):
                raise fault
        nothing_worked = not self.run.total().answers and "time_limit" not in stops
        if set(stops) == {"failing"} or (nothing_worked and self.last_errors):
            raise self.last_error(0)
        result = self.results(None, now)
        if result.errors:
            name, error = next(iter(result.errors.items()))
            message = "%d problem(s) kept failing; see the result's `errors`. For %r: %s"
            logger.warning(message, len(result.errors), name, error_text(error))
        return result

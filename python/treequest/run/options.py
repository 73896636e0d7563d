"""The options of a run, as users give them and as they are once checked."""

import copy
import difflib
import math
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, TypedDict

from treequest import _checks
from treequest.algos.base import Algorithm
from treequest.algos.frugal import FrugalSearch
from treequest.algos.native import NativeAlgorithm
from treequest.calls.limits import Limits
from treequest.run.result import Report
from treequest.store.database import PathLike

Generator: TypeAlias = Callable[..., Any]
Scorer: TypeAlias = Callable[..., Any]

SINGLE_ACTION = "generate"


class RunOptions(TypedDict, total=False):
    """Those that all the problems of a run share."""

    budget: int | None
    max_cost: float | None
    time_limit: float | None
    target_score: float | None
    concurrency: int
    timeout: float | None
    grace: float
    executor: Executor | None
    score_concurrency: int | None
    score_executor: Executor | None
    checkpoint: PathLike | None
    task: Any
    algorithm: Algorithm[Any, Any] | None
    direction: Literal["maximize", "minimize"] | None
    score_range: tuple[float, float] | None
    seed: int | None
    progress: bool | None
    rescore: Scorer | bool | None
    on_result: Callable[[Report[Any]], Any] | None


class SearchOptions(RunOptions, total=False):
    examples: Iterable[Any] | None
    holdout: Iterable[Any] | None
    root_state: Any
    start: Iterable[Any] | None
    stop: threading.Event | None


@dataclass(frozen=True)
class Options:
    """Those of any run. Each function takes some of them."""

    limits: Limits
    executor: Executor | None = None
    score_executor: Executor | None = None
    checkpoint: PathLike | None = None
    task: Any = None
    progress: bool | None = None
    on_result: Callable[[Report[Any]], Any] | None = None
    algorithm: Algorithm[Any, Any] | None = None
    direction: str | None = None
    score_range: tuple[float, float] | None = None
    seed: int | None = None
    target_score: float | None = None
    budget_each: float = math.inf
    score: Scorer | Mapping[Any, Scorer] | None = None
    rescore: Scorer | bool | None = None
    examples: Iterable[Any] | None = None
    holdout: Iterable[Any] | None = None
    root_state: Any = None
    start: Iterable[Any] | None = None
    stop: threading.Event | None = None

    @classmethod
    def check(cls, function: str, given: Mapping[str, Any], known: Collection[str]) -> Self:
        """`function` is the one that the user called. `None` means an option's default."""
        check_names(function, given, known)
        options = {
            name: value
            for name, value in given.items()
            if value is not None and name not in Limits.__annotations__
        }
        if "target_score" in options:
            options["target_score"] = _checks.number("target_score", options["target_score"])
        if "budget_each" in options:
            options["budget_each"] = _checks.integer("budget_each", options["budget_each"], 0)
        if not callable(on_result := options.get("on_result", print)):
            raise TypeError(f"on_result must be callable, not {on_result!r}")
        if "stop" in options and not isinstance(options["stop"], threading.Event):
            raise TypeError(f"stop must be a threading.Event, not {options['stop']!r}")
        return cls(Limits.check(given), **options)

    def seeded_algorithm(self) -> Algorithm[Any, Any]:
        algorithm = FrugalSearch() if self.algorithm is None else self.algorithm
        return check_algorithm(algorithm, self.seed, self.direction, self.score_range)


def check_names(function: str, options: Mapping[str, Any], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"it takes {', '.join(known)}"
            raise TypeError(f"{function}() has no option {name!r}; {hint}")


def check_generators(generate: Generator | Mapping[str, Generator]) -> dict[str, Generator]:
    generators = dict(generate) if isinstance(generate, Mapping) else {SINGLE_ACTION: generate}
    if not generators:
        raise ValueError("generate has no actions; give at least one")
    for action, generator in generators.items():
        _checks.text("an action's name", action)
        if not callable(generator):
            raise TypeError(f"the generator for {action!r} must be callable, not {generator!r}")
    return generators


def check_algorithm(
    algorithm: Any, seed: int | None, direction: str | None = None, score_range: Any = None
) -> Algorithm[Any, Any]:
    """A copy of `algorithm` that has those of the other arguments which were given."""
    if not isinstance(algorithm, Algorithm):
        raise TypeError(f"algorithm must be an Algorithm, such as tq.ABMCTSA(), not {algorithm!r}")
    given = {"seed": seed, "direction": direction, "score_range": score_range}
    if not isinstance(algorithm, NativeAlgorithm):
        if direction not in (None, "maximize") or score_range is not None:
            raise ValueError(
                f"{type(algorithm).__name__} reads the scores itself, so direction and "
                "score_range cannot apply to it; convert the scores in your generator"
            )
        given = {"seed": seed}
        if seed is not None and not hasattr(algorithm, "seed"):
            # Algorithms written for treequest 0.3.3 draw from NumPy's global generator.
            import numpy

            numpy.random.seed(_checks.integer("seed", seed, 0) % 2**32)
            return algorithm
    changes = {name: value for name, value in given.items() if value is not None}
    changed: Algorithm[Any, Any] = copy.copy(algorithm) if changes else algorithm
    for name, value in changes.items():
        setattr(changed, name, value)
    return changed

"""The options of `search`, and the checks that do not belong to the runner's limits."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, Literal, TypedDict

from treequest.algos.base import Algorithm
from treequest.run.result import Report
from treequest.store.database import PathLike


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
    checkpoint: PathLike | None
    algorithm: Algorithm[Any, Any] | None
    direction: Literal["maximize", "minimize"] | None
    score_range: tuple[float, float] | None
    seed: int | None
    progress: bool | None
    rescore: Callable[[Any], Any] | Literal[False] | None
    on_result: Callable[[Report[Any]], Any] | None


class SearchOptions(RunOptions, total=False):
    task: Any
    root_state: Any
    start: Iterable[Any] | None


def check_names(function: str, options: Mapping[str, Any], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"it takes {', '.join(known)}"
            raise TypeError(f"{function}() has no option {name!r}; {hint}")

"""Runs every algorithm on every task over many seeds, on all cores."""

import math
import os
import pickle
import random
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any, Literal, TypeVar

from treequest import _checks
from treequest._core import MAX_COUNT
from treequest.algos.base import Algorithm
from treequest.bench.catalogue import ALGORITHMS, DEFAULT_ALGORITHMS
from treequest.bench.comparison import Comparison
from treequest.bench.curve import Curve, curves_of
from treequest.bench.experiments import run_experiment
from treequest.bench.play import Plays, Terms, play
from treequest.bench.tasks import TASKS, Task
from treequest.calls.progress import open_bar
from treequest.run.options import check_algorithm, check_generators

NamedT = TypeVar("NamedT")
Job = tuple[Algorithm[Any, Any], Task, range, Terms]


def compare(
    algorithms: Mapping[str, Algorithm[Any, Any]] | Iterable[str] = DEFAULT_ALGORITHMS,
    tasks: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    problems: Mapping[Any, Any] | None = None,
    seeds: int | None = None,
    **options: Any,
) -> Any:
    """Runs each algorithm with several seeds: on a dataset of `problems`, or on `tasks`.

    `problems` and their options are those of `search_many`, so there is one `max_cost` and one
    `checkpoint` for all. That gives an `Experiment`, by default with one seed.

    >>> from treequest import bench
    >>> count_up = lambda parent: ((parent or 0) + 1,) * 2
    >>> experiment = bench.compare(["hill", "repeated"], problems={"up": count_up}, budget_each=3)
    >>> experiment.table()["mean"]
    [3.0, 1.0]

    `tasks` are for calls that are free and quick, such as replays. They run on a simulated clock,
    with 100 seeds by default, and give a `Comparison`. The options below are theirs.

    >>> result = bench.compare(["frugal", "repeated"], ["climb"], seeds=20, workers=1)
    >>> result.saving("climb", "frugal", "repeated") > 3
    True

    Args:
        algorithms: names from `ALGORITHMS`, or your own by name.
        tasks: names from `TASKS`, by default all, or your own by name. Each is a `Task`, a
            generator, or a dict of generators by action.
        budget: the calls for each search. 128.
        max_cost: the money for each search, in place of a number of calls. Calls must report costs.
        by: by default, a task that has a `price` is compared by money, and each search gets
            `budget` times that price. "calls" counts calls even so.
        concurrency: calls in flight. They are simulated, with log-normal times, and run one by one.
        workers: processes, by default one a core. What cannot be pickled runs in this process.
    """
    if not isinstance(algorithms, Mapping):
        algorithms = {name: make() for name, make in _pick(ALGORITHMS, algorithms).items()}
    if problems is not None:
        if tasks is not None:
            raise TypeError("give tasks or problems, not both")
        return run_experiment(algorithms, problems, 1 if seeds is None else seeds, options)
    if unknown := options.keys() - _compare_on_tasks.__annotations__.keys():
        raise TypeError(
            f"compare() on tasks has no option {min(unknown)!r}. For a dataset with the options "
            "of search_many, pass it as problems="
        )
    tasks = list(TASKS) if tasks is None else tasks
    return _compare_on_tasks(algorithms, tasks, 100 if seeds is None else seeds, **options)


def _compare_on_tasks(
    algorithms: Mapping[str, Algorithm[Any, Any]],
    tasks: Mapping[str, Any] | Iterable[str],
    seeds: int,
    budget: int = 128,
    max_cost: float | None = None,
    by: Literal["calls", "money"] | None = None,
    concurrency: int = 1,
    workers: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    for name, count in {"budget": budget, "seeds": seeds, "concurrency": concurrency}.items():
        if _checks.integer(name, count, 1) > MAX_COUNT:
            raise ValueError(f"{name} must be at most {MAX_COUNT}, not {count}")
    workers = _checks.integer("workers", (os.cpu_count() or 1) if workers is None else workers, 1)
    given = tasks if isinstance(tasks, Mapping) else _pick(TASKS, tasks)
    chosen = {name: _as_task(task) for name, task in given.items()}
    pairs = [(task, name) for task in chosen for name in algorithms]
    if not pairs:
        raise ValueError("give at least one algorithm and one task")

    terms = {
        name: Terms(budget, _money(name, task, budget, max_cost, by), concurrency)
        for name, task in chosen.items()
    }
    share = math.ceil(seeds / math.ceil(4 * workers / len(pairs)))
    batches = [range(seeds)[start : start + share] for start in range(0, seeds, share)]
    jobs: list[Job] = [
        (check_algorithm(algorithms[name], None), chosen[task], batch, terms[task])
        for task, name in pairs
        for batch in batches
    ]
    curves: list[Curve] = []
    with closing(_run(jobs, workers, progress)) as played:
        for name, task in chosen.items():
            plays = {algorithm: [next(played) for _ in batches] for algorithm in algorithms}
            curves += curves_of(name, task, plays, terms[name])
    simulated = [name for name, task in chosen.items() if task.simulated]
    return Comparison(curves, seeds, concurrency, simulated)


def _money(
    name: str, task: Task, budget: int, max_cost: float | None, by: str | None
) -> float | None:
    if by not in (None, "calls", "money"):
        raise ValueError(f'by must be "calls" or "money", not {by!r}')
    if max_cost is not None:
        if by == "calls":
            raise ValueError('max_cost compares by money, so it cannot go with by="calls"')
        if not 0 < _checks.number("max_cost", max_cost) < math.inf:
            raise ValueError(f"max_cost must be positive and finite, not {max_cost!r}")
        return float(max_cost)
    if by == "money" and not task.price:
        raise ValueError(f"the task {name!r} has no price, so give max_cost to compare by money")
    return budget * task.price if task.price and by != "calls" else None


def _pick(known: Mapping[str, NamedT], names: Iterable[str]) -> dict[str, NamedT]:
    wanted = [names] if isinstance(names, str) else list(names)
    for name in wanted:
        if not isinstance(name, str):
            raise TypeError(f"give your own in a dict, by name, as in {{'mine': {name!r}}}")
        if name not in known:
            raise ValueError(f"{name!r} is not one of: {', '.join(known)}")
    return {name: known[name] for name in wanted}


def _as_task(task: Any) -> Task:
    return task if isinstance(task, Task) else Task(partial(_same, check_generators(task)))


def _same(generators: Any, rng: random.Random) -> Any:
    return generators


def _run(jobs: list[Job], workers: int, progress: bool | None) -> Generator[Plays, None, None]:
    pool = ProcessPoolExecutor(workers) if workers > 1 and _can_be_sent(jobs) else None
    played = (pool.map if pool else map)(play, *zip(*jobs, strict=True))
    bar = open_bar(progress, sum(len(job[2]) for job in jobs), unit="search")
    try:
        for plays in played:
            if bar is not None:
                bar.update(len(plays.results))
            yield plays
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
        if bar is not None:
            bar.close()


def _can_be_sent(jobs: list[Job]) -> bool:
    try:
        pickle.dumps(jobs)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True

"""Runs several algorithms and seeds on one dataset, with real calls, under one cap."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

from treequest import _checks
from treequest.algos.base import Algorithm
from treequest.run.curves import Entry
from treequest.run.experiment import Experiment
from treequest.run.many import DatasetDriver, DatasetOptions, check_problems
from treequest.run.options import Options
from treequest.run.session import Session

_OPTIONS = [name for name in DatasetOptions.__annotations__ if name not in ("algorithm", "seed")]


class _ExperimentDriver(DatasetDriver):
    def share_calls(self) -> None:
        self.run.keep_level()

    def attach_work(self, error: BaseException, now: float) -> None:
        super().attach_work(error, now)
        vars(error)["search_result"] = Experiment(vars(error)["search_result"])


def run_experiment(
    algorithms: Mapping[str, Algorithm[Any, Any]],
    problems: Any,
    seeds: int,
    given: Mapping[str, Any],
) -> Experiment[Any]:
    options = Options.check("compare", given, _OPTIONS)
    if not algorithms or not all(isinstance(name, str) and name for name in algorithms):
        raise ValueError(f"give one or more algorithms, named by text, not {list(algorithms)}")
    arms = []
    for seed in range(_checks.integer("seeds", seeds, 1)):
        for name, algorithm in algorithms.items():
            own = dataclasses.replace(options, algorithm=algorithm, seed=seed)
            arms.append(check_problems(problems, own))
            for problem in arms[-1]:
                problem.name = Entry(name, seed, problem.name)
    # The algorithms take turns within each problem, so a round that is cut short favours none.
    searches = list(chain.from_iterable(zip(*arms, strict=True)))
    return Experiment(Session(options, partial(_ExperimentDriver, searches)).run())

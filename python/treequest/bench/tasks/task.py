"""What the harness runs an algorithm on."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from treequest.run.entry import GenerateFn

Generators: TypeAlias = Mapping[str, GenerateFn[Any]]


@dataclass(frozen=True)
class Task:
    """`make(rng)` sets up one problem, and returns its generator, or one for each action.

    >>> from treequest import bench
    >>> task = bench.Task(lambda rng: lambda parent: ("an answer", rng.random()))
    >>> len(bench.compare(["frugal"], {"mine": task}, budget=8, seeds=2)["mine", "frugal"].mean)
    8
    """

    make: Callable[[random.Random], Generators | GenerateFn[Any]]
    simulated: bool = False
    refinement_helps: bool = False
    price: float | None = None
    """The mean cost of a call. A task that has one is compared by money."""
    direction: Literal["maximize", "minimize"] = "maximize"
    score_range: tuple[float, float] | None = None
    """As for `search`, and so is `start`."""
    start: Sequence[tuple[Any, float | None]] = ()
    rank: Callable[[float], float] | None = None
    """Turns a best score into the result to report, from 0 to 1."""
    rescore: Callable[[random.Random, Any], Any] | None = None
    """For noisy scores: `rescore(rng, state)` gives a fresh one, as under `search`."""
    true_score: Callable[[Any], Any] | None = None
    """What a chosen state is really worth, which is then reported in place of its score."""

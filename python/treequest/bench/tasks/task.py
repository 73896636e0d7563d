"""What the harness runs an algorithm on."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from treequest.types import GenerateFnType

Generators: TypeAlias = Mapping[str, GenerateFnType[Any]]


@dataclass(frozen=True)
class Task:
    """`make(rng)` sets up one problem, and returns its generator, or one for each action."""

    make: Callable[[random.Random], Generators | GenerateFnType[Any]]
    simulated: bool = False
    refinement_helps: bool = False
    held_out: bool = False
    """Whether the task was kept out of the tuning of `FrugalSearch`."""

"""Checks on the generators and the algorithm that a search is given."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from treequest import _checks
from treequest.algos.base import Algorithm
from treequest.algos.native import NativeAlgorithm

Generator: TypeAlias = Callable[[Any], Any]

SINGLE_ACTION = "generate"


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

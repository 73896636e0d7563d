"""Checks on the generators and the algorithm that a search is given."""

import copy
from collections.abc import Mapping
from typing import Any

from treequest import _checks
from treequest.algos.base import Algorithm
from treequest.run.workers import Generator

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


def check_algorithm(algorithm: Any, seed: int | None) -> Algorithm[Any, Any]:
    if not isinstance(algorithm, Algorithm):
        raise TypeError(f"algorithm must be an Algorithm, such as tq.ABMCTSA(), not {algorithm!r}")
    if seed is None:
        return algorithm
    if not hasattr(algorithm, "seed"):
        # Algorithms written for treequest 0.3.3 draw from NumPy's global generator.
        import numpy

        numpy.random.seed(_checks.integer("seed", seed, 0) % 2**32)
        return algorithm
    seeded = copy.copy(algorithm)
    seeded.seed = seed
    return seeded

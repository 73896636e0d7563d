"""Simulated tasks. An answer is a hidden quality, and its score is some view of that."""

import json
import random
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from treequest import _core
from treequest.bench.tasks.task import Generators
from treequest.calls.outcome import Outcome


class Answer(NamedTuple):
    quality: float
    ceiling: float
    """No refinement of this line of answers gets past it."""
    grade: float | None
    """Its score before any bunching, or `None` if it crashed."""


class Simulation:
    """Each action's skill, and the options, are the fields in the core's `bench/simulation.rs`."""

    def __init__(self, skills: Mapping[str, Mapping[str, Any]], **options: Any) -> None:
        self._actions = list(skills)
        self._description = json.dumps({"skills": list(skills.values()), **options})

    def __call__(self, rng: random.Random) -> Generators:
        return _generators(_core.Simulation(self._description), self._actions, rng)


def random_mix(rng: random.Random) -> Generators:
    """A simulation drawn at random, with any of crashes, ties, bunched scores and prices."""
    simulation = _core.Simulation.random(rng.getrandbits(64))
    return _generators(simulation, (f"model {n + 1}" for n in range(len(simulation))), rng)


def _generators(
    simulation: _core.Simulation, actions: Iterable[str], rng: random.Random
) -> Generators:
    def generate(action: int, parent: Answer | None) -> Outcome[Answer]:
        answer, score, cost = simulation.call(parent, action, rng.getrandbits(64))
        return Outcome(Answer(*answer), score, 1.0 if cost is None else cost)

    return {name: partial(generate, action) for action, name in enumerate(actions)}

"""Simulated tasks. An answer is a hidden quality, and its score is some view of that."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from treequest.bench.tasks.task import Generators


class Answer(NamedTuple):
    quality: float
    ceiling: float
    """No refinement of this line of answers gets past it."""


@dataclass(frozen=True)
class Skill:
    """How one action drafts and refines."""

    draft: float = 0.3
    draft_spread: float = 0.1
    pull: float = 0.0
    """The mean share of the way to the ceiling that a refinement covers."""
    drift: float = 0.0
    jitter: float = 0.03
    spoils: float = 0.0
    """The chance that a refinement wrecks the answer."""
    ignores_parent: bool = False


def smooth(quality: float, rng: random.Random) -> float:
    return quality


def coarse(quality: float, rng: random.Random) -> float:
    """The share of eight tests passed."""
    return int(quality * 8) / 8


def noisy(quality: float, rng: random.Random) -> float:
    return _clamp(quality + rng.gauss(0, 0.06))


def pass_or_fail(quality: float, rng: random.Random) -> float:
    return float(rng.random() < quality**6)


@dataclass(frozen=True)
class Simulation:
    skills: Mapping[str, Skill] = field(default_factory=lambda: {"model": Skill()})
    view: Callable[[float, random.Random], float] = smooth
    headroom: float | None = None
    """The mean distance from a draft to its ceiling. Without it, the ceiling is 1."""

    def __call__(self, rng: random.Random) -> Generators:
        return {name: partial(self._generate, skill, rng) for name, skill in self.skills.items()}

    def _generate(
        self, skill: Skill, rng: random.Random, parent: Answer | None
    ) -> tuple[Answer, float]:
        if parent is None or skill.ignores_parent:
            quality = _clamp(rng.gauss(skill.draft, skill.draft_spread))
            ceiling = 1.0 if self.headroom is None else quality + rng.uniform(0, 2 * self.headroom)
        else:
            quality, ceiling = parent
            if skill.spoils and rng.random() < skill.spoils:
                quality *= rng.random()
            else:
                gain = 2 * rng.random() * skill.pull * (ceiling - quality)
                quality = _clamp(
                    min(quality + gain + rng.gauss(skill.drift, skill.jitter), ceiling)
                )
        return Answer(quality, min(ceiling, 1.0)), self.view(quality, rng)


def _clamp(score: float) -> float:
    return 0.0 if score < 0 else 1.0 if score > 1 else score

"""Packing equal circles in a square: spread points so that the closest pair is far apart."""

import math
import random
from functools import partial
from itertools import combinations, starmap

from treequest.bench.tasks.task import Generators

Points = list[tuple[float, float]]

_CIRCLES = 9
# Nine points do best on a three by three grid.
_BEST_DISTANCE = 0.5


def _scored(points: Points) -> tuple[Points, float]:
    return points, min(min(starmap(math.dist, combinations(points, 2))) / _BEST_DISTANCE, 1.0)


def _generate(step: float, rng: random.Random, parent: Points | None) -> tuple[Points, float]:
    """Moves one point of the closest pair."""
    if parent is None:
        return _scored([(rng.random(), rng.random()) for _ in range(_CIRCLES)])
    closest = min(combinations(parent, 2), key=lambda pair: math.dist(*pair))
    points, moved = list(parent), rng.choice(closest)
    x, y = (min(max(place + rng.gauss(0, step), 0.0), 1.0) for place in moved)
    points[points.index(moved)] = x, y
    return _scored(points)


def circles(rng: random.Random) -> Generators:
    return {"nudge": partial(_generate, 0.06, rng), "jump": partial(_generate, 0.4, rng)}

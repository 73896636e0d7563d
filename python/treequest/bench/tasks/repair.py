"""Repairing a small program against unit tests, by changing its tokens."""

import random
from functools import cache, partial

from treequest.bench.tasks.task import Generators

_PROGRAM = """
def postage(weight, distance, express):
    price = {} if weight {} 2 else weight {} 3
    if distance {} 50:
        price = price {} 7
    if express {} weight > 5:
        price = price * {}
    return {}(price, {})
"""
_COMPARISONS = ("<=", "<", ">", ">=", "==")
_ARITHMETIC = ("+", "-", "*", "//")
# The choices for each gap. The first is the right one.
_CHOICES = [
    ("4", "2", "3", "5", "6"),
    _COMPARISONS,
    ("*", "+", "-", "//"),
    (">", "<=", "<", ">=", "=="),
    _ARITHMETIC,
    ("and", "or", "and not"),
    ("2", "1", "3", "4"),
    ("min", "max"),
    ("60", "20", "40", "80"),
]
_RIGHT = tuple(choices[0] for choices in _CHOICES)
_INPUTS = [(w, d, e) for w in (1, 2, 4, 7, 12) for d in (10, 50, 90) for e in (False, True)]
_BUGS = 6

Tokens = tuple[str, ...]


@cache
def _outputs(tokens: Tokens) -> list[int]:
    """Runs only this module's own template and tokens."""
    scope: dict[str, object] = {}
    exec(_PROGRAM.format(*tokens), scope)
    return [scope["postage"](*case) for case in _INPUTS]  # type: ignore[operator]


def _edit(tokens: Tokens, edits: int, rng: random.Random) -> Tokens:
    edited = list(tokens)
    for gap in rng.sample(range(len(tokens)), edits):
        edited[gap] = rng.choice([choice for choice in _CHOICES[gap] if choice != tokens[gap]])
    return tuple(edited)


def repair(rng: random.Random) -> Generators:
    """A draft is an edit of the broken program, and the score is the share of tests passed."""
    broken = _edit(_RIGHT, _BUGS, rng)

    def generate(edits: int, parent: Tokens | None) -> tuple[Tokens, float]:
        tokens = _edit(parent or broken, edits, rng)
        passed = sum(map(int.__eq__, _outputs(tokens), _outputs(_RIGHT)))
        return tokens, passed / len(_INPUTS)

    return {"one edit": partial(generate, 1), "three edits": partial(generate, 3)}

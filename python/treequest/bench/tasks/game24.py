"""The Game of 24. A state is an expression that uses each of four numbers once."""

import operator
import random
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from treequest.bench.tasks.task import Generators

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SYMBOLS = list(_OPERATORS)


class Expression(NamedTuple):
    left: Any
    symbol: str
    right: Any

    def __repr__(self) -> str:
        left, right = (f"({it})" if isinstance(it, Expression) else it for it in self[::2])
        return f"{left} {self.symbol} {right}"


Term = Expression | int


def value(term: Term) -> Fraction:
    if isinstance(term, int):
        return Fraction(term)
    result: Fraction = _OPERATORS[term.symbol](value(term.left), value(term.right))
    return result


def _score(term: Term) -> float:
    try:
        return 1 / (1 + abs(float(value(term)) - 24))
    except ZeroDivisionError:
        return 0.0


def _parts(term: Term) -> list[Term]:
    return [term] if isinstance(term, int) else [term, *_parts(term.left), *_parts(term.right)]


def _numbers(term: Term) -> list[Term]:
    return [part for part in _parts(term) if isinstance(part, int)]


def _combine(terms: list[Term], rng: random.Random) -> Term:
    while len(terms) > 1:
        rng.shuffle(terms)
        terms.append(Expression(terms.pop(), rng.choice(_SYMBOLS), terms.pop()))
    return terms[0]


def _tweak(parent: Term, rng: random.Random) -> Term:
    """Changes one operator, and half of the time swaps two numbers too."""
    changed = rng.choice([part for part in _parts(parent) if isinstance(part, Expression)])
    numbers = _numbers(parent)
    if rng.random() < 0.5:
        one, other = rng.sample(range(len(numbers)), 2)
        numbers[one], numbers[other] = numbers[other], numbers[one]

    def rewrite(term: Term) -> Term:
        if isinstance(term, int):
            return numbers.pop(0)
        symbol = rng.choice(_SYMBOLS) if term is changed else term.symbol
        return Expression(rewrite(term.left), symbol, rewrite(term.right))

    return rewrite(parent)


def _rebuild(parent: Term, rng: random.Random) -> Term:
    """Keeps one part, and combines it afresh with the other numbers."""
    kept, rest = rng.choice(_parts(parent)[1:]), _numbers(parent)
    for number in _numbers(kept):
        rest.remove(number)
    return _combine([kept, *rest], rng)


def generators(numbers: list[int], rng: random.Random) -> Generators:
    """Two actions. Both draft at random, and try a few times not to repeat an answer."""
    seen: set[Term] = set()

    def generate(
        revise: Callable[[Term, random.Random], Term], parent: Term | None
    ) -> tuple[Term, float]:
        for _ in range(10):
            answer = _combine([*numbers], rng) if parent is None else revise(parent, rng)
            if answer not in seen:
                break
        seen.add(answer)
        return answer, _score(answer)

    return {"tweak": partial(generate, _tweak), "rebuild": partial(generate, _rebuild)}


def game24(rng: random.Random) -> Generators:
    """A random puzzle that has a solution."""
    while True:
        numbers = [rng.randint(1, 13) for _ in range(4)]
        if _score(_combine([*numbers], rng)) == 1:
            return generators(numbers, rng)

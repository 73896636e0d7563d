"""depth_first, against a recursive version and on the Game of 24."""

import csv
import operator
import random
from fractions import Fraction
from itertools import permutations

import pytest

import treequest as tq
from support import shared_data
from treequest.thoughts import depth_first

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class RandomTree:
    """A state is the path to it."""

    def __init__(self, seed):
        self.seed, self.expanded = seed, []

    def children(self, state):
        return [(*state, n) for n in range(random.Random(f"{self.seed}{state}").randrange(4))]

    def value(self, state):
        return random.Random(f"{state}{self.seed}").randrange(4)

    def is_goal(self, state):
        return random.Random(f"goal{self.seed}{state}").random() < 0.1

    def propose(self, state):
        self.expanded.append(state)
        return self.children(state)

    def evaluate(self, states):
        return map(self.value, states)

    def every_state(self, state, steps):
        for child in self.children(state) if len(state) < steps else ():
            yield child
            yield from self.every_state(child, steps)

    def in_visiting_order(self, steps, threshold):
        """By brute force: all states, sorted by the ranks along their paths."""

        def prefixes(state):
            return [state[: n + 1] for n in range(len(state))]

        states = self.every_state((), steps)
        allowed = [it for it in states if min(map(self.value, prefixes(it))) >= threshold]
        return sorted(allowed, key=lambda it: [(-self.value(at), at[-1]) for at in prefixes(it)])


@pytest.mark.parametrize("has_test", [False, True])
def test_it_agrees_with_brute_force(has_test):
    endings = set()
    for seed in range(150):
        tree, steps, threshold = RandomTree(seed), 1 + seed % 5, seed % 3
        done = tree.is_goal if has_test else None
        found = depth_first(
            (), tree.propose, tree.evaluate, steps=steps, threshold=threshold, done=done
        )
        order = tree.in_visiting_order(steps, threshold)
        goal = next((it for it in order if (done(it) if done else len(it) == steps)), None)
        before = order[: order.index(goal)] if goal else order
        assert tree.expanded == [(), *(it for it in before if len(it) < steps)]
        deepest = max(order, key=lambda it: (len(it), tree.value(it)), default=None)
        assert (found.best_state, found.solved) == (goal or deepest, goal is not None)
        assert found.stop_reason == ("finished" if goal else "exhausted")
        endings.add(found.stop_reason)
    assert len(endings) == 2


def test_a_budget_returns_the_deepest_state_and_a_resume_goes_on(caplog):
    following = {"": ["a", "b"], "a": ["aa"], "aa": [], "b": ["bb"], "bb": ["bbb"]}
    asked = []

    def search(**options):
        propose = lambda state: asked.append(state) or following[state]  # noqa: E731
        return depth_first("", propose, lambda it: [-len(s) for s in it], steps=3, **options)

    early = search(budget=6)
    assert (early.best_state, early.solved, early.stop_reason) == ("aa", False, "budget")
    assert (tq.top_k(early, None, 1), early.pending) == ([("aa", -2)], ["bb"])
    assert "stop_reason='budget'" in repr(early) and "budget was reached" in caplog.text
    assert search(resume=early).best_path == ["b", "bb", "bbb"]
    assert asked == ["", "a", "aa", "b", "bb"]


def test_depth_is_not_limited_by_the_stack():
    assert depth_first(0, lambda n: [n + 1], list, steps=3000).best_state == 3000


def combine(terms):
    """A state lists `(value, expression)` pairs. A step joins two of them."""
    joined = {}
    for i, j in permutations(range(len(terms)), 2):
        (a, left), (b, right) = terms[i], terms[j]
        rest = [term for place, term in enumerate(terms) if place not in (i, j)]
        for sign, apply in OPERATORS.items():
            if b or sign != "/":
                state = [*rest, (apply(a, b), f"({left} {sign} {right})")]
                joined.setdefault(tuple(sorted(value for value, _ in state)), state)
    return list(joined.values())


def promise(terms):
    """Whole numbers first. It does not look ahead, so the search has to go back."""
    if len(terms) == 1:
        return 1 if terms[0][0] == 24 else -1
    return sum(value.denominator == 1 and 0 < value <= 48 for value, _ in terms) / len(terms)


def test_it_solves_the_hundred_puzzles_of_the_paper():
    """Ranks 901 to 1,000 in the list of princeton-nlp/tree-of-thought-llm."""
    with shared_data("game24_puzzles.csv").open(encoding="utf-8") as file:
        puzzles = [row["Puzzles"].split() for row in csv.DictReader(file)][900:1000]
    assert len(puzzles) == 100
    for numbers in puzzles:
        root = [(Fraction(it), it) for it in numbers]
        found = depth_first(root, combine, lambda it: map(promise, it), steps=3, threshold=0)
        [(_, expression)] = found.best_state
        assert found.solved and eval(expression) == pytest.approx(24)
        used = expression.translate(str.maketrans("()+-*/", " " * 6)).split()
        assert sorted(used) == sorted(numbers)


@pytest.mark.parametrize("bad", [{"steps": 0}, {"threshold": float("nan")}, {"done": 1}])
def test_bad_arguments_are_named_before_any_call(bad):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(bad))} must be"):
        depth_first("", pytest.fail, pytest.fail, **{"steps": 1, **bad})

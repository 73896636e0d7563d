"""Solves Game of 24 puzzles by tree search, with two small programs standing in for models.

    python examples/game24.py "4 5 6 10" "1 3 4 6"

A state is a whole expression that uses each number once, and its score is its nearness to 24.
"""

import argparse
import ast
import operator
import random
from fractions import Fraction
from typing import Any

import treequest as tq

OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def value(node: Any) -> Fraction:
    if isinstance(node, ast.Constant):
        return Fraction(str(node.value))
    return OPERATORS[type(node.op)](value(node.left), value(node.right))


def parse(expression: str) -> list[Any]:
    """The expression's nodes, its top first."""
    return [
        it for it in ast.walk(ast.parse(expression, mode="eval").body) if isinstance(it, ast.expr)
    ]


def score(expression: str) -> float:
    try:
        return float(1 / (1 + abs(value(parse(expression)[0]) - 24)))
    except ZeroDivisionError:
        return 0.0


def is_solution(expression: str, numbers: list[int]) -> bool:
    used = [node.value for node in parse(expression) if isinstance(node, ast.Constant)]
    return sorted(used) == sorted(numbers) and value(parse(expression)[0]) == 24


class Solver:
    """Both actions draft at random when they have no parent, and avoid repeating an answer."""

    def __init__(self, numbers: list[int], seed: int) -> None:
        self.numbers, self.rng = numbers, random.Random(seed)
        self.seen: set[str] = set()

    def combine(self, terms: list[Any]) -> str:
        while len(terms) > 1:
            self.rng.shuffle(terms)
            terms.append(ast.BinOp(terms.pop(), self.rng.choice(list(OPERATORS))(), terms.pop()))
        return ast.unparse(terms[0])

    def tweak(self, parent: str) -> str:
        """Changes one operator, and half of the time swaps two numbers too."""
        nodes = parse(parent)
        operation = self.rng.choice([it for it in nodes if isinstance(it, ast.BinOp)])
        operation.op = self.rng.choice(list(OPERATORS))()
        if self.rng.random() < 0.5:
            one, other = self.rng.sample([it for it in nodes if isinstance(it, ast.Constant)], 2)
            one.value, other.value = other.value, one.value
        return ast.unparse(nodes[0])

    def rebuild(self, parent: str) -> str:
        """Keeps one part of the expression, and combines it afresh with the other numbers."""
        nodes = parse(parent)
        kept = self.rng.choice(nodes[1:])
        rest = [it for it in nodes if isinstance(it, ast.Constant) and it not in ast.walk(kept)]
        return self.combine([kept, *rest])

    def generator(self, revise: Any) -> Any:
        def generate(parent: str | None) -> tuple[str, float]:
            for _ in range(10):
                answer = (
                    revise(parent)
                    if parent
                    else self.combine(list(map(ast.Constant, self.numbers)))
                )
                if answer not in self.seen:
                    break
            self.seen.add(answer)
            return answer, score(answer)

        return generate


def solve(numbers: list[int], budget: int, seed: int) -> tq.SearchResult[str]:
    solver = Solver(numbers, seed)
    actions = {"tweak": solver.generator(solver.tweak), "rebuild": solver.generator(solver.rebuild)}
    return tq.search(actions, budget=budget, target_score=1.0, seed=seed, progress=False)


def puzzle(text: str) -> list[int]:
    numbers = text.replace(",", " ").split()
    if len(numbers) != 4 or not all(number.isdecimal() for number in numbers):
        raise argparse.ArgumentTypeError(
            f'a puzzle is four whole numbers, as in "4 5 6 10", not {text!r}'
        )
    return list(map(int, numbers))


def main() -> None:
    parser = argparse.ArgumentParser(description="Solves Game of 24 puzzles by tree search.")
    parser.add_argument("puzzles", nargs="+", help='four numbers each, as in "4 5 6 10"')
    parser.add_argument("--budget", type=int, default=5000, help="the most calls for one puzzle")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # Four bare numbers are one puzzle without its quotes.
    bare = all(word.isdecimal() for word in options.puzzles)
    try:
        puzzles = list(map(puzzle, [" ".join(options.puzzles)] if bare else options.puzzles))
    except argparse.ArgumentTypeError as error:
        parser.error(str(error))

    solved = 0
    for numbers in puzzles:
        result, name = solve(numbers, options.budget, options.seed), " ".join(map(str, numbers))
        if result.best_state and result.best_score == 1 and is_solution(result.best_state, numbers):
            solved += 1
            print(f"{name}: {result.best_state} = 24, checked, after {result.calls} calls")
            for node in result.best_node.path()[1:]:
                print(f"    {node.action:8} {node.state:24} score {node.score:.3f}")
        else:
            print(f"{name}: no solution found in {result.calls} calls")
    print(f"Solved {solved} of {len(puzzles)}.")
    tq.render(result.search_tree, "game24", format="html", annotations={"puzzle": name})
    print("The last search is drawn in game24.html.")


if __name__ == "__main__":
    main()

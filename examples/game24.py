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
from treequest.bench.tasks.game24 import generators

OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def solve(numbers: list[int], budget: int, seed: int) -> tq.SearchResult[Any]:
    # "tweak" changes an operator of its parent, and "rebuild" keeps one part and redoes the rest.
    actions = generators(numbers, random.Random(seed))
    return tq.search(actions, budget=budget, target_score=1.0, seed=seed, progress=False)


def is_solution(text: str, numbers: list[int]) -> bool:
    """Checks the printed expression itself, in exact arithmetic, without trusting its score."""
    used = []

    def value(node: Any) -> Fraction:
        if isinstance(node, ast.Constant):
            used.append(node.value)
            return Fraction(node.value)
        return OPERATORS[type(node.op)](value(node.left), value(node.right))

    return value(ast.parse(text, mode="eval").body) == 24 and sorted(used) == sorted(numbers)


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
        if result.best_score == 1 and is_solution(str(result.best_state), numbers):
            solved += 1
            print(f"{name}: {result.best_state} = 24, checked, after {result.calls} calls")
            for node in result.best_node.path()[1:]:
                print(f"    {node.action:8} {node.state!s:24} score {node.score:.3f}")
        else:
            print(f"{name}: no solution found in {result.calls} calls")
    print(f"Solved {solved} of {len(puzzles)}.")
    tq.render(result.search_tree, "game24", format="html", annotations={"puzzle": name})
    print("The last search is drawn in game24.html.")


if __name__ == "__main__":
    main()

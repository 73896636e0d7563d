"""Times `beam_search` per node, against a plain loop that keeps the same beam and no tree.

    python benches/thoughts.py [PYTHON]

With the path of a Python that has another release installed, it times that one too.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

from oracle import duration, print_row
from treequest.thoughts import beam_search

# The breadth, the candidates per state, and the nodes in all.
SHAPES = [
    (1, 1, 10**4),
    (1, 1, 10**6),
    (5, 4, 10**4),
    (5, 4, 10**6),
    (1, 10**4, 10**4),
    (1, 10**6, 10**6),
]


def evaluate(states: list[int]) -> list[float]:
    return [state * 7919 % 1009 for state in states]


def plain_loop(
    root: int,
    propose: Callable[[int], list[int]],
    evaluate: Callable[..., list[float]],
    *,
    steps: int,
    breadth: int,
) -> None:
    beam = [root]
    for _ in range(steps):
        level = [child for state in beam for child in propose(state)]
        ranked = sorted(zip(evaluate(level), level, strict=True), key=lambda pair: -pair[0])
        beam = [state for _, state in ranked[:breadth]]


def seconds_per_node(search: Callable[..., object], breadth: int, width: int, nodes: int) -> float:
    proposed = 0

    def propose(state: int) -> list[int]:
        nonlocal proposed
        proposed += width
        return list(range(proposed - width, proposed))

    times = []
    for _ in range(max(1, min(5, 10**6 // nodes // 3))):
        proposed, start = 0, time.process_time()
        search(0, propose, evaluate, steps=nodes // (breadth * width), breadth=breadth)
        times.append((time.process_time() - start) / proposed)
    return min(times)


def in_new_process(python: str, shape: tuple[int, int, int]) -> float:
    environment = dict(os.environ)
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)
    command = [python, "-B", __file__, "--shape", json.dumps(shape)]
    return float(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def main(others: list[str]) -> None:
    other = ["Other release", "Ratio"] * len(others)
    print_row("Breadth", "Candidates", "Nodes", "Plain loop", "`beam_search`", *other, header=True)
    for shape in SHAPES:
        ours = in_new_process(sys.executable, shape)
        cells = [duration(seconds_per_node(plain_loop, *shape)), duration(ours)]
        for python in others:
            theirs = in_new_process(python, shape)
            cells += [duration(theirs), f"{ours / theirs:.2f}"]
        print_row(*(f"{number:,}" for number in shape), *cells)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--shape"]:
        print(seconds_per_node(beam_search, *json.loads(sys.argv[2])))
    else:
        main(sys.argv[1:])

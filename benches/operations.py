"""Times every public operation beside treequest 0.3.3, and prints one Markdown table.

A cell has our slowest time over wide, deep and bushy trees with small and 10 kB states, and the
smallest ratio among those on which 0.3.3 finishes.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from collections import defaultdict
from itertools import product
from typing import Any

from oracle import duration, oracle_python, print_row, ratio, run_cases

SIZES = [100, 10_000, 1_000_000]
Pair = tuple[float, float]


def compare(case: dict[str, Any], with_oracle: bool) -> dict[str, Pair]:
    [ours] = run_cases("operation_cases.py", [{**case, "limit": 300} if "limit" in case else case])
    [theirs] = run_cases("operation_cases.py", [case], oracle=True) if with_oracle else [{}]
    print(json.dumps({"case": case, "ours": ours, "theirs": theirs}), file=sys.stderr, flush=True)
    return {name: (theirs.get(name, math.nan), seconds) for name, seconds in ours.items()}


def cell(pairs: list[Pair]) -> str:
    finished = [pair for pair in pairs if not math.isnan(pair[0])]
    slowest = duration(max(ours for _, ours in pairs)) if pairs else ""
    return (
        f"{slowest}, {ratio(*min(finished, key=lambda it: it[0] / it[1]))}" if finished else slowest
    )


def import_seconds(*python: str) -> float:
    def run(program: str) -> float:
        start = time.perf_counter()
        subprocess.run([*python, "-c", program], check=True, capture_output=True)
        return time.perf_counter() - start

    return min(run("import treequest") for _ in range(4)) - min(run("pass") for _ in range(4))


def main(sizes: list[int], limit: float) -> None:
    cells: dict[str, dict[int, list[Pair]]] = defaultdict(lambda: defaultdict(list))
    for nodes, shape, state_bytes in product(sizes, ["wide", "deep", "bushy"], [8, 10_000]):
        case = {"shape": shape, "nodes": nodes, "state_bytes": state_bytes, "limit": limit}
        # 0.3.3 needs minutes to hours just to build a million nodes.
        for name, pair in compare(case, nodes < 10**6).items():
            cells[name][nodes].append(pair)
    for trees in sizes:
        for name, pair in compare({"trees": trees}, trees < 10**6).items():
            cells[f"that many {name}"][trees].append(pair)
    print_row("Operation", *(f"{nodes:,} nodes" for nodes in sizes), header=True)
    for name, by_size in cells.items():
        print_row(name, *(cell(by_size[nodes]) for nodes in sizes))
    imports = import_seconds(oracle_python(), "-E"), import_seconds(sys.executable)
    print(f"\n`import treequest`: {cell([imports])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument(
        "--limit", type=float, default=3, help="seconds that 0.3.3 gets for one operation"
    )
    arguments = parser.parse_args()
    main(arguments.sizes, arguments.limit)

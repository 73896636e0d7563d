"""Times whole searches on treequest 0.3.3 and on this package, and prints Markdown tables.

AB-MCTS-M takes minutes on 0.3.3, so that comparison needs `--slow`.
"""

import argparse
import json
import os
import subprocess
from typing import Any

from oracle import HERE, WORKLOADS, duration, print_row, ratio, run_cases, side_by_side
from treequest import _core
from treequest.bench import ALGORITHMS, workloads

SCORES = ["uniform", "improving", "0/1"]
MIXED = "ab-mcts-m"
OTHERS = [name for name in workloads.SHARED_ALGORITHMS if name != MIXED]
LARGE = [*OTHERS, "frugal", MIXED]


def measure(oracle: bool = False, **case: Any) -> dict[str, Any]:
    """Each case gets a process of its own, so that none pays for another's garbage."""
    return run_cases(WORKLOADS, [case], oracle=oracle)[0]


def compare(**case: Any) -> str:
    return side_by_side(measure(True, **case)["seconds"], measure(**case)["seconds"])


def small_searches() -> None:
    print_row("Time per node: ours / 0.3.3", *SCORES, header=True)
    for loop, nodes in [("ask and tell", 1000), ("step", 200)]:
        for name in OTHERS:
            cells = (compare(algorithm=name, loop=loop, scores=it, nodes=nodes) for it in SCORES)
            print_row(f"{name}, {loop}", *cells)


def mixed_model() -> None:
    print_row("AB-MCTS-M, 50 nodes, `step`", "Time per node: ours / 0.3.3", header=True)
    for actions in (1, 3):
        case = {"algorithm": MIXED, "loop": "step", "scores": "uniform", "nodes": 50}
        print_row(f"{actions} action{'s' * (actions > 1)}", compare(**case, actions=actions))


def core_alone() -> dict[str, float]:
    def options(name: str) -> Any:
        return json.loads(_core.tree_options(ALGORITHMS[name]().init_tree().tree).config)

    listed = [(str(number), options(name)) for number, name in enumerate(LARGE)]
    environment = {**os.environ, "TREEQUEST_BENCH_ALGORITHMS": json.dumps(listed)}
    command = ["cargo", "bench", "--quiet", "--package", "treequest-core", "--bench", "search"]
    subprocess.run(command, cwd=HERE.parent, env=environment, check=True, capture_output=True)
    reports = HERE.parent / "target" / "criterion" / "search"
    estimates = (json.loads((reports / it / "new/estimates.json").read_text()) for it, _ in listed)
    means = (estimate["mean"]["point_estimate"] * 1e-9 / 1000 for estimate in estimates)
    return dict(zip(LARGE, means, strict=True))


def large_searches() -> None:
    core, loop = core_alone(), {"loop": "ask and tell"}
    bare = measure(algorithm="bare loop", **loop, scores="uniform", nodes=1000)["seconds"]
    print(f"\nThe bare Python loop takes {duration(bare)} per node.")
    columns = ["Core alone", "1,000 nodes", "Large", "Growth", "Depth, width"]
    print_row(
        "Time per node",
        *columns,
        "Large, `step` and `top_k`",
        "Bytes per node: ours / 0.3.3",
        header=True,
    )
    for name in LARGE:
        nodes = 10**5 if name == MIXED else 10**6
        for scores in SCORES if name == MIXED else SCORES[:1]:
            case = {"algorithm": name, "scores": scores}
            small, large = (measure(**case, **loop, nodes=it) for it in (1000, nodes))
            ranked = measure(**case, loop="step and top_k", nodes=nodes)["seconds"]
            memory = f"{large['bytes']:.0f}"
            if name in OTHERS:
                memory += f" / {measure(True, **case, **loop, nodes=1500)['bytes']:,.0f}"
            print_row(
                f"{name}, {scores}" if name == MIXED else name,
                duration(core[name]) if scores == "uniform" else "",
                duration(small["seconds"]),
                duration(large["seconds"]),
                ratio(large["seconds"], small["seconds"]),
                f"{large['depth']:,}, {large['width']:,}",
                duration(ranked),
                memory,
            )


if __name__ == "__main__":
    tables = {"small": small_searches, "large": large_searches, "slow": mixed_model}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow", action="store_true", help="also time AB-MCTS-M on 0.3.3")
    parser.add_argument("--only", choices=tables)
    arguments = parser.parse_args()
    for table in [arguments.only] if arguments.only else list(tables)[: 2 + arguments.slow]:
        tables[table]()

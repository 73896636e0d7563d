"""Compares `FrugalSearch` with the best AB-MCTS on each task, and prints Markdown tables."""

import argparse
from statistics import geometric_mean

from oracle import print_row
from treequest.bench import TASKS, Comparison, compare
from treequest.bench.catalogue import AB_MCTS

BUDGET = 128
BUDGETS = (16, 32, BUDGET, 512)
BASELINES = ("repeated", "sequential", "rex")


def rival(comparison: Comparison, task: str, calls: int) -> float:
    return max(comparison[task, name].mean[calls - 1] for name in AB_MCTS)


def calls_to(comparison: Comparison, task: str, target: float) -> int:
    """A search that never gets there counts as the longest one run."""
    curve = comparison[task, "frugal"]
    return curve.calls_to(target) or len(curve.mean)


def main(seeds: int) -> None:
    serial = compare(["frugal", *AB_MCTS], budget=max(BUDGETS), seeds=seeds)
    baselines = compare(BASELINES, budget=BUDGET, seeds=seeds)
    runs = {1: serial}
    for concurrency in (8, 32):
        runs[concurrency] = compare(
            ["frugal"], budget=max(BUDGETS), seeds=seeds, concurrency=concurrency
        )

    for held_out in (False, True):
        tasks = [name for name, task in TASKS.items() if task.held_out == held_out]
        targets = {task: rival(serial, task, BUDGET) for task in tasks}
        columns = ["Rival", "Frugal", f"Lead at {' / '.join(map(str, BUDGETS))} calls"]
        columns += ["Calls to the rival's score, with 1 / 8 / 32 in flight", " / ".join(BASELINES)]
        print_row("Held out" if held_out else "Tuned on", *columns, header=True)
        for task, target in targets.items():
            ours = serial[task, "frugal"]
            leads = (ours.mean[calls - 1] - rival(serial, task, calls) for calls in BUDGETS)
            print_row(
                task if TASKS[task].simulated else f"**{task}**",
                f"{target:.3f}",
                f"{ours.mean[BUDGET - 1]:.3f} ± {ours.margin[BUDGET - 1]:.3f}",
                " / ".join(f"{lead:+.3f}" for lead in leads),
                " / ".join(str(calls_to(run, task, target)) for run in runs.values()),
                " / ".join(f"{baselines[task, name].mean[-1]:.2f}" for name in BASELINES),
            )
        helped = [task for task in tasks if TASKS[task].refinement_helps]
        means = (
            geometric_mean(calls_to(run, it, targets[it]) for it in helped) for run in runs.values()
        )
        summary = " / ".join(f"{mean:.0f}" for mean in means)
        print_row("Geometric mean where refinement helps", "", "", "", f"**{summary}**", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    main(parser.parse_args().seeds)

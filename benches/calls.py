"""Compares `FrugalSearch` with its rivals, and prints Markdown tables.

With `--records`, on replays of the records in that folder. Otherwise, on the built-in tasks.
"""

import argparse
import json
import subprocess
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import treequest as tq
from oracle import print_row
from treequest.bench import ALGORITHMS, TASKS, Task, compare, recorded
from treequest.bench.catalogue import AB_MCTS

SIMPLE_RIVALS = ("hill", "repeated", "mixed-rule")
FIT = ["cargo", "run", "--quiet", "--release", "--example", "fit_frugal", "--"]


class Refitted(tq.FrugalSearch[Any]):
    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights = weights
        super().__init__()

    def _describe(self) -> dict[str, Any]:
        return {"weights": self.weights}


def family(record: Path, records: list[Path]) -> str:
    """Records from one system resemble each other, so they go together. So do all the lone ones."""
    system = record.stem.split("_")[0]
    return system if sum(it.stem.split("_")[0] == system for it in records) > 1 else "others"


def fitted_without(unseen: Path, records: list[Path], folder: Path) -> Refitted:
    """A fit takes minutes, so `folder` keeps it."""
    left_out = family(unseen, records)
    file = folder / f"without-{left_out}.json"
    if not file.exists():
        others = [str(record) for record in records if family(record, records) != left_out]
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes(subprocess.run([*FIT, *others], check=True, stdout=subprocess.PIPE).stdout)
    return Refitted(json.loads(file.read_text()))


def print_table(cases: dict[str, tuple[Task, tq.FrugalSearch[Any]]], **options: Any) -> None:
    rivals = ["Best AB-MCTS", *SIMPLE_RIVALS, "Best AB-MCTS, with 8 of ours in flight"]
    print_row("Task", "Result", "Gap to the best rival", *rivals, header=True)
    rows = []
    for name, (task, frugal) in cases.items():
        algorithms = {it: ALGORITHMS[it]() for it in (*AB_MCTS, *SIMPLE_RIVALS)}
        serial = compare({"frugal": frugal, **algorithms}, {name: task}, **options)
        [parallel] = compare({"frugal": frugal}, {name: task}, concurrency=8, **options).curves
        ours, best = serial[name, "frugal"], serial.rival(name)
        curves = [best, *(serial[name, rival] for rival in SIMPLE_RIVALS)]
        rows.append([*map(ours.saving, curves), parallel.saving(best)])
        print_row(
            name,
            f"{ours.mean[-1]:.3f} ± {ours.margin[-1]:.3f}",
            f"{ours.mean[-1] - max(curve.mean[-1] for curve in curves):+.3f}",
            *(f"{saving:.2f}" for saving in rows[-1]),
        )
    means = (f"**{geometric_mean(column):.2f}**" for column in zip(*rows, strict=True))
    print_row("Geometric mean", "", "", *means)


def main(records: Path | None, held_out: Path | None, **options: Any) -> None:
    if records is None:
        for helps in (True, False):
            tasks = {name: it for name, it in TASKS.items() if it.refinement_helps == helps}
            print_table({name: (it, tq.FrugalSearch()) for name, it in tasks.items()}, **options)
        return
    files, cases = sorted(records.glob("*.json")), {}
    for file in files:
        frugal = fitted_without(file, files, held_out) if held_out else tq.FrugalSearch()
        cases[file.stem] = recorded(file), frugal
    print_table(cases, budget=100, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path)
    parser.add_argument(
        "--held-out",
        type=Path,
        metavar="FOLDER",
        help="judge each record by weights fitted without its family, and keep them in FOLDER",
    )
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--workers", type=int)
    main(**vars(parser.parse_args()))

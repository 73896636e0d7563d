"""What a checkpoint costs, in processor time and in bytes.

    python benches/storage.py edits|dataset [OTHER_PYTHON] [--scale 0.1]

With another interpreter, such as one that has the last release, it is measured beside this one.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import treequest as tq
from oracle import print_row
from treequest.llm import refiner

CONCURRENCY = 32


class Editor:
    """A model that returns the program in its prompt with one line changed."""

    def __init__(self) -> None:
        self.rng = random.Random(0)
        source = "".join(
            path.read_text("utf-8")
            for path in sorted(Path(json.__file__).parent.parent.glob("*.py"))
        )
        self.program = f"BEGIN\n{source[:200_000]}\nEND".replace("```", "")

    def text(self, prompt: str) -> str:
        start = prompt.find("BEGIN\n")
        program = self.program if start < 0 else prompt[start : prompt.rindex("\nEND") + 4]
        lines = program.split("\n")
        lines[self.rng.randrange(1, len(lines) - 1)] = f"speed = {self.rng.random()}"
        return "\n".join(lines)


def edit(path: Path, count: int) -> dict[str, float]:
    """Every edit is better than the last, so the thousandth has them all."""
    scores = iter(range(10 * count))
    known: dict[int, float] = {}
    generate = refiner(
        Editor(), "Make it faster.", lambda text: known.setdefault(hash(text), next(scores))
    )
    start = time.process_time()
    result = tq.search(generate, budget=count, checkpoint=path, progress=False)
    assert len(result.records[-1].notes["prompt"]) > 100_000
    return {"Checkpoint, MB": path.stat().st_size / 1e6, "Search, s": time.process_time() - start}


async def instant(parent: object) -> tq.Outcome[str]:
    return tq.Outcome("an answer", random.random(), cost=1)


def run_dataset(path: Path, problems: int, calls_each: int) -> float:
    dataset = {name: {"small": instant, "large": instant} for name in range(problems)}
    start = time.process_time()
    tq.search_many(
        dataset, budget_each=calls_each, concurrency=CONCURRENCY, checkpoint=path, progress=False
    )
    return time.process_time() - start


def dataset(path: Path, calls_each: int) -> dict[str, float]:
    """The small runs lie on both sides of the large one, and the first only warms up."""

    def few(names: range) -> list[float]:
        return [run_dataset(path.with_name(f"{name}.db"), 10, calls_each) for name in names]

    small = few(range(6))[1:]
    among_many = run_dataset(path, 5000, calls_each) / (5000 * calls_each)
    among_few = median(small + few(range(6, 11))) / (10 * calls_each)
    return {
        "A call among 10, µs": among_few * 1e6,
        "Among 5,000, µs": among_many * 1e6,
        "Ratio": among_many / among_few,
        "Checkpoint, MB": path.stat().st_size / 1e6,
    }


def resume(path: Path, calls_each: int) -> dict[str, float]:
    return {"Resuming, s": run_dataset(path, 5000, calls_each)}


def in_own_process(python: str, *arguments: object) -> tuple[str, Any]:
    command = [python, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return output, usage


def measure(python: str, part: str, scale: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "run.db")

        def step(name: str, size: int) -> Any:
            return json.loads(
                in_own_process(python, __file__, "step", name, path, round(size * scale))[0]
            )

        if part == "dataset":
            return {**step("dataset", 200), **step("resume", 200)}
        figures: dict[str, float] = step("edit", 1000)
        usage = in_own_process(python, "-m", "treequest", "show", path)[1]
        return figures | {
            "`show`, s": usage.ru_utime + usage.ru_stime,
            "`show`, MB": usage.ru_maxrss / 1e3,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["edits", "dataset"])
    parser.add_argument("other", nargs="?")
    parser.add_argument("--scale", type=float, default=1, help="of 1,000 edits, or a million calls")
    given = parser.parse_args()
    for python in filter(None, [sys.executable, given.other]):
        figures = measure(python, given.part, given.scale)
        if python is sys.executable:
            print_row("", *figures, header=True)
        print_row(
            "This" if python is sys.executable else "Other",
            *(f"{value:.3g}" for value in figures.values()),
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["step"]:
        function = {"edit": edit, "dataset": dataset, "resume": resume}[sys.argv[2]]
        print(json.dumps(function(Path(sys.argv[3]), int(sys.argv[4]))))
    else:
        main()

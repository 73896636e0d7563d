"""Times a run in the sandbox beside the bare command, and prints a Markdown table."""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from treequest.code import Project

COMMAND = "cat answer.txt"
FILES_PER_FOLDER = 100
GO_PROGRAM = 'package main\nimport "fmt"\nfunc main() {{ fmt.Println({}) }}\n'


def milliseconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1000


def measure(folder: Path, files: int, rounds: int) -> None:
    for number in range(files):
        path = folder / "data" / f"part{number // FILES_PER_FOLDER}" / f"file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("data\n" * 200)
    for name in ("answer.txt", ".env", ".gitignore"):
        (folder / name).write_text("1\n")

    def bare() -> None:
        subprocess.run(COMMAND, shell=True, cwd=folder, capture_output=True, check=True)

    def sandboxed() -> None:
        run = project.run(COMMAND, {"answer.txt": "2\n"})
        assert run.stdout == "2\n"
        reported.append(run.seconds * 1000)

    project = Project(folder)
    reported: list[float] = []
    pairs = [(milliseconds(bare), milliseconds(sandboxed)) for _ in range(rounds)]
    times = [*map(median, zip(*pairs, strict=True)), median(reported)]
    times += [milliseconds(lambda: Project(folder)), milliseconds(lambda: project.check(COMMAND))]
    print(f"| {files:,} | {' | '.join(f'{figure:.1f} ms' for figure in times)} |")


def measure_go(folder: Path) -> None:
    (folder / "go.mod").write_text("module app\ngo 1.19\n")
    (folder / "main.go").write_text(GO_PROGRAM.format(0))
    project = Project(folder)
    cold = project.check("go run .").seconds
    runs = [project.run("go run .", {"main.go": GO_PROGRAM.format(n)}) for n in range(1, 6)]
    assert [run.stdout for run in runs] == [f"{n}\n" for n in range(1, 6)]
    warm = median(run.seconds for run in runs)
    print(f"\n`go run .` takes {cold:.1f} s for the original, and {warm:.2f} s for a candidate.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    rounds = parser.parse_args().rounds
    print("| Files | Bare | In the sandbox | Its reported time | Fixing, once | Checking, once |")
    print("|---" * 6 + "|")
    for files in (10, 4000, 20_000):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), files, rounds)
    if shutil.which("go"):
        with tempfile.TemporaryDirectory() as name:
            measure_go(Path(name))

"""Times an evaluation in the sandbox beside the bare command, and prints a Markdown table."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from treequest.code import CommandScorer

COMMAND = "cat answer.txt"
FILES_PER_FOLDER = 100


def milliseconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1000


def measure(folder: Path, files: int, rounds: int) -> None:
    for number in range(files):
        path = folder / f"part{number // FILES_PER_FOLDER}" / f"file{number}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text("data\n" * 200)
    for name in ("answer.txt", ".env", ".gitignore"):
        (folder / name).write_text("1\n")

    def prepare() -> CommandScorer:
        return CommandScorer("answer.txt", COMMAND, folder=folder)

    def bare() -> None:
        subprocess.run(COMMAND, shell=True, cwd=folder, capture_output=True, check=True)

    def sandboxed() -> None:
        assert scorer.evaluate("2\n").score == 2

    scorer = prepare()
    pairs = [(milliseconds(bare), milliseconds(sandboxed)) for _ in range(rounds)]
    plain, safe = map(median, zip(*pairs, strict=True))
    method = "overlay" if scorer.workspace.uses_overlay else "copy"
    times = (f"{it:.1f} ms" for it in (plain, safe, safe - plain, milliseconds(prepare)))
    print(f"| {files:,} | {method} | {' | '.join(times)} | {safe / plain:.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    print("| Files | Method | Bare | In the sandbox | Added | Set-up, once | Ratio |")
    print("|---" * 7 + "|")
    for files in (10, 10_000):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), files, rounds)

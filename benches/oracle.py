"""Runs benchmark programs on treequest 0.3.3, in an environment of its own, and on this package."""

import json
import os
import runpy
import subprocess
import sys
import venv
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

HERE = Path(__file__).parent
WORKLOADS = HERE.parent / "python" / "treequest" / "bench" / "workloads.py"


def load_workloads() -> Any:
    """This package's search loops, by path, so that they load beside treequest 0.3.3 too."""
    return SimpleNamespace(**runpy.run_path(str(WORKLOADS)))


def oracle_python() -> str:
    """The interpreter that has treequest 0.3.3 with its extras. The first call installs 1.2 GB."""
    if given := os.environ.get("TREEQUEST_ORACLE_PYTHON"):
        return given
    home = HERE / ".oracle"
    python = str(home / "bin" / "python")
    if not (home / "ready").exists():
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "treequest[all]==0.3.3"], check=True)
        (home / "ready").touch()
    return python


def run_cases(
    program: str | Path, cases: Iterable[dict[str, Any]], *, oracle: bool = False
) -> list[dict[str, Any]]:
    """Runs `program` once, with each case as a JSON argument. It prints a JSON line for each."""
    # -E keeps a PYTHONPATH that leads to this package out of the other environment.
    python = [oracle_python(), "-E"] if oracle else [sys.executable]
    command = [*python, str(HERE / program), *map(json.dumps, cases)]
    # Idle BLAS threads spin for a while after NumPy is imported.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(f"{program} failed:\n{done.stderr[-3000:]}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def duration(seconds: float) -> str:
    if seconds != seconds:
        return "fails"
    unit, scale = next(it for it in _UNITS if seconds >= it[1] or it[0] == "ns")
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


_UNITS = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)]


def ratio(theirs: float, ours: float) -> str:
    times = theirs / ours
    return "" if times != times else f"{float(f'{times:.3g}'):,.7g}x"


def side_by_side(theirs: float, ours: float) -> str:
    return f"{duration(ours)} / {duration(theirs)}, **{ratio(theirs, ours)}**"


def print_row(*cells: object, header: bool = False) -> None:
    """One row of a Markdown table."""
    print("\n" * header + "| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|---" * len(cells) + "|")

"""Builds the package into `.venv`, for the scripts beside this one. It needs Python and Rust."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*command: object, cwd: Path | None = ROOT) -> None:
    """Ends the script if the command fails."""
    if status := subprocess.run(list(map(str, command)), cwd=cwd).returncode:
        sys.exit(status)


def install(extras: str = "") -> None:
    """Installs a release wheel of the checkout as it stands."""
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    print("Building treequest-rs. The first build takes a minute or two.", file=sys.stderr)
    run(PYTHON, "-m", "pip", "install", "--quiet", f".{extras}")

"""Times large searches, each in a process of its own so that its memory can be told apart."""

import json
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

from treequest import _checks
from treequest._core import MAX_COUNT
from treequest.calls.progress import open_bar
from treequest.tables import markdown

_SMALL = 1000


def time_searches(
    algorithms: Iterable[str], nodes: int = 1_000_000, progress: bool | None = None
) -> list[dict[str, Any]]:
    """Ask and tell with three actions and uniform scores, at 1,000 nodes and at `nodes`."""
    if _checks.integer("nodes", nodes, 1) > MAX_COUNT:
        raise ValueError(f"nodes must be at most {MAX_COUNT}, not {nodes}")
    cases = [(name, size) for name in algorithms for size in sorted({min(_SMALL, nodes), nodes})]
    bar, timings = open_bar(progress, len(cases), unit="search"), []
    for name, size in cases:
        case = {"algorithm": name, "loop": "ask and tell", "scores": "uniform", "nodes": size}
        command = [sys.executable, "-m", "treequest.bench.workloads", json.dumps(case)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        timings.append({"algorithm": name, "nodes": size, **json.loads(printed)})
        if bar is not None:
            bar.update()
    if bar is not None:
        bar.close()
    return timings


def timing_table(timings: list[dict[str, Any]]) -> str:
    rows = [
        [
            it["algorithm"],
            f"{it['nodes']:,}",
            f"{it['seconds'] * 1e6:.2f}",
            # A small search fits in memory that the process already had.
            f"{it['bytes']:.0f}" if it["bytes"] and it["nodes"] > _SMALL else "-",
            f"{it['depth']:,}",
            f"{it['width']:,}",
        ]
        for it in timings
    ]
    return markdown(["algorithm", "nodes", "µs per node", "bytes per node", "depth", "width"], rows)

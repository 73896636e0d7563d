"""`treequest bench`."""

import json
import pkgutil
import sys
from pathlib import Path
from typing import Any

import click

from treequest._core import MAX_COUNT
from treequest.bench.catalogue import ALGORITHMS, DEFAULT_ALGORITHMS
from treequest.bench.harness import compare
from treequest.bench.tasks import TASKS
from treequest.bench.timing import time_searches, timing_table
from treequest.plotting import figure_class

_COUNT = click.IntRange(1, MAX_COUNT)
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command(epilog=f"Algorithms: {', '.join(ALGORITHMS)}.\n\nTasks: {', '.join(TASKS)}.")
@click.option("--algorithm", "-a", "algorithms", multiple=True, help="A name, or module:attribute.")
@click.option("--task", "-t", "tasks", multiple=True, help="A name, or module:generator.")
@click.option("--budget", default=128, type=_COUNT, show_default=True, help="Calls a search.")
@click.option("--seeds", default=100, type=_COUNT, show_default=True, help="Searches a pair.")
@click.option("--concurrency", default=1, type=_COUNT, help="Simulated calls in flight.")
@click.option("--workers", type=click.IntRange(1), help="Processes. By default, one a core.")
@click.option("--target", type=float, help="Count the calls to this score, not to AB-MCTS's last.")
@click.option("--json", "json_path", type=_OUTPUT, help="Write every figure to this file.")
@click.option("--plot", type=_OUTPUT, help="Draw best score against calls, as PNG, SVG or PDF.")
@click.option("--timing", is_flag=True, help="Time large searches instead.")
@click.option("--nodes", default=10**6, type=_COUNT, show_default=True, help="Their size.")
def bench(
    algorithms: tuple[str, ...],
    tasks: tuple[str, ...],
    target: float | None,
    json_path: Path | None,
    plot: Path | None,
    timing: bool,
    nodes: int,
    **options: Any,
) -> None:
    """Compare algorithms on tasks, or time large searches."""
    _check_outputs(json_path, plot)
    if timing:
        if tasks or plot or not ALGORITHMS.keys() >= set(algorithms):
            raise click.UsageError("--timing takes built-in algorithms, and no --task or --plot")
        timings = time_searches(algorithms or ALGORITHMS, nodes)
        click.echo(timing_table(timings))
        if json_path:
            json_path.write_text(json.dumps(timings) + "\n")
        return
    named = {name: _find(name, ALGORITHMS) for name in algorithms or DEFAULT_ALGORITHMS}
    comparison = compare(
        {name: found() if callable(found) else found for name, found in named.items()},
        {name: _find(name, TASKS) for name in tasks or TASKS},
        **options,
    )
    click.echo(comparison.table(target))
    if json_path:
        comparison.to_json(json_path, target)
    if plot:
        comparison.plot(plot)


def _check_outputs(json_path: Path | None, plot: Path | None) -> None:
    """Before the run, which may be long and paid for."""
    for path in (json_path, plot):
        if path and not path.parent.is_dir():
            raise click.UsageError(f"there is no folder {path.parent}")
    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise click.UsageError(f"--plot must end in .png, .svg or .pdf, not {plot.name}")
        try:
            figure_class()
        except ImportError as error:
            raise click.ClickException(str(error)) from error


def _find(name: str, known: dict[str, Any]) -> Any:
    if name in known:
        return known[name]
    if ":" not in name:
        raise click.UsageError(
            f"{name!r} is neither module:attribute nor one of: {', '.join(known)}"
        )
    sys.path.insert(0, str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise click.UsageError(f"cannot load {name}: {error}") from error

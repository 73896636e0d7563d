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
from treequest.bench.tasks.replayed import recorded, replay_search
from treequest.bench.timing import time_searches, timing_table
from treequest.cli.searches import chosen_search
from treequest.cli.terminal import errors_as_messages
from treequest.plotting import new_figure
from treequest.store.database import is_sqlite
from treequest.store.following import Follower

_COUNT = click.IntRange(1, MAX_COUNT)
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command(epilog=f"Algorithms: {', '.join(ALGORITHMS)}.\n\nTasks: {', '.join(TASKS)}.")
@click.option("--algorithm", "-a", "algorithms", multiple=True, help="A name, or module:attribute.")
@click.option(
    "--task",
    "-t",
    "tasks",
    multiple=True,
    help="A name, module:generator, or a checkpoint or record to replay.",
)
@click.option("--search", help="One of a checkpoint's searches: a part of its task, or #3.")
@click.option("--budget", default=128, type=_COUNT, show_default=True, help="Calls per search.")
@click.option("--max-cost", type=float, help="Money per search, in place of calls.")
@click.option(
    "--by", type=click.Choice(["calls", "money"]), help="By default, money if a task has prices."
)
@click.option("--seeds", default=100, type=_COUNT, show_default=True, help="Searches per pair.")
@click.option("--concurrency", default=1, type=_COUNT, help="Simulated calls in flight.")
@click.option("--workers", type=click.IntRange(1), help="Processes. By default, one per core.")
@click.option("--target", type=float, help="Count the spend to this score, not to AB-MCTS's last.")
@click.option("--json", "json_path", type=_OUTPUT, help="Write every figure to this file.")
@click.option("--plot", type=_OUTPUT, help="Draw best score against spend, as PNG, SVG or PDF.")
@click.option("--timing", is_flag=True, help="Time large searches instead.")
@click.option("--nodes", default=10**6, type=_COUNT, show_default=True, help="Their size.")
def bench(
    algorithms: tuple[str, ...],
    tasks: tuple[str, ...],
    search: str | None,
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
    with errors_as_messages(ValueError):
        comparison = compare(
            {name: found() if callable(found) else found for name, found in named.items()},
            {name: _find_task(name, search) for name in tasks or TASKS},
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
            new_figure(1, 1)
        except ImportError as error:
            raise click.ClickException(str(error)) from error


def _find_task(name: str, search: str | None) -> Any:
    if name not in TASKS and (path := Path(name).expanduser()).is_file():
        if not is_sqlite(path):
            return recorded(path)
        if found := chosen_search(file := Follower(path), search):
            return replay_search(found.tree)
        raise click.UsageError(f"{name} holds {len(file.searches)} searches; pick one by --search")
    if ":" not in name and Path(name).suffix:
        raise click.UsageError(f"there is no file {name}")
    return _find(name, TASKS)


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

"""The arguments that name a checkpoint, one of its searches, and a file to write."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import click

from treequest.errors import CheckpointError
from treequest.store.entries import Stream
from treequest.store.following import FollowedSearch, Follower, read_search
from treequest.vis.renderers.labels import short_label

_LISTED = 5

checkpoint_argument = click.argument(
    "checkpoint", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
task_option = click.option(
    "--task",
    help="One search of several: its task, a part of that, or its number in the overview, as #3.",
)


def open_checkpoint(path: Path, task: str | None) -> tuple[Follower, FollowedSearch | None]:
    """The file and its chosen search. If `task` chooses among many, the others are not read."""
    if task is not None:
        index = Follower(path, [Stream.ABOUT])
        if (chosen := chosen_search(index, task)) and len(index.searches) > 1:
            return index, read_search(index.path, chosen.number)
    file = Follower(path)
    return file, chosen_search(file, task)


def chosen_search(file: Follower, task: str | None) -> FollowedSearch | None:
    """`None` if no task is given and the file holds several searches."""
    searches = list(file.searches.values())
    if task is None:
        return searches[0] if len(searches) == 1 else None
    found = (
        [search for search in searches if search.task == task]
        or [search for search in searches if task == f"#{search.number}"]
        or [search for search in searches if task.casefold() in (search.task or "").casefold()]
    )
    if len(found) == 1:
        return found[0]
    problem = f"{len(found):,} searches that match" if found else "no search that matches"
    choices = found or searches
    listed = choices[:_LISTED]
    labels = task_labels(listed, 70)
    lines = [f"  #{search.number}  {label}" for search, label in zip(listed, labels, strict=True)]
    if len(choices) > _LISTED:
        lines.append(f"  and {len(choices) - _LISTED:,} more")
    raise CheckpointError("\n".join([f"{file.path} has {problem} {task!r}; choose from:", *lines]))


def task_labels(searches: Sequence[FollowedSearch], length: int) -> list[str]:
    """Tasks often open with the same instructions, which are dropped if they hide the rest."""
    tasks = [search.task or "(no task)" for search in searches]
    labels = [short_label(task, length) for task in tasks]
    if len(set(labels)) == len(labels):
        return labels
    shared = os.path.commonprefix(tasks)  # noqa: RUF071
    # From the start of the word in which they first differ.
    start = len(re.sub(r"\w{1,20}\Z", "", shared))
    return [short_label("…" * bool(start) + task[start:], length) for task in tasks]


def named_file(output: str | None) -> Path | None:
    """`None` if `--output` is missing or names a folder, which need not exist yet."""
    if output is None or output.endswith(("/", os.sep)) or os.path.isdir(output or "."):
        return None
    return Path(output)


def default_basename(checkpoint: Path, folder: str | None) -> Path:
    return Path(checkpoint.parent if folder is None else folder, checkpoint.stem)


def refuse_to_overwrite(checkpoint: Path, output: Path) -> None:
    if output.exists() and output.samefile(checkpoint):
        raise click.ClickException(f"that would overwrite {checkpoint}; choose another --output")

"""The arguments that name a checkpoint, and one of its searches."""

from pathlib import Path

import click

from treequest.errors import CheckpointError
from treequest.store.following import FollowedSearch, Follower
from treequest.vis.renderers.labels import short_label

_LISTED = 5

checkpoint_argument = click.argument(
    "checkpoint", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
task_option = click.option(
    "--task",
    help="One search of several: its task, a part of that, or its number in the overview, as #3.",
)


def chosen_search(file: Follower, task: str | None) -> FollowedSearch | None:
    """`None` if no task is given and the file holds several searches."""
    searches = list(file.searches.values())
    if task is None:
        return searches[0] if len(searches) == 1 else None
    found = (
        [it for it in searches if it.task == task]
        or [it for it in searches if task == f"#{it.number}"]
        or [it for it in searches if task.casefold() in (it.task or "").casefold()]
    )
    if len(found) == 1:
        return found[0]
    problem = f"{len(found):,} searches that match" if found else "no search that matches"
    choices = found or searches
    lines = [
        f"  #{it.number}  {short_label(it.task or '(no task)', 70)}" for it in choices[:_LISTED]
    ]
    if len(choices) > _LISTED:
        lines.append(f"  and {len(choices) - _LISTED:,} more")
    raise CheckpointError("\n".join([f"{file.path} has {problem} {task!r}; choose from:", *lines]))


def refuse_to_overwrite(checkpoint: Path, output: Path) -> None:
    if output.exists() and output.samefile(checkpoint):
        raise click.ClickException(f"that would overwrite {checkpoint}; choose another --output")

"""`treequest render`."""

from pathlib import Path

import click

from treequest import vis
from treequest.cli.searches import (
    checkpoint_argument,
    chosen_search,
    refuse_to_overwrite,
    task_option,
)
from treequest.cli.terminal import echo, errors_as_messages
from treequest.store.following import Follower
from treequest.vis.overview import render_overview
from treequest.vis.stored import snapshot_of


@click.command()
@checkpoint_argument
@task_option
@click.option(
    "--format", "-f", "format_", help="html, pdf, png, svg, jpg, mermaid, md, json or yaml."
)
@click.option(
    "--output", "-o", type=Path, help="The file to write. By default, beside the checkpoint."
)
def render(checkpoint: Path, task: str | None, format_: str | None, output: Path | None) -> None:
    """Draw a search, as a page unless told otherwise. It may still be running.

    The page of a file with many searches is an overview that leads to each.
    """
    format_ = (format_ or (output and output.suffix[1:]) or "html").lower()
    if output is None or output.is_dir():
        basename = (output or checkpoint.parent) / checkpoint.stem
    else:
        basename = output.with_suffix("") if output.suffix.lower() == f".{format_}" else output
    written = Path(f"{basename}.{'md' if format_ == 'markdown' else format_}")
    refuse_to_overwrite(checkpoint, written)
    with errors_as_messages(vis.VisualizationError):
        file = Follower(checkpoint)
        if search := chosen_search(file, task):
            vis.render(snapshot_of(search, file.alive), basename, format=format_)
        elif format_ == "html":
            render_overview(file, basename)
        else:
            raise click.ClickException(
                f"{checkpoint} holds {len(file.searches):,} searches, and only html can show them "
                "all; choose one with --task"
            )
    echo(written)

"""`treequest render`."""

from pathlib import Path

import click

from treequest import vis
from treequest.cli.searches import (
    checkpoint_argument,
    default_basename,
    named_file,
    open_checkpoint,
    refuse_to_overwrite,
    task_option,
)
from treequest.cli.terminal import echo, errors_as_messages
from treequest.vis.overview import render_overview
from treequest.vis.stored import snapshot_of


@click.command()
@checkpoint_argument
@task_option
@click.option(
    "--format", "-f", "format_", help="html, pdf, png, svg, jpg, mermaid, md, json or yaml."
)
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="The file to write. By default, beside the checkpoint.",
)
def render(checkpoint: Path, task: str | None, format_: str | None, output: str | None) -> None:
    """Draw a search, as a page unless told otherwise. It may still be running.

    The page of a file with many searches is an overview that leads to each.
    """
    named = named_file(output)
    format_ = (format_ or (named and named.suffix[1:]) or "html").lower()
    if named is None:
        basename = default_basename(checkpoint, output)
    else:
        basename = named.with_suffix("") if named.suffix.lower() == f".{format_}" else named
    written = Path(f"{basename}.{'md' if format_ == 'markdown' else format_}")
    refuse_to_overwrite(checkpoint, written)
    with errors_as_messages(vis.VisualizationError):
        file, search = open_checkpoint(checkpoint, task)
        if search:
            vis.render(snapshot_of(search, file.alive), basename, format=format_)
        elif format_ == "html":
            render_overview(file, basename)
        else:
            raise click.ClickException(
                f"{checkpoint} holds {len(file.searches):,} searches, and only html can show them "
                "all; choose one with --task"
            )
    echo(written)

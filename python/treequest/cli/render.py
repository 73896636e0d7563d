"""`treequest render`."""

from pathlib import Path

import click

from treequest import vis
from treequest.cli.terminal import checkpoint_argument, echo, errors_as_messages
from treequest.store.reading import load_text


@click.command()
@checkpoint_argument
@click.option(
    "--format", "-f", "format_", help="html, pdf, png, svg, jpg, mermaid, md, json or yaml."
)
@click.option(
    "--output", "-o", type=Path, help="The file to write. By default, beside the checkpoint."
)
def render(checkpoint: Path, format_: str | None, output: Path | None) -> None:
    """Draw a search, as a page unless told otherwise. It may still be running."""
    format_ = (format_ or (output and output.suffix[1:]) or "html").lower()
    if output is None or output.is_dir():
        basename = (output or checkpoint.parent) / checkpoint.stem
    else:
        basename = output.with_suffix("") if output.suffix.lower() == f".{format_}" else output
    written = Path(f"{basename}.{format_}")
    if written.resolve() == checkpoint.resolve():
        raise click.ClickException(f"that would overwrite {checkpoint}; choose another --output")
    with errors_as_messages(vis.VisualizationError):
        vis.render(load_text(checkpoint)[1], basename, format=format_)
    echo(written)

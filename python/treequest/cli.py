"""The `treequest` command. It reads a checkpoint's stored text, and never unpickles."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from treequest import _core
from treequest.errors import CheckpointError
from treequest.store.reading import load_text

_CHECKPOINT = click.Path(exists=True, dir_okay=False, path_type=Path)
# What could steer a terminal, or cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@click.group()
@click.version_option(_core.__version__)
def main() -> None:
    """Inspect, draw and benchmark tree searches."""


@contextmanager
def _reported(*errors: type[Exception]) -> Iterator[None]:
    expected = (CheckpointError, OSError, *errors)
    try:
        yield
    except expected as error:
        raise click.ClickException(_printable(str(error))) from error


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


@main.command()
@click.argument("checkpoint", type=_CHECKPOINT)
@click.option(
    "--top", default=3, show_default=True, type=click.IntRange(0, 2**32), help="Answers to print."
)
def show(checkpoint: Path, top: int) -> None:
    """Print a search's best answers, calls and cost. It may still be running."""
    with _reported():
        algorithm, state = load_text(checkpoint)
    accounts = _core.accounts(state.tree)
    # The trials of a user's own algorithm are in its pickle, so only its nodes can be counted.
    calls = sum(account.calls for account in accounts) or len(state.tree) - 1
    running = sum(account.running for account in accounts)
    failures = sum(account.failures for account in accounts)
    lines = [
        f"{algorithm}: {len(state.tree) - 1} nodes from {calls} calls ({running} running, "
        f"{failures} failed), cost {sum(account.cost for account in accounts):.6g}"
    ]
    if accounts:
        width = max(len("action"), *(len(account.action) for account in accounts))
        row = f"{{:<{width}}}" + "{:>10}" * 5
        lines += ["", row.format("action", "calls", "failed", "mean", "best", "cost")]
        for it in accounts:
            scores = (f"{it.score_sum / it.nodes:.4g}", f"{it.best:.4g}") if it.nodes else "--"
            lines.append(row.format(it.action, it.calls, it.failures, *scores, f"{it.cost:.6g}"))
    for rank, number in enumerate(_core.best_since(state.tree, 0, top), 1):
        node = state.tree.get_node(number)
        origin = f", by {node.action}" if node.action else ""
        lines += ["", f"{rank}. score {node.score:.6g} (node {number}, depth {node.depth}{origin})"]
        lines.append(textwrap.indent(str(node.state), "   "))
    click.echo(_printable("\n".join(lines)))


@main.command()
@click.argument("checkpoint", type=_CHECKPOINT)
@click.option(
    "--format", "-f", "format_", help="html, pdf, png, svg, jpg, mermaid, md, json or yaml."
)
@click.option(
    "--output", "-o", type=Path, help="The file to write. By default, beside the checkpoint."
)
def render(checkpoint: Path, format_: str | None, output: Path | None) -> None:
    """Draw a search, as a page unless told otherwise. It may still be running."""
    from treequest import vis

    format_ = (format_ or (output and output.suffix[1:]) or "html").lower()
    if output is None or output.is_dir():
        basename = (output or checkpoint.parent) / checkpoint.stem
    else:
        basename = output.with_suffix("") if output.suffix.lower() == f".{format_}" else output
    written = Path(f"{basename}.{format_}")
    if written.resolve() == checkpoint.resolve():
        raise click.ClickException(f"that would overwrite {checkpoint}; choose another --output")
    with _reported(vis.VisualizationError):
        vis.render(load_text(checkpoint)[1], basename, format=format_)
    click.echo(written)

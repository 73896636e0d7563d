"""What the commands share: their checkpoint argument, and safe printing."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from treequest import redaction
from treequest.errors import CheckpointError

checkpoint_argument = click.argument(
    "checkpoint", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)


def printable(text: str) -> str:
    """Spells out control characters, and any that the output's encoding lacks."""
    text = redaction.printable(text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def echo(text: object) -> None:
    click.echo(printable(str(text)))


def table_lines(rows: Sequence[Sequence[object]]) -> list[str]:
    """The first column to the left and the others to the right, each as wide as it needs."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
        for first, *others in cells
    ]


@contextmanager
def errors_as_messages(*also: type[Exception]) -> Iterator[None]:
    """Ends the command with one line, and no traceback, for a bad file or one of `also`."""
    expected: tuple[type[Exception], ...] = (CheckpointError, OSError, *also)
    try:
        yield
    except expected as error:
        raise click.ClickException(printable(str(error))) from error

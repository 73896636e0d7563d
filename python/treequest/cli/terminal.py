"""What the commands share: safe printing."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from treequest import redaction
from treequest.errors import CheckpointError


def printable(text: str) -> str:
    """Spells out control characters, and any that the output's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return redaction.printable(text).encode(encoding, "backslashreplace").decode(encoding)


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

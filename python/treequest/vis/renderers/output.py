"""Choosing a format, and writing its file."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

from treequest import _checks
from treequest.vis.errors import RenderError, VisualizationError

Basename: TypeAlias = str | os.PathLike[str]


def choose_format(format: str, supported: Collection[str]) -> str:
    name = _checks.text("format", format).lower()
    if name not in supported:
        raise VisualizationError(f"Unsupported format {format!r}; use {', '.join(supported)}")
    return name


@contextmanager
def open_output(basename: Basename, extension: str) -> Iterator[BinaryIO]:
    """The file takes its name only when it is complete, so a reader never sees half of one."""
    path = f"{os.fspath(basename)}.{extension}"
    folder = os.path.dirname(path) or "."
    # Not from `tempfile`, whose files only their owner can read.
    draft = os.path.join(folder, f".treequest-{os.urandom(8).hex()}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(draft, "xb") as file:
            yield file
        os.replace(draft, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError | ValueError):
            raise RenderError(f"cannot write {path}: {error}") from error
        raise

"""Edits to one program, which apply in the one place that they can mean or say why they do not."""

from treequest import _core
from treequest.code.replies import plain

EDIT_FORMAT = _core.EDIT_FORMAT


class EditError(ValueError):
    """A reply cannot be used. The message is written for the model that made it."""


def apply_edits(program: str, reply: str) -> str:
    r"""`program` with the SEARCH/REPLACE blocks and the diff's hunks in `reply` applied in order.

    Each must match whole lines in one place, but for indentation and trailing spaces. Otherwise
    this raises `EditError`.

    >>> apply_edits("a = 1\nb = 2\n", "<<<<<<< SEARCH\nb = 2\n=======\nb = 3\n>>>>>>> REPLACE")
    'a = 1\nb = 3\n'
    """
    edits, _ = _core.read_edits(plain(reply), [])
    if not edits:
        raise EditError(f"The reply has no edit. Write each one like this:\n{EDIT_FORMAT}")
    return _core.saved_like(program, _core.edited(plain(program), edits))

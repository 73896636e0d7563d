"""Search-and-replace edits, which apply exactly or say why they do not."""

import re

from treequest.code.replies import with_line_feeds

EDIT_FORMAT = """\
<<<<<<< SEARCH
whole lines, copied exactly, that occur once in the file
=======
the lines to put in their place
>>>>>>> REPLACE"""

_START = re.compile(r"^<{5,9} ?SEARCH[ \t]*$", re.MULTILINE)
_DIVIDER = re.compile(r"^={7}[ \t]*$", re.MULTILINE)
_END = re.compile(r"^>{5,9} ?REPLACE[ \t]*$", re.MULTILINE)


class EditError(ValueError):
    """An edit does not apply. The message is written for the model that made it."""


def has_edits(reply: str) -> bool:
    return _START.search(with_line_feeds(reply)) is not None


def apply_edits(program: str, reply: str) -> str:
    r"""`program` with all the SEARCH/REPLACE blocks of `reply` applied in order.

    Each block must match whole lines, exactly and in one place. Otherwise this raises `EditError`.

    >>> apply_edits("a = 1\nb = 2\n", "<<<<<<< SEARCH\nb = 2\n=======\nb = 3\n>>>>>>> REPLACE")
    'a = 1\nb = 3\n'
    """
    prose, *blocks = _START.split(with_line_feeds(reply))
    if not blocks:
        raise EditError(f"The reply has no edit. Write each one like this:\n{EDIT_FORMAT}")
    if _END.search(prose):
        raise EditError(f"The first edit has no SEARCH line. Write it like this:\n{EDIT_FORMAT}")
    # With a line feed at each end, every whole line lies between two of them.
    text = "\n" + with_line_feeds(program).removesuffix("\n") + "\n"
    for number, block in enumerate(blocks, 1):
        try:
            text = _replace(text, *_read_block(block))
        except EditError as error:
            message = f"Edit {number} of {len(blocks)} {error}\nNo edit was applied."
            raise EditError(message) from None
    edited = text[1:] if program.endswith(("\n", "\r")) else text[1:-1]
    return edited.replace("\n", "\r\n") if "\r\n" in program else edited


def _read_block(block: str) -> tuple[str, str]:
    body, *after = _END.split(block)
    halves = _DIVIDER.split(body)
    if len(after) != 1 or len(halves) != 2:
        raise EditError(f"must have each of these three markers once:\n{EDIT_FORMAT}")
    if not halves[0].strip():
        raise EditError("searches for nothing. To add lines, search for a line beside them.")
    return halves[0], halves[1]


def _replace(text: str, old: str, new: str) -> str:
    start = text.find(old)
    if start < 0:
        raise EditError(f"does not match the file: {_mismatch(text, old)}")
    if (again := text.find(old, start + 1)) >= 0:
        first, second = (text.count("\n", 0, position + 1) for position in (start, again))
        raise EditError(
            f"matches in more than one place, at lines {first} and {second}. "
            "Search for more of the lines around it."
        )
    return text[:start] + new + text[start + len(old) :]


def _mismatch(text: str, old: str) -> str:
    lines = dict.fromkeys(text.split("\n"))
    missing = next((line for line in old.split("\n") if line not in lines), None)
    if missing is None:
        return "its lines are there, but not next to each other in this order."
    similar = next((line for line in lines if line.split() == missing.split()), None)
    if similar is not None:
        return f"the spaces differ. It has {missing!r}, and the file has {similar!r}."
    return f"no whole line is {missing!r}."

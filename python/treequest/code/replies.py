"""Code in a model's reply, and in a prompt."""

import re

from treequest import _core


def extract_code(reply: str, *, other_than: str | None = None, suffix: str = "") -> str:
    r"""The program in a model's reply: one of its fenced blocks, or all of it if it has none.

    Of several versions, the last is taken. Tests and examples are passed over, and so are shell
    commands and output, unless the file's `suffix` is such as ".sh". So are quotations from
    `other_than`, for a model that shows the old program beside the new.

    >>> extract_code("Try this:\n```python\nprint(42)\n```\nIt prints the answer.")
    'print(42)\n'
    """
    old = plain(other_than or "")
    return _core.final_version(_core.read_blocks(plain(reply), old), old, suffix).code


def fenced(text: str, label: str = "") -> str:
    """`text` in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + label, text.removesuffix("\n"), fence])


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plain(text: str) -> str:
    """With line feeds, no byte-order mark, and no half of a character, which JSON can carry."""
    return with_line_feeds(text).encode(errors="replace").decode("utf-8-sig")

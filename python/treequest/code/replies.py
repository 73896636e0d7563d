"""Code in a model's reply, and in a prompt."""

import re
from dataclasses import dataclass

_OPENING_FENCE = re.compile(
    r"(?P<indent>[ \t]*)(?P<fence>`{3,}|~{3,})[ \t]*(?P<label>[^\s`]*)[^`]*"
)
# What models put beside a program: how to run it, and what it prints.
_ASIDES = {"bash", "sh", "shell", "console", "text", "plaintext", "output", "diff"}


@dataclass(frozen=True)
class _Block:
    label: str
    code: str
    closed: bool


def extract_code(reply: str, *, other_than: str | None = None) -> str:
    r"""The program in a model's reply: its longest fenced block, or all of it if it has none.

    Blocks of shell commands or output count only if there is no other. So does a block equal to
    `other_than`, for a model that quotes the old program before it gives the new one.

    >>> extract_code("Try this:\n```python\nprint(42)\n```\nIt prints the answer.")
    'print(42)\n'
    """
    reply = with_line_feeds(reply)
    old = (other_than or "").strip()

    def rank(block: _Block) -> tuple[bool, bool, int]:
        return block.label not in _ASIDES, block.code.strip() != old, len(block.code)

    # Of two equals, the later is more often the final version.
    best = max(reversed(_fenced_blocks(reply)), key=rank, default=None)
    return best.code if best else reply.strip("\n") + "\n"


def has_only_whole_blocks(reply: str) -> bool:
    blocks = _fenced_blocks(with_line_feeds(reply))
    return bool(blocks) and blocks[-1].closed


def _fenced_blocks(reply: str) -> list[_Block]:
    blocks = []
    lines = iter(reply.removesuffix("\n").split("\n"))
    for opening in filter(None, map(_OPENING_FENCE.fullmatch, lines)):
        indent, fence = opening["indent"], opening["fence"]
        # A fence that is indented further belongs to the code, as one in a docstring does.
        closing = re.compile(rf"[ \t]{{0,{len(indent)}}}{fence}{fence[0]}*\s*")
        body, closed = [], False
        for line in lines:
            if closed := bool(closing.fullmatch(line)):
                break
            body.append(line.removeprefix(indent) + "\n")
        if "".join(body).strip():
            blocks.append(_Block(opening["label"].lower(), "".join(body), closed))
    return blocks


def fenced(text: str, label: str = "") -> str:
    """`text` in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + label, text.removesuffix("\n"), fence])


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")

"""Code in a model's reply, and in a prompt."""

import re
from dataclasses import dataclass

_OPENING_FENCE = re.compile(
    # Some models open a block on the line that introduces it, as in "Here: ```python".
    r"(?P<indent>[ \t]*)(?:[^`]*[:.] ?(?=```\w+$))?"
    r"(?P<fence>`{3,}|~{3,})[ \t]*(?P<label>[^\s`]*)[^`]*"
)
# What models put beside a program: how to run it, and what it prints.
_SHELL, _TEXT = {"bash", "sh", "shell"}, {"text", "plaintext"}
_ASIDES = {*_SHELL, *_TEXT, "console", "output", "diff"}
_LABELS_BY_SUFFIX = {".sh": _SHELL, ".bash": _SHELL, ".txt": _TEXT}
_DEFINITION = re.compile(
    r"^(?:(?:async|export|pub) )*(?:def|class|fn|func|function) (?![Tt]est|main\b)(\w+)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class _Block:
    label: str
    code: str
    closed: bool


def extract_code(reply: str, *, other_than: str | None = None, suffix: str = "") -> str:
    r"""The program in a model's reply: one of its fenced blocks, or all of it if it has none.

    A block that defines a function or class comes before tests and examples, and then the longest
    is taken. Shell commands and output come last, unless the file's `suffix` is such as ".sh".
    So do quotations from `other_than`, for a model that shows the old program beside the new.

    >>> extract_code("Try this:\n```python\nprint(42)\n```\nIt prints the answer.")
    'print(42)\n'
    """
    reply = with_line_feeds(reply)
    old = (other_than or "").strip()

    own_labels = _LABELS_BY_SUFFIX.get(suffix, set())

    def rank(block: _Block) -> tuple[int, ...]:
        code = block.code.strip()
        return (
            block.label not in _ASIDES - own_labels,
            code != old,
            block.label in own_labels,
            any(not old or name in old for name in _DEFINITION.findall(code)),
            code not in old,
            len(code),
        )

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
        code = "".join(body)
        if not closed and code.count(fence) == 1:
            # The closing fence was indented, or put on the last line of code.
            code = re.sub(rf"(?s)\s*{fence}[ \t]*\n.*", "\n", code)
        if code.strip():
            blocks.append(_Block(opening["label"].lower(), code, closed))
    return blocks


def fenced(text: str, label: str = "") -> str:
    """`text` in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + label, text.removesuffix("\n"), fence])


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")

"""Code in a model's reply, and in a prompt."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

_OPENING_FENCE = re.compile(
    # Some models open a block on the line that introduces it, as in "Here: ```python".
    r"(?P<indent>[ \t]*+)(?P<intro>[^`]*[:.] ?(?=```\w+$))?"
    r"(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<info>(?P<label>[^\s`]*+)[^`]*)"
)
_LONG_STRING = re.compile(
    r"""(?s)("{3}|'{3})(?:\\.|(?!\1).)*+(?:\1|(?P<open>\Z))"""
    r"""|"(?:\\.|[^"])*+"?|'(?:\\.|[^'])*+'?|#.*"""
)
# What models put beside a program: how to run it, and what it prints.
_SHELL = {"bash", "sh", "shell"}
_TEXT = {"text", "plaintext"}
ASIDES = {*_SHELL, *_TEXT, "console", "output", "diff"}
_LABELS_BY_SUFFIX = {".sh": _SHELL, ".bash": _SHELL, ".txt": _TEXT}
DEFINITION = re.compile(
    r"^[ \t]*+(?:(?:async|export|pub) )*+(?:def|class|fn|func|function) ([^\W_]\w*)", re.MULTILINE
)


@dataclass
class Block:
    """A fenced block. `intro` is the prose since the last one, and `info` follows the fence."""

    code: str
    label: str = ""
    intro: str = ""
    info: str = ""
    closed: bool = False
    # The next fence is bare, so it could as well close an inner block that this one's end opened.
    may_go_on: bool = False

    @cached_property
    def names(self) -> set[str]:
        return defined(self.code)

    @cached_property
    def needed(self) -> set[str]:
        return entry_points(self.code) - {"main"}


def extract_code(reply: str, *, other_than: str | None = None, suffix: str = "") -> str:
    r"""The program in a model's reply: one of its fenced blocks, or all of it if it has none.

    Of several versions, the last is taken. Tests and examples are passed over, and so are shell
    commands and output, unless the file's `suffix` is such as ".sh". So are quotations from
    `other_than`, for a model that shows the old program beside the new.

    >>> extract_code("Try this:\n```python\nprint(42)\n```\nIt prints the answer.")
    'print(42)\n'
    """
    old = with_line_feeds(other_than or "")
    reply = with_line_feeds(reply)
    return final_version(
        read_blocks(reply, old) or [Block(reply.strip("\n") + "\n")], old, suffix
    ).code


def final_version(blocks: list[Block], old: str, suffix: str) -> Block:
    own_labels = _LABELS_BY_SUFFIX.get(suffix, set())
    old_words = words(old)
    old = old.strip()

    def rank(block: Block) -> tuple[bool, ...]:
        code = block.code.strip()
        names = {name for name in block.names if not re.match("[Tt]est|main$", name)}
        return (
            block.label not in ASIDES - own_labels,
            code != old,
            block.label in own_labels,
            any(not old or name in old_words for name in names),
            code not in old,
        )

    best = max(map(rank, blocks))
    final, *later = (block for block in blocks if rank(block) == best)
    for block in later:
        if _supersedes(block, final):
            final = block
    return final


def _supersedes(later: Block, earlier: Block) -> bool:
    """Whether `later` is a new version, and not an excerpt from `earlier` or an example."""
    announced = bool(re.search(r"(?i)\b(final|corrected|fixed|instead|rather)\b", later.intro))
    if shared := later.names & earlier.names:
        is_excerpt = shared != earlier.names and later.code in earlier.code
        return not is_excerpt and (announced or earlier.needed <= shared)
    if earlier.names:
        return len(later.code) >= len(earlier.code)
    if earlier.label and not later.label:
        return False
    return announced or 2 * len(later.code) > len(earlier.code)


def read_blocks(reply: str, old: str = "") -> list[Block]:
    """The reply's fenced blocks. `old` tells which fences are the file's."""
    old_pairs = set(pairwise(old.split("\n")))
    blocks: list[Block] = []
    prose = []
    last_fence = None
    lines = iter(reply.removesuffix("\n").split("\n"))
    for line in lines:
        if opening := _OPENING_FENCE.fullmatch(line):
            if blocks and opening["fence"] == last_fence and not opening["info"]:
                blocks[-1].may_go_on = True
            last_fence = opening["fence"]
            code, closed = _read_code(lines, opening["indent"], opening["fence"], old_pairs)
            intro = "\n".join([*prose, opening["intro"] or ""])
            if code.strip():
                blocks.append(Block(code, opening["label"].lower(), intro, opening["info"], closed))
            prose.clear()
        else:
            prose.append(line)
    return blocks


def _read_code(
    lines: Iterator[str], indent: str, fence: str, old_pairs: set[tuple[str, str]]
) -> tuple[str, bool]:
    """Markdown ends a block at the next fence, but models put files with fences inside as they are.

    So a fence belongs to the code if it is in a long string, if it closes an inner block that has
    a label, or if the old file has it after the same line.
    """
    # A fence that is indented further belongs to the code too.
    fence_line = re.compile(rf"[ \t]{{0,{len(indent)}}}{fence}{fence[0]}*+\s*+([\w+-]*+)\s*")
    body = [""]
    quotes = ""
    nested = False
    for indented in lines:
        line = indented.removeprefix(indent)
        if not quotes and (found := fence_line.fullmatch(indented)):
            if not (found[1] or nested or (body[-1], line) in old_pairs):
                return "\n".join([*body[1:], ""]), True
            nested = not nested
        strings = _LONG_STRING.finditer(quotes + line)
        quotes = "".join(string[1] for string in strings if string["open"] is not None)
        body.append(line)
    code = "\n".join([*body[1:], ""])
    # The closing fence was indented or put on the last line of code, or a string was left open.
    before, last_fence, _ = code.rpartition(fence + "\n")
    if last_fence and (quotes or code.count(fence) % 2):
        return before.rstrip() + "\n", False
    return code, False


def defined(code: str) -> set[str]:
    """The public functions, methods and classes."""
    return set(DEFINITION.findall(code))


def entry_points(code: str) -> set[str]:
    """What `code` defines and does not use, and so must be there for others."""
    counts = words(code)
    return {name for name in defined(code) if counts[name] == 1 or name == "main"}


def words(code: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", code))


def fenced(text: str, label: str = "") -> str:
    """`text` in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + label, text.removesuffix("\n"), fence])


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plain(text: str) -> str:
    """With line feeds, no byte-order mark, and no half of a character, which JSON can carry."""
    return with_line_feeds(text).encode(errors="replace").decode("utf-8-sig")


def has_only_whole_blocks(reply: str) -> bool:
    blocks = read_blocks(with_line_feeds(reply))
    return bool(blocks) and blocks[-1].closed

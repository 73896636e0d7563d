"""A program's file. Models see plain line feeds, and candidates are written as the file was."""

import codecs
import difflib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from treequest.code.replies import with_line_feeds

LARGEST_FILE = 1_000_000
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE_ENDING = re.compile(r"\r\n|\r|\n")
_BYTE_ORDER_MARK = "\ufeff"


def encoding_of(content: bytes) -> str:
    return _MARKS.get(content[:2], "utf-8")


@dataclass(frozen=True)
class SourceFile:
    text: str
    encoding: str
    mark: str
    endings: list[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        if (size := path.stat().st_size) > LARGEST_FILE:
            raise ValueError(f"{path} has {size:,} bytes, and the limit is {LARGEST_FILE:,}")
        content = path.read_bytes()
        encoding = encoding_of(content)
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{path} is not {encoding.upper()}: line {line} has the byte "
                f"0x{content[error.start]:02x}. Save it as UTF-8"
            ) from None
        if "\0" in text:
            raise ValueError(f"{path} has zero bytes in it, so it is not text. Save it as UTF-8")
        mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
        text = text.removeprefix(mark)
        return cls(with_line_feeds(text), encoding, mark, _LINE_ENDING.findall(text))

    def normalize(self, program: str) -> str:
        """`program` with line feeds, and ending as the file does, so that equals compare equal."""
        program = with_line_feeds(program).removeprefix(_BYTE_ORDER_MARK).rstrip("\n")
        return program + (self.text[len(self.text.rstrip("\n")) :] if self.text else "\n")

    def encode(self, program: str) -> bytes:
        """The bytes of `program`, with the file's encoding, byte-order mark and line endings."""
        lines = self.normalize(program).split("\n")
        counts = Counter(self.endings or ["\n"])
        endings = [counts.most_common(1)[0][0]] * (len(lines) - 1)
        if len(counts) > 1:
            # In a file that mixes them, a line that did not change keeps its own.
            matcher = difflib.SequenceMatcher(None, self.text.split("\n")[:-1], lines[:-1])
            for old, new, length in matcher.get_matching_blocks():
                endings[new : new + length] = self.endings[old : old + length]
        text = "".join(line + ending for line, ending in zip(lines, [*endings, ""], strict=True))
        return (self.mark + text).encode(self.encoding, errors="replace")

"""A program's file: where it is, and its text. Candidates are written as the file was."""

import codecs
from pathlib import Path

from treequest import _core
from treequest.code.replies import plain

LARGEST_FILE = 1_000_000
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def encoding_of(content: bytes) -> str:
    return _MARKS.get(content[:2], "utf-8")


def decode(name: object, content: bytes) -> str:
    """With its line endings and byte-order mark. `name` is for the error, if it is not text."""
    if len(content) > LARGEST_FILE:
        raise ValueError(f"{name} has {len(content):,} bytes, and the limit is {LARGEST_FILE:,}")
    encoding = encoding_of(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name} is not {encoding.upper()}: line {line} has the byte "
            f"0x{content[error.start]:02x}. Save it as UTF-8"
        ) from None
    if "\0" in text:
        raise ValueError(f"{name} has zero bytes in it, so it is not text. Save it as UTF-8")
    return text


def encode_like(original: bytes, program: str) -> bytes:
    """`program` with the encoding, byte-order mark and line endings of `original`."""
    encoding = encoding_of(original)
    old = original.decode(encoding)
    text = plain(program).encode(errors="replace").decode()
    if old and text:
        # Blank lines at its end do not make it another program.
        text = text.rstrip("\n") + (plain(old)[len(plain(old).rstrip("\n")) :] or "\n")
    return _core.saved_like(old, text).encode(encoding)


def locate(path: Path, folder: Path) -> Path:
    """Where `path` leads. A link that leads out of `folder` is itself the file."""
    if path.resolve().is_relative_to(folder):
        return path.resolve()
    return path.parent.resolve() / path.name

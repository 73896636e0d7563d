"""Users' states as text, as pages show them and checkpoints store them."""

import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

from treequest._core import LongText

_LONGEST_BYTES = 256
_BYTES_LITERAL = re.compile(rf"""(?<![\w\\])b(['"])(?:(?!\1)[^\\]|\\.){{{_LONGEST_BYTES},}}+\1""")

compact_json = json.JSONEncoder(separators=(",", ":")).encode


def state_text(state: Any) -> str:
    """Text stays as it is, and a record shows one field per line, so that newlines survive."""
    if type(state) in (str, LongText):
        return str(state)
    try:
        fields = _fields(state)
        if not fields:
            return str.__str__(state) if isinstance(state, str) else _repr(state)
        return "\n".join(map(_field_text, fields))
    except Exception as error:
        return f"<{type(state).__name__} whose repr raised {type(error).__name__}>"


def answer_text(result: Any) -> str:
    """The text of an answer, or of the state in a result that may be malformed."""
    is_pair = isinstance(result, Sequence) and not isinstance(result, str | bytes)
    return state_text(result[0] if is_pair and len(result) == 2 else result)


def _repr(value: Any) -> str:
    """Binary data says nothing as text, and takes four times the room."""
    if isinstance(value, bytes | bytearray) and len(value) > _LONGEST_BYTES:
        return f"<{len(value):,} bytes>"
    text = repr(value)
    return _BYTES_LITERAL.sub("<bytes>", text) if "\\x" in text else text


def _fields(state: Any) -> list[tuple[Any, Any]] | None:
    """What the class keeps out of its `repr`, such as a key or a client, is left out here too."""
    if type(state) in (float, int, tuple, list):
        return None
    if isinstance(state, dict):
        return list(state.items())
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        # `dataclass` wraps the repr that it generates. A hand-written one is the author's choice.
        if not hasattr(type(state).__repr__, "__wrapped__"):
            return None
        return [(it.name, getattr(state, it.name)) for it in dataclasses.fields(state) if it.repr]
    if getattr(type(state).__repr__, "__module__", "").startswith("pydantic"):
        return list(state.__repr_args__())
    return None


def _field_text(field: tuple[Any, Any]) -> str:
    name, value = field
    text = value if isinstance(value, str) else _repr(value)
    return f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"

"""The key under which a checkpoint holds a search: a digest of what its task contains."""

import copyreg
import dataclasses
import hashlib
import json
from collections.abc import Mapping, Set
from functools import cached_property
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, Literal, NamedTuple, Self

from treequest.redaction import redact
from treequest.store.database import NO_KEY
from treequest.text import state_text

_LONGEST_TEXT = 10_000
_DEEPEST = 100


class Task(NamedTuple):
    key: str
    text: str | None
    """For people to read."""
    source: Literal["task", "generator", "root_state"]

    @classmethod
    def of(cls, value: Any, source: Literal["task", "generator", "root_state"] = "task") -> Self:
        if value is None:
            return cls(NO_KEY, None, source)
        try:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        except (TypeError, ValueError):
            text = state_text(value)
        return cls(content_key(value), redact(text)[:_LONGEST_TEXT], source)


def content_key(value: Any) -> str:
    """Equal for equal contents, in every process. Stored files depend on it."""
    return _digest(value, {}, 0)


def _digest(value: Any, seen: dict[int, tuple[Any, str]], depth: int) -> str:
    if value is None or isinstance(value, str | int | float):
        return hashlib.sha256(json.dumps(value).encode()).hexdigest()
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(b"bytes" + value).hexdigest()
    if id(value) not in seen and depth < _DEEPEST:
        # Holding the object keeps its id from being reused.
        seen[id(value)] = value, "cycle"
        kind, parts = _parts(value)
        digests = [_digest(part, seen, depth + 1) for part in parts]
        text = " ".join([kind, *(sorted(digests) if kind in ("set", "dict") else digests)])
        seen[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
    return seen.get(id(value), (None, "deep"))[1]


def _parts(value: Any) -> tuple[str, list[Any]]:
    if isinstance(value, list | tuple):
        return "list", list(value)
    if isinstance(value, Mapping):
        return "dict", list(value.items())
    if isinstance(value, Set):
        return "set", list(value)
    if isinstance(value, MethodType):
        return "method", [value.__func__, value.__self__]
    if isinstance(value, FunctionType) and "<" in value.__qualname__:
        # Lambdas and the products of a factory share their name.
        cells = [_cell_contents(cell) for cell in value.__closure__ or ()]
        return "function", [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
    if isinstance(value, CodeType):
        return "code", [value.co_code, value.co_consts, value.co_names]
    if isinstance(name := getattr(value, "__qualname__", None), str):
        return "name", [name]
    if dataclasses.is_dataclass(value):
        fields = [it.name for it in dataclasses.fields(value) if it.compare]
        return "record", [type(value), *(getattr(value, name, None) for name in fields)]
    # Any other object contains what pickle would store of it.
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        return "opaque", [type(value)]
    if isinstance(reduced, str):
        return "name", [reduced]
    arguments, state = (*reduced, None)[1:3]
    if isinstance(state, dict):
        state = {name: it for name, it in state.items() if not _is_cache(type(value), name)} or None
    return "object", [arguments, state, *(list(items or ()) for items in reduced[3:5])]


def _is_cache(kind: type, name: object) -> bool:
    return isinstance(getattr(kind, str(name), None), cached_property)


def _cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None

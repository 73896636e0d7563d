"""Pickles users' objects apart from their tree, which a checkpoint stores as history."""

import copyreg
import io
import opcode
import pickle
import re
import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from treequest._core import LongText, Tree
from treequest.errors import CheckpointError
from treequest.redaction import redact

_PLAIN = (str, bytes, int, float, bool)
_SMALL_BYTES = 4096
_THIS_PYTHON = sys.implementation.cache_tag.encode()
# An instruction, its argument, and the empty words that the interpreter uses as its cache.
_INSTRUCTION = re.compile(rb"([^\0]).((?:\0\0)*)", re.DOTALL)


def own_tree() -> NoReturn:
    """Stands for the checkpoint's tree inside its pickles. Stored files name this function."""
    raise CheckpointError("this pickle is part of a checkpoint; open the checkpoint with tq.load")


def dumps(value: Any, tree: Tree[Any], what: str, node_states: Sequence[Any] = ()) -> bytes:
    """A class that was made at run time, and so has no name to import, is stored by value.

    `node_states` are stored elsewhere, so they are only referred to by their place.
    """
    places = {
        id(state): place
        for place, state in enumerate(node_states)
        if type(state) not in _PLAIN or sys.getsizeof(state) > _SMALL_BYTES
    }
    try:
        return _dump(pickle.Pickler, copyreg.dispatch_table, value, tree, places)
    except Exception:
        import cloudpickle
    try:
        data = _dump(cloudpickle.Pickler, cloudpickle.Pickler.dispatch_table, value, tree, places)
    except Exception as error:
        raise CheckpointError(f"{what} cannot be pickled for the checkpoint: {error}") from error
    # By value, a class takes along the globals that its methods use.
    if redact(text := data.decode("latin-1")) != text:
        raise CheckpointError(f"{what} cannot be stored in the checkpoint: it holds an API key")
    # It takes their bytecode too, which can crash another Python. Pickle reads only up to its ".".
    return data + _THIS_PYTHON


def _dump(
    kind: Any, reducers: Mapping[Any, Any], value: Any, tree: Tree[Any], places: dict[int, int]
) -> bytes:
    buffer = io.BytesIO()
    if places:
        kind = type(kind.__name__, (kind,), {"persistent_id": lambda _, part: places.get(id(part))})
    pickler = kind(buffer, protocol=5)
    # cloudpickle's class attribute hides the slot that the pickler reads.
    vars(pickle.Pickler)["dispatch_table"].__set__(
        pickler,
        {**reducers, Tree: lambda other: (own_tree, ()) if other is tree else other.__reduce__()},
    )
    pickler.dump(value)
    return buffer.getvalue()


class MissingClassError(CheckpointError):
    """A stored object's class is not defined in this program."""


class OtherPythonError(CheckpointError):
    """A stored object holds the bytecode of another version of Python."""


def _stored_by(python: str) -> OtherPythonError:
    return OtherPythonError(
        f"a class made at run time was stored by {python}, and {_THIS_PYTHON.decode()} cannot run "
        "its code; use that Python, or read the stored text with `treequest show`"
    )


def _checked_code(*fields: Any) -> types.CodeType:
    """Version 0.5.0 did not say which Python it ran on, but no two lay out their bytecode alike."""
    cache_sizes = vars(opcode)["_inline_cache_entries"]
    if isinstance(cache_sizes, list):
        cache_sizes = dict(zip(opcode.opname, cache_sizes, strict=False))
    found = {(opcode.opname[op[0]], len(cache)) for op, cache in _INSTRUCTION.findall(fields[6])}
    known = {(name, 2 * cache_sizes.get(name, 0)) for name in opcode.opmap}
    if not found <= known or "RESUME" not in dict(found):
        raise _stored_by("another Python")
    return types.CodeType(*fields)


class Unpickler(pickle.Unpickler):
    """Turns whatever goes wrong into a `CheckpointError`."""

    def __init__(
        self,
        stored: bytes | LongText,
        tree: Tree[Any] | None = None,
        node_states: Sequence[Any] = (),
    ) -> None:
        data = bytes(stored)
        super().__init__(io.BytesIO(data))
        self._tree = tree
        self._node_states = node_states
        python = re.fullmatch(rb"\w+-\d+", data[data.rfind(b".") + 1 :])
        self._python = python and python[0]
        self._python_is_unknown = False

    def persistent_load(self, place: Any) -> Any:
        return self._node_states[place]

    def find_class(self, module: str, name: str) -> Any:
        tree = self._tree
        if tree is not None and (module, name) == (__name__, own_tree.__name__):
            return lambda: tree
        if not self._python and module.startswith("cloudpickle"):
            self._python_is_unknown = True
            if name == "_builtin_type":
                return lambda kind: _checked_code if kind == "CodeType" else getattr(types, kind)
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError) as error:
            raise MissingClassError(
                f"the stored search needs {module}.{name}, which cannot be imported; "
                "define it again, or read the stored text with `treequest show`"
            ) from error

    def load(self) -> Any:
        if self._python and self._python != _THIS_PYTHON:
            raise _stored_by(self._python.decode())
        try:
            return super().load()
        except CheckpointError:
            raise
        except Exception as error:
            if self._python_is_unknown:
                raise _stored_by(f"what seems to be another Python ({error!r})") from error
            raise CheckpointError(f"a stored state cannot be unpickled: {error!r}") from error

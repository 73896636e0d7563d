"""Pickles users' objects apart from their tree, which a checkpoint stores as history."""

import copyreg
import io
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from treequest._core import Tree
from treequest.errors import CheckpointError
from treequest.redaction import redact

_PLAIN = (str, bytes, int, float, bool)


def own_tree() -> NoReturn:
    """Stands for the checkpoint's tree inside its pickles. Stored files name this function."""
    raise CheckpointError("this pickle is part of a checkpoint; open the checkpoint with tq.load")


def dumps(value: Any, tree: Tree[Any], what: str, node_states: Sequence[Any] = ()) -> bytes:
    """A class that was made at run time, and so has no name to import, is stored by value.

    `node_states` are stored elsewhere, so they are only referred to by their place.
    """
    places = {id(it): place for place, it in enumerate(node_states) if type(it) not in _PLAIN}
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
    return data


def _dump(
    kind: Any, reducers: Mapping[Any, Any], value: Any, tree: Tree[Any], places: dict[int, int]
) -> bytes:
    buffer = io.BytesIO()
    if places:
        kind = type(kind.__name__, (kind,), {"persistent_id": lambda _, it: places.get(id(it))})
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


class Unpickler(pickle.Unpickler):
    """Turns whatever goes wrong into a `CheckpointError`."""

    def __init__(
        self, data: bytes, tree: Tree[Any] | None = None, node_states: Sequence[Any] = ()
    ) -> None:
        super().__init__(io.BytesIO(data))
        self._tree, self._node_states = tree, node_states

    def persistent_load(self, place: Any) -> Any:
        return self._node_states[place]

    def find_class(self, module: str, name: str) -> Any:
        tree = self._tree
        if tree is not None and (module, name) == (__name__, own_tree.__name__):
            return lambda: tree
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError) as error:
            raise MissingClassError(
                f"the stored search needs {module}.{name}, which cannot be imported; "
                "define it again, or read the stored text with `treequest show`"
            ) from error

    def load(self) -> Any:
        try:
            return super().load()
        except CheckpointError:
            raise
        except Exception as error:
            raise CheckpointError(f"a stored state cannot be unpickled: {error!r}") from error

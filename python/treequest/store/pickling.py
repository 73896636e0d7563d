"""Pickles users' objects apart from their tree, which a checkpoint stores as history."""

import copyreg
import io
import pickle
from typing import Any, NoReturn

from treequest._core import Tree
from treequest.errors import CheckpointError


def own_tree() -> NoReturn:
    """Stands for the checkpoint's tree inside its pickles. Stored files name this function."""
    raise CheckpointError("this pickle is part of a checkpoint; open the checkpoint with tq.load")


def dumps(value: Any, tree: Tree[Any], what: str) -> bytes:
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, protocol=5)
    pickler.dispatch_table = {
        **copyreg.dispatch_table,
        Tree: lambda other: (own_tree, ()) if other is tree else other.__reduce__(),
    }
    try:
        pickler.dump(value)
    except Exception as error:
        raise CheckpointError(f"{what} cannot be pickled for the checkpoint: {error}") from error
    return buffer.getvalue()


class Unpickler(pickle.Unpickler):
    """Turns whatever goes wrong into a `CheckpointError`."""

    def __init__(self, data: bytes, tree: Tree[Any] | None = None) -> None:
        super().__init__(io.BytesIO(data))
        self._tree = tree

    def find_class(self, module: str, name: str) -> Any:
        tree = self._tree
        if tree is not None and (module, name) == (__name__, own_tree.__name__):
            return lambda: tree
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError) as error:
            raise CheckpointError(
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

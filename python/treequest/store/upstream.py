"""Opens a plain pickle of a search, such as one written by treequest 0.2 or 0.3."""

from pathlib import Path
from typing import Any

from treequest._core import Tree
from treequest.errors import CheckpointError
from treequest.store.pickling import Unpickler

_PICKLE_MAGIC = b"\x80"


def load_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        if file.peek(1)[:1] != _PICKLE_MAGIC:
            raise CheckpointError(f"{path} is neither a treequest checkpoint nor a pickle")
        loaded = Unpickler(file.read()).load()
    if not isinstance(getattr(loaded, "tree", None), Tree):
        raise CheckpointError(f"{path} holds a {type(loaded).__name__}, not the state of a search")
    return loaded

"""What a search over thoughts gives back."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.calls.records import Records
from treequest.calls.usage import Usage
from treequest.thoughts.workflow import Ending

StateT = TypeVar("StateT")


@dataclass(eq=False, repr=False, kw_only=True)
class ThoughtResult(Generic[StateT]):
    """What `depth_first` found. `top_k`, `render` and `save` accept it.

    >>> from treequest import thoughts
    >>> found = thoughts.depth_first("", lambda s: [s + "a"], lambda level: [1], steps=3, budget=4)
    >>> found.best_state, found.solved, found.stop_reason, len(found.records)
    ('aa', False, 'budget', 4)
    """

    search_tree: SearchState[StateT]
    """Every candidate that was evaluated, under its parent."""
    stop_reason: Ending
    """"finished", "exhausted" if it found no finished state, or else what ended it early."""
    solved: bool
    """Whether the best state is a finished one."""
    depth: int
    """The deepest level that it reached."""
    usage: Usage
    """What the model calls of `propose` and `evaluate` spent."""
    task: Any
    """What names it in its checkpoint, if it has one."""
    pending: list[StateT]
    """After an early end: the candidates that have no value yet."""
    pending_values: Any
    """After an error: what `evaluate` returned for `pending`, if it returned."""
    _replies: dict[Hashable, Any]

    @property
    def tree(self) -> Tree[StateT]:
        return self.search_tree.tree

    @property
    def records(self) -> Records:
        """A `CallRecord` for every call that was made."""
        return Records(self.tree)

    @property
    def best_state(self) -> StateT | None:
        """The best finished state, or else the most advanced. `None` if nothing was evaluated."""
        best = self.tree.best()
        return None if best is None else best.state

    @property
    def best_score(self) -> float | None:
        best = self.tree.best()
        return None if best is None else best.score

    @property
    def best_path(self) -> list[StateT]:
        """The states from the first step down to the best one."""
        best = self.tree.best()
        steps = [] if best is None else best.path()[1:]
        return [node.state for node in steps if node.state is not None]

    def __repr__(self) -> str:
        best = self.tree.best()
        ending = "" if self.stop_reason == "finished" else f", stop_reason={self.stop_reason!r}"
        return (
            f"{type(self).__name__}(depth={self.depth}, candidates={len(self.tree) - 1}, "
            f"best={best and (best.state, best.score)!r}{ending})"
        )

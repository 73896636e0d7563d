"""A generator's result together with what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

from treequest.types import NodeStateT


@dataclass(frozen=True)
class Outcome(Sequence[Any], Generic[NodeStateT]):
    """Return this in place of `(state, score)` to report a cost, in any unit that you like.

    It unpacks as `(state, score)`, so `step` and `tell` accept it too.
    """

    state: NodeStateT
    score: float
    cost: float = 0.0

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: Any) -> Any:
        return (self.state, self.score)[index]

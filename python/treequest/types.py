"""Type aliases for annotating generators and rankers."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

NodeStateT = TypeVar("NodeStateT")

NodeId: TypeAlias = int
TrialId: TypeAlias = str
StateScoreType: TypeAlias = tuple[NodeStateT, float]
GenerateFnType: TypeAlias = Callable[[NodeStateT | None], tuple[NodeStateT, float]]
RankingFnType: TypeAlias = Callable[
    [list[tuple[NodeStateT, float]]], list[tuple[NodeStateT, float]]
]

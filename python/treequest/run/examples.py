"""Searches that score each answer on examples: their options, and what they report."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from treequest import _core
from treequest._core import Tree
from treequest.calls.call import is_async
from treequest.store.tasks import content_key


@dataclass(frozen=True)
class Holdout:
    """The scores on the examples that the search never saw."""

    examples: int
    """How many were scored, which is all of them unless a limit cut that short."""
    score: float
    """The winner's mean."""
    error: float | None
    """Its standard error, as an estimate for other such examples."""
    start_score: float | None
    """The mean of the first of `start`."""
    change_error: float | None
    """The standard error of `score - start_score`."""

    @classmethod
    def of(cls, tree: Tree[Any]) -> Self | None:
        figures = _core.holdout(tree)
        return cls(*figures) if figures else None

    def __str__(self) -> str:
        text = f"{self.score:.4g} on {self.examples} held-out examples"
        if self.start_score is not None:
            text += f", against {self.start_score:.4g} for the start"
        return text


class Examples:
    """The core knows an example by its place in one of these lists."""

    def __init__(self, training: Any, holdout: Any) -> None:
        if training is None:
            raise TypeError("holdout= needs examples=, on which the search is scored")
        self.training = _listed("examples", training)
        self.holdout = [] if holdout is None else _listed("holdout", holdout)

    def declared(self) -> list[tuple[int, int]]:
        """The size and a digest of each list."""
        return [(len(one), int(content_key(one)[:16], 16)) for one in (self.training, self.holdout)]

    def scorer(self, score: Callable[..., Any], role: str, place: int) -> Callable[[Any], Any]:
        """A function of the answer alone."""
        example = self.holdout[place] if role == "holdout" else self.training[place]
        return partial(_ascore if is_async(score) else _score, score, example)


def _listed(name: str, examples: Any) -> list[Any]:
    # Iterating over these gives letters, keys, column names or no fixed order.
    is_misleading = isinstance(examples, str | bytes | Mapping | Set) or hasattr(
        examples, "columns"
    )
    if is_misleading or not (isinstance(examples, Iterable) or hasattr(examples, "__getitem__")):
        raise TypeError(
            f"{name} must be a sequence, such as a list of rows, not a {type(examples).__name__}"
        )
    if not (listed := list(examples)):
        raise ValueError(f"{name} is empty; give at least one example, or leave it out")
    return listed


def _score(score: Callable[..., Any], example: Any, answer: Any) -> Any:
    return score(answer, example)


async def _ascore(score: Callable[..., Any], example: Any, answer: Any) -> Any:
    return await score(answer, example)

"""What a generator can know of the search, if it declares a `context` parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from treequest import _core
from treequest._core import Tree


@dataclass(frozen=True)
class Attempt:
    """An answer of the search, and how it did."""

    node: int
    state: Any
    score: float | None
    """With `rescore` or `examples`, its estimate."""
    feedback: str
    action: str | None


@dataclass(frozen=True)
class ScoredExample:
    example: Any
    score: float | None
    feedback: str
    """What the scorer said, or the error that it raised."""


@dataclass(frozen=True)
class Context:
    """A copy of a small part of the search, so it travels to any executor.

    >>> import treequest as tq
    >>> def propose(parent, context):
    ...     return f"try {context.call}, after {context.feedback!r}"
    >>> start = [("a draft", None)]
    >>> tq.search(propose, score=lambda text: (len(text), "more"), start=start, budget=1).calls
    1
    """

    lineage: tuple[Attempt, ...]
    """The parent's nearest ancestors, and last the parent. It is empty for a draft."""
    attempts: tuple[Attempt, ...]
    """The parent's latest children, oldest first."""
    leaders: tuple[Attempt, ...]
    """Best first."""
    start: Attempt | None
    """The first of the search's `start`."""
    call: int
    """The number of this call's record."""
    tries: int
    """How many calls were started on this parent before, the running ones included."""
    direction: str
    examples: tuple[ScoredExample, ...] = ()
    """With `examples=`, up to five on which the parent did worst, and other ones each time."""

    @property
    def parent(self) -> Attempt | None:
        return self.lineage[-1] if self.lineage else None

    @property
    def score(self) -> float | None:
        """The parent's."""
        return self.lineage[-1].score if self.lineage else None

    @property
    def feedback(self) -> str:
        """On the parent."""
        return self.lineage[-1].feedback if self.lineage else ""


def declares_context(generator: Callable[..., Any]) -> bool:
    """A `context` that is the first parameter, or has a value of its own, is not ours."""
    # Reading a signature is slow, and a dataset has thousands of generators.
    is_bare = type(generator) is FunctionType and not vars(generator)
    if is_bare and "context" not in generator.__code__.co_varnames:
        return False
    try:
        parameters = inspect.signature(generator).parameters
    except (TypeError, ValueError):
        return False
    declared = parameters.get("context")
    if declared is None or next(iter(parameters)) == "context":
        return False
    is_named = declared.kind in (declared.POSITIONAL_OR_KEYWORD, declared.KEYWORD_ONLY)
    return is_named and (declared.default is None or declared.default is declared.empty)


def context_of(tree: Tree[Any], call: int, examples: tuple[ScoredExample, ...]) -> Context:
    groups, number, tries = _core.context(tree, call)
    lineage, attempts, leaders, starts = (tuple(Attempt(*row) for row in rows) for rows in groups)
    start = starts[0] if starts else None
    return Context(lineage, attempts, leaders, start, number, tries, tree.direction, examples)

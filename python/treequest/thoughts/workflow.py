"""What a workflow is: a generator that yields batches of keyed calls, and reads their values.

A workflow never waits, retries or stores. To resume it, the driver runs it again from its start,
and answers each key that it knows from `replies`.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Generator, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

from treequest import _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.calls.usage import NO_USAGE

ResultT = TypeVar("ResultT")

BARE_TREE = _core.Options('"Tree"')

Ending: TypeAlias = Literal[
    "finished", "exhausted", "budget", "max_cost", "time_limit", "interrupted", "error", "running"
]
_EARLY_ENDS = {
    "running": "It has not reached its end.",
    "interrupted": "It was stopped before its end.",
    "error": "An error stopped it.",
}


def describe_early_end(ending: Ending) -> str:
    return _EARLY_ENDS.get(ending, f"It reached its {ending} before its end.")


class WorkflowError(RuntimeError):
    """A workflow failed. `result` holds its work so far; pass that as `resume=`.

    >>> from treequest import thoughts
    >>> try:
    ...     thoughts.beam_search(1, lambda n: [n + 1], lambda level: 1 / 0, steps=2, breadth=1)
    ... except thoughts.WorkflowError as error:
    ...     error.result.pending
    [2]
    """

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


@dataclass(frozen=True)
class Failure:
    """In `replies`, a call that failed, and that later calls have done without."""

    reason: str


@dataclass(slots=True)
class Batch:
    """Calls of one function that may run together. The driver fills in the last three fields."""

    action: str
    function: Callable[[Any], Any]
    keys: Sequence[Hashable]
    """Calls with equal keys share one reply."""
    arguments: Sequence[Any]
    parents: Sequence[int] | None = None
    """The node that each call is about. By default, the root."""
    concurrency: int = 1
    read: Callable[[Any, int], Any] | None = None
    """Turns what a call returned, given with its index, into its value. It raises to refuse it."""
    tolerated: tuple[type[Exception], ...] = ()
    """Any other error stops the workflow."""
    values: dict[int, Any] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    errors: dict[int, BaseException] = field(default_factory=dict)
    """Those that were raised in this run."""

    def first_error(self) -> BaseException:
        index = min(self.errors or self.failures)
        return self.errors.get(index) or RuntimeError(self.failures[index])


Steps: TypeAlias = Generator[Batch, None, ResultT]


class Workflow(ABC, Generic[ResultT]):
    actions: ClassVar[tuple[str, ...]]
    activity: str
    """What it is doing, for an error's message."""
    concurrency = 1
    """That of its widest batch."""
    most_calls = float("inf")

    def __init__(self, tree: Tree[Any]) -> None:
        self.tree = tree
        """It holds the records of the calls."""
        self.replies: dict[Hashable, Any] = {}
        self.usage = NO_USAGE

    @abstractmethod
    def run(self) -> Steps[None]: ...

    @abstractmethod
    def result(self, ending: Ending) -> ResultT:
        """The work so far, even in the middle of a batch."""

    def describe_progress(self) -> str:
        return self.activity


class StorableWorkflow(Workflow[ResultT]):
    """One that a checkpoint can hold."""

    task: Any = None
    """What names it in its checkpoint."""
    retries_failures = False
    """Whether it asks again for what a stored run did without."""

    @abstractmethod
    def default_task(self) -> str | None:
        """A name that no other question has, or `None` if only the user can give one."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What a resume cannot change, whatever the task is called."""

    def all_replies(self) -> dict[Hashable, Any]:
        """With those that `resume=` brought along."""
        return self.replies

    @abstractmethod
    def blank_state(self) -> SearchState[Any]:
        """What a stored search must match: its class, and its root unless that is `None`."""

    @abstractmethod
    def adopt(self, stored: Tree[Any]) -> None:
        """Goes on from the tree that a checkpoint holds."""

    @abstractmethod
    def state_to_store(self, ending: Ending) -> SearchState[Any]:
        """One whose tree is not `tree` is written whole, in the place of the last."""


def then(result: Any, finish: Callable[[Any], Any]) -> Any:
    """`finish(result)`, or if a user's function was async, something to await that gives it."""
    if not inspect.isawaitable(result):
        return finish(result)

    async def finished(awaitable: Awaitable[Any]) -> Any:
        return finish(await awaitable)

    return finished(result)

"""`propose` and `evaluate`: how they are called, and what they must return."""

import math
from array import array
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from typing import Any, TypeAlias, TypeVar

from treequest.thoughts.workflow import Steps, then

StateT = TypeVar("StateT")

Propose: TypeAlias = Callable[[StateT], Iterable[StateT] | Awaitable[Iterable[StateT]]]
Evaluate: TypeAlias = Callable[[list[StateT]], Iterable[float] | Awaitable[Iterable[float]]]


class ModelFunction:
    """A `propose` or `evaluate` that asks a model. A search makes and stores each request."""

    task: str
    question: list[Any]
    """All that decides what is asked."""
    model: list[str | None]
    concurrency = 1
    compares_states = False
    """Whether its values mean nothing outside their level."""

    def call(self, state: Any) -> Any:
        """A proposer's one request."""
        raise TypeError("a valuer or a voter is an evaluate, and cannot be the propose")

    def steps(self, states: list[Any], level: Hashable, parent: int) -> Steps[list[float]]:
        """An evaluator's requests. `level` tells these states from equal ones at another time."""
        raise TypeError("a proposer is a propose, and cannot be the evaluate")


def as_list(function: Callable[[Any], Any], argument: Any) -> Any:
    """A generator does its work when it is read, which must happen inside the call."""
    result = function(argument)
    return result if type(result) is list else then(result, _read_if_lazy)


def call_on_copy(propose: Callable[[Any], Any], state: Any) -> Any:
    """So that `state.append(step)` cannot change the tree. A deep copy would break states that are
    known by their identity, and take quadratic time on those that refer to their parents."""
    return as_list(propose, state.copy() if type(state) in (list, dict, set) else state)


def _read_if_lazy(result: Any) -> Any:
    if not isinstance(result, Iterator):
        return result
    items: list[Any] = []
    try:
        items.extend(result)
    except Exception as error:
        if items:
            vars(error)["answer"] = items
        raise
    return items


def check_states(proposed: Any, _index: int) -> list[Any]:
    if type(proposed) is not list and not _lists_items(proposed):
        raise TypeError(f"propose must return a list of states, not {proposed!r:.200}")
    states = list(proposed)
    for state in states:
        if state is None:
            raise TypeError("propose returned None among its states; None stands for the root")
    return states


def check_values(count: int, values: Any, _index: int) -> list[float]:
    if type(values) is not list and (not _lists_items(values) or isinstance(values, AbstractSet)):
        raise TypeError(f"{_expected(count)}, not {values!r:.200}")
    listed = values if type(values) is list else list(values)
    if len(listed) != count:
        raise ValueError(f"{_expected(count)}, but returned {len(listed)}")
    try:
        checked = array("d", listed).tolist()
    except TypeError as error:
        raise TypeError(f"{_expected(count)}: {error}") from None
    if not all(map(math.isfinite, checked)):
        index = list(map(math.isfinite, checked)).index(False)
        raise ValueError(f"{_expected(count)}, but returned {checked[index]} at index {index}")
    return checked


def _expected(count: int) -> str:
    return f"evaluate must return one finite number for each of the level's {count} states"


def _lists_items(value: Any) -> bool:
    """Text and mappings iterate too, but over what nobody meant."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)

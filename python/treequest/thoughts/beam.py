"""The breadth-first search of "Tree of Thoughts" (Yao et al., 2023, algorithm 1)."""

import math
from array import array
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from typing import Any, Generic, TypeVar

from treequest import _checks, _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.calls.usage import Usage, metered
from treequest.thoughts.concurrency import for_each, settle
from treequest.thoughts.paid_work import keeping

StateT = TypeVar("StateT")

BARE_TREE = _core.Options('"Tree"')


@dataclass(frozen=True)
class _Level:
    """How far a search is. It is replaced in one step, so that Ctrl-C never finds it half done."""

    depth: int = 0
    # The numbers of the nodes in the beam, and of the next level's first node.
    survivors: tuple[int, ...] = (-1,)
    first: int = 0
    proposals: dict[int, list[Any]] = field(default_factory=dict)
    values: Any = None


class BeamResult(Generic[StateT]):
    """What `beam_search` found. `top_k`, `render` and `save` accept it.

    Attributes:
        search_tree: Every candidate that was evaluated, under its parent.
        usage: What the model calls of `propose` and `evaluate` spent.
    """

    def __init__(self, tree: Tree[StateT], level: _Level, usage: Usage) -> None:
        self.search_tree = SearchState(tree)
        self.usage = usage
        self._level = level

    @property
    def tree(self) -> Tree[StateT]:
        return self.search_tree.tree

    @property
    def depth(self) -> int:
        """The number of finished levels. It is less than `steps` if nothing more was proposed."""
        return self._level.depth

    @property
    def beam(self) -> list[tuple[StateT, float]]:
        """The `(state, value)` pairs that survived the last finished level, best first."""
        nodes = map(self.tree.get_node, self._level.survivors if self.depth else ())
        return [(node.state, node.score) for node in nodes]  # type: ignore[misc]

    @property
    def pending(self) -> list[StateT]:
        """After an error or Ctrl-C: the candidates of the unfinished level."""
        groups = map(self._level.proposals.get, self._level.survivors)
        return list(chain.from_iterable(filter(None, groups)))

    @property
    def pending_values(self) -> Any:
        """After an error or Ctrl-C: what `evaluate` returned for `pending`, if it returned."""
        return self._level.values

    def __repr__(self) -> str:
        counts = f"depth={self.depth}, candidates={len(self.tree) - 1}"
        return f"BeamResult({counts}, best={self.beam[0] if self.depth else None!r})"


def beam_search(
    root: StateT,
    propose: Callable[[StateT], Iterable[StateT] | Awaitable[Iterable[StateT]]],
    evaluate: Callable[[list[StateT]], Iterable[float] | Awaitable[Iterable[float]]],
    *,
    steps: int,
    breadth: int,
    concurrency: int = 1,
    resume: BeamResult[StateT] | None = None,
) -> BeamResult[StateT]:
    """Grows `steps` levels from `root`. The best `breadth` of each go on, the earlier of equals.

    Args:
        propose: Gives the states that follow one state. `concurrency` of these run at once.
        evaluate: Gives a finite number, on any scale, for each state of a level.
        resume: An earlier result to carry on from, in place of `root`, to `steps` levels in all.

    Either function may be async. An error raises `WorkflowError`. That and `KeyboardInterrupt`
    have the work so far in `result`.
    """
    for name, function in (("propose", propose), ("evaluate", evaluate)):
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r}")
    steps = _checks.integer("steps", steps, minimum=1)
    breadth = min(_checks.integer("breadth", breadth, minimum=1), _core.MAX_COUNT)
    concurrency = _checks.integer("concurrency", concurrency, minimum=1)
    result = _start(root, resume)

    def expand(parent: int) -> None:
        proposed = settle(propose(result.tree.get_node(parent).state))  # type: ignore[arg-type]
        result._level.proposals[parent] = _check_states(proposed)

    with keeping("the beam search", lambda: result), metered() as meter:
        try:
            while (level := result._level).depth < steps:
                unexpanded = [node for node in level.survivors if node not in level.proposals]
                for_each(expand, unexpanded, concurrency)
                if not any(level.proposals.values()):
                    break
                if level.values is None:
                    _keep_values(result, settle(evaluate(result.pending)))
                _finish_level(result, breadth)
        finally:
            result.usage += meter.usage
    return result


def _start(root: Any, earlier: BeamResult[Any] | None) -> BeamResult[Any]:
    if earlier is None:
        return BeamResult(_core.new_tree(BARE_TREE, root), _Level(), Usage())
    if not isinstance(earlier, BeamResult):
        raise TypeError(f"resume must be a BeamResult, not {type(earlier).__name__}")
    level = earlier._level
    # Values that were refused are asked for again.
    values = level.values if isinstance(level.values, _CheckedValues) else None
    level = replace(level, proposals=dict(level.proposals), values=values)
    return BeamResult(_core.fork(earlier.search_tree), level, earlier.usage)


def _keep_values(result: BeamResult[Any], values: Any) -> None:
    is_lazy = isinstance(values, Iterator)
    result._level = replace(result._level, values=[] if is_lazy else values)
    if is_lazy:
        # If it raises on the way, the list keeps what came before.
        result._level.values.extend(values)


def _finish_level(result: BeamResult[Any], breadth: int) -> None:
    level, states, search_tree = result._level, result.pending, result.search_tree
    values = _check_values(level.values, len(states))
    result._level = replace(level, values=values)
    parents = chain.from_iterable(
        repeat(parent, len(level.proposals[parent])) for parent in level.survivors
    )
    # Ctrl-C can stop this loop, and then a resumed search finds some of the level in the tree.
    added = len(result.tree) - 1 - level.first
    add_result = _core.add_result
    for state, value, parent in islice(zip(states, values, parents, strict=True), added, None):
        add_result(search_tree, BARE_TREE, (state, value), parent, None)
    survivors = tuple(_core.best_since(result.tree, level.first, breadth))
    result._level = _Level(level.depth + 1, survivors, level.first + len(states))


class _CheckedValues(array):  # type: ignore[type-arg]
    """One finite number for each candidate."""


def _check_states(proposed: Any) -> list[Any]:
    if type(proposed) is not list and not _lists_items(proposed):
        raise TypeError(f"propose must return a list of states, not {proposed!r:.200}")
    states = list(proposed)
    for state in states:
        if state is None:
            raise TypeError("propose returned None among its states; None stands for the root")
    return states


def _check_values(values: Any, count: int) -> _CheckedValues:
    expected = f"evaluate must return one finite number for each of the level's {count} states"
    if not _lists_items(values) or isinstance(values, AbstractSet):
        raise TypeError(f"{expected}, not {values!r:.200}")
    listed = list(values)
    if len(listed) != count:
        raise ValueError(f"{expected}, but returned {len(listed)}")
    try:
        checked = _CheckedValues("d", listed)
    except TypeError as error:
        raise TypeError(f"{expected}: {error}") from None
    if not all(map(math.isfinite, checked)):
        index = list(map(math.isfinite, checked)).index(False)
        raise ValueError(f"{expected}, but returned {checked[index]} at index {index}")
    return checked


def _lists_items(value: Any) -> bool:
    """Text and mappings iterate too, but over what nobody meant."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)

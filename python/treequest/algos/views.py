"""Live, read-only views of what the core knows about a search."""

from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from functools import partial
from operator import attrgetter
from typing import Any, Generic, TypeVar

from treequest import _core
from treequest._core import Node, Tree
from treequest.algos.lazy_lists import SlicedList
from treequest.trial import Trial
from treequest.types import NodeId, NodeStateT, TrialId

ValueT = TypeVar("ValueT")

_id_of = attrgetter("trial_id")


class _Keys(KeysView[TrialId]):
    _mapping: "TrialMapping[Any]"

    def __iter__(self) -> Iterator[TrialId]:
        return iter(self._mapping)

    def __reversed__(self) -> Iterator[TrialId]:
        return reversed(self._mapping)


class _Values(ValuesView[Trial[NodeStateT]]):
    _mapping: "TrialMapping[NodeStateT]"

    def __iter__(self) -> Iterator[Trial[NodeStateT]]:
        return iter(self._mapping._trials())

    def __reversed__(self) -> Iterator[Trial[NodeStateT]]:
        return reversed(self._mapping._trials())


class _Items(ItemsView[TrialId, Trial[NodeStateT]]):
    _mapping: "TrialMapping[NodeStateT]"

    def __iter__(self) -> Iterator[tuple[TrialId, Trial[NodeStateT]]]:
        return ((trial.trial_id, trial) for trial in self._mapping._trials())

    def __reversed__(self) -> Iterator[tuple[TrialId, Trial[NodeStateT]]]:
        return ((trial.trial_id, trial) for trial in reversed(self._mapping._trials()))


class TrialMapping(Mapping[TrialId, Trial[NodeStateT]]):
    """Either the running or the finished trials, by id. A loop sees those there when it began."""

    def __init__(self, tree: Tree[NodeStateT], running: bool) -> None:
        self._tree = tree
        self._running = running

    def __getitem__(self, trial_id: TrialId) -> Trial[NodeStateT]:
        if isinstance(trial_id, str) and (
            trial := _core.find_trial(self._tree, trial_id, self._running)
        ):
            return trial
        raise KeyError(trial_id)

    def __len__(self) -> int:
        return _core.count_trials(self._tree, self._running)

    def _trials(self) -> list[Trial[NodeStateT]] | SlicedList[Trial[NodeStateT]]:
        if self._running:
            return _core.running_trials(self._tree)
        return SlicedList(len(self), partial(_core.finished_trials, self._tree))

    def __iter__(self) -> Iterator[TrialId]:
        return map(_id_of, self._trials())

    def __reversed__(self) -> Iterator[TrialId]:
        return map(_id_of, reversed(self._trials()))

    def keys(self) -> KeysView[TrialId]:
        return _Keys(self)

    def values(self) -> ValuesView[Trial[NodeStateT]]:
        return _Values(self)

    def items(self) -> ItemsView[TrialId, Trial[NodeStateT]]:
        return _Items(self)

    def copy(self) -> dict[TrialId, Trial[NodeStateT]]:
        """A plain dict of the current contents."""
        return dict(self.items())

    def __repr__(self) -> str:
        return repr(self.copy())


class MetricMapping(Mapping[NodeId, ValueT]):
    """One of a policy's figures, by node."""

    def __init__(self, tree: Tree[Any], key: str, kind: Callable[[float], ValueT]) -> None:
        self._tree = tree
        self._key = key
        self._kind = kind

    def __getitem__(self, node: NodeId) -> ValueT:
        if hasattr(node, "__index__"):
            value = _core.metric(self._tree, self._key, node)
            if value is not None:
                return self._kind(value)
        raise KeyError(node)

    def copy(self) -> dict[NodeId, ValueT]:
        """A plain dict of the current contents."""
        values = _core.metric_by_node(self._tree, self._key)
        return dict(zip(values, map(self._kind, values.values()), strict=True))

    def __iter__(self) -> Iterator[NodeId]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def values(self) -> ValuesView[ValueT]:
        return self.copy().values()

    def items(self) -> ItemsView[NodeId, ValueT]:
        return self.copy().items()

    def __repr__(self) -> str:
        return repr(self.copy())


class TrialStoreView(Generic[NodeStateT]):
    """The `trial_store` of a built-in algorithm's state."""

    def __init__(self, tree: Tree[NodeStateT]) -> None:
        self._tree = tree
        self.running_trials = TrialMapping(tree, running=True)
        self.finished_trials = TrialMapping(tree, running=False)
        """The `COMPLETE` and `INVALID` trials, in the order that they ended."""

    @property
    def discarded_results(self) -> dict[TrialId, tuple[NodeStateT, float]]:
        """The results that were told for `INVALID` trials."""
        return _core.discarded_results(self._tree)

    @property
    def next_nodes(self) -> dict[str, list[Node[NodeStateT]]]:
        """For each planned action, one node for each slot that no result has filled."""
        return _core.queued_nodes(self._tree)

    def is_queue_empty(self) -> bool:
        return _core.queue_is_filled(self._tree)

    def __repr__(self) -> str:
        running = len(self.running_trials)
        finished = len(self.finished_trials)
        return f"TrialStoreView(running={running}, finished={finished})"

"""Live, read-only views of what the core knows about a search."""

from abc import abstractmethod
from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from typing import Any, Generic, TypeVar

from treequest import _core
from treequest._core import Node, Tree
from treequest.trial import Trial
from treequest.types import NodeId, NodeStateT, TrialId

KeyT = TypeVar("KeyT")
ValueT = TypeVar("ValueT")


class _CoreMapping(Mapping[KeyT, ValueT]):
    """Looks up one key in constant time, and iterates over contents fetched in one call."""

    @abstractmethod
    def _contents(self) -> dict[KeyT, ValueT]:
        """The current contents, in a dict that nobody changes."""

    def copy(self) -> dict[KeyT, ValueT]:
        """A plain dict of the current contents."""
        return self._contents().copy()

    def __iter__(self) -> Iterator[KeyT]:
        return iter(self._contents())

    def __len__(self) -> int:
        return len(self._contents())

    def values(self) -> ValuesView[ValueT]:
        return self._contents().values()

    def items(self) -> ItemsView[KeyT, ValueT]:
        return self._contents().items()

    def __repr__(self) -> str:
        return repr(self._contents())


class TrialMapping(_CoreMapping[TrialId, Trial[NodeStateT]]):
    """Either the running or the finished trials, by id."""

    def __init__(self, tree: Tree[NodeStateT], running: bool) -> None:
        self._tree, self._running = tree, running

    def __getitem__(self, trial_id: TrialId) -> Trial[NodeStateT]:
        if isinstance(trial_id, str) and (
            trial := _core.find_trial(self._tree, trial_id, self._running)
        ):
            return trial
        raise KeyError(trial_id)

    def __len__(self) -> int:
        return _core.count_trials(self._tree, self._running)

    def _contents(self) -> dict[TrialId, Trial[NodeStateT]]:
        return _core.list_trials(self._tree, self._running)


class MetricMapping(_CoreMapping[NodeId, ValueT]):
    """One of a policy's figures, by node."""

    def __init__(self, tree: Tree[Any], key: str, kind: Callable[[float], ValueT]) -> None:
        self._tree, self._key, self._kind = tree, key, kind

    def __getitem__(self, node: NodeId) -> ValueT:
        value = _core.metric(self._tree, self._key, node) if hasattr(node, "__index__") else None
        if value is None:
            raise KeyError(node)
        return self._kind(value)

    def _contents(self) -> dict[NodeId, ValueT]:
        values = _core.metric_by_node(self._tree, self._key)
        return dict(zip(values, map(self._kind, values.values()), strict=True))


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
        running, finished = len(self.running_trials), len(self.finished_trials)
        return f"TrialStoreView(running={running}, finished={finished})"

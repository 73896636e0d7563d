"""The state of a search that runs in the core."""

from typing import Any, Generic

from treequest._core import Tree
from treequest.algos.views import TrialStoreView
from treequest.types import NodeStateT


class SearchState(Generic[NodeStateT]):
    """Get one from an algorithm's `init_tree`. It pickles, deep-copies and is safe to share."""

    # A slot keeps the view out of `vars`, which holds what a copy must carry.
    __slots__ = ("__dict__", "__weakref__", "_store_view")
    _store_view: TrialStoreView[NodeStateT]

    def __init__(self, tree: Tree[NodeStateT]) -> None:
        self.tree = tree

    @property
    def trial_store(self) -> TrialStoreView[NodeStateT]:
        view = getattr(self, "_store_view", None)
        if view is None or view._tree is not self.tree:
            view = TrialStoreView(self.tree)
            self._store_view = view
        return view

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __repr__(self) -> str:
        best = self.tree.best()
        return f"{type(self).__name__}(nodes={len(self.tree) - 1}, best={best and best.estimate})"

    def _repr_html_(self) -> str:
        from treequest.vis.summary import summary_html

        return summary_html(self.tree)

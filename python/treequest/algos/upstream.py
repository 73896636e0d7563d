"""Lets `pickle` load a state of treequest 0.2 or 0.3, by turning its tree and trials into history.

Such a pickle makes a `Tree`, then an empty `Node`, and only later names the private classes of its
algorithm. Making that node imports this module, which supplies stand-ins for them, and teaches
`SearchState` the old fields.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.algos.ab_mcts_a.algo import ABMCTSA
from treequest.algos.ab_mcts_m.algo import ABMCTSM, ABMCTSMAdvancedConfig
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo
from treequest.algos.native import NativeAlgorithm
from treequest.algos.standard_mcts import StandardMCTS
from treequest.algos.state import SearchState
from treequest.algos.tree_of_thought_bfs import TreeOfThoughtsBFSAlgo
from treequest.errors import CheckpointError

_ALGORITHMS: list[type[NativeAlgorithm[Any, Any]]] = [
    ABMCTSA,
    ABMCTSM,
    StandardMCTS,
    TreeOfThoughtsBFSAlgo,
    BestFirstSearchAlgo,
    MultiArmedBanditUCBAlgo,
]
# What old pickles name and this package lacks. Every one of these modules also had a `StateT`.
_DROPPED_NAMES = {
    "algos.ab_mcts_a.algo": ["ABMCTSAStateManager"],
    "algos.ab_mcts_a.prob_state": ["NodeProbState", "ProbabilisticDist", "build_default_prob_dist"],
    "algos.ab_mcts_m.algo": [],
    "algos.ab_mcts_m.pymc_interface": ["Observation"],
    "algos.best_first_search": ["BFSHeapItem"],
    "algos.multi_armed_bandit_ucb": [],
    "algos.standard_mcts": [],
    "algos.tree": [],
    "algos.tree_of_thought_bfs": ["TreeOfThoughtsBFSHeapItem"],
    "trial": ["TrialStoreWithNodeQueue"],
}
_UPSTREAM_FIELDS = {
    *("tree", "trial_store", "__orig_class__", "thompson_states", "all_rewards_store"),
    *("all_observations", "visit_counts", "value_sums", "priors", "leaves", "current_depth"),
    "scores_by_action",
}


class _StandIn:
    def __class_getitem__(cls, item: object) -> type:
        return cls


class PickledNode:
    """Takes a node's fields. Once its tree is whole, it leads to the real node."""

    node: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.node, name)

    def __index__(self) -> int:
        return int(self.expand_idx)

    def __reduce__(self) -> Any:
        return self.node.__reduce__()


def fill_tree(tree: Tree[Any], fields: dict[str, Any]) -> None:
    """`Tree.__setstate__`, for the fields of an old tree."""
    nodes = [fields["root"]]
    for old in nodes:
        nodes.extend(old.children)
        if len(nodes) > fields["size"]:
            raise CheckpointError("the pickled tree has more nodes than it counts")
    root, *others = sorted(nodes, key=int)
    tree.root.state = root.state
    for old in others:
        trial_id = vars(old).get("trial_id")
        tree.add_node((old.state, old.score), old.parent, trial_id, validate_score_range=False)
    for old in nodes:
        old.__dict__ = {"node": tree.get_node(old.expand_idx)}


def _fill_state(state: SearchState[Any], fields: dict[str, Any]) -> None:
    """`SearchState.__setstate__`. Only an old state has its trials beside its tree."""
    if "trial_store" not in fields:
        vars(state).update(fields)
        return
    root, *nodes = fields["tree"].get_nodes()
    # A state follows the options of the algorithm that continues it, so the defaults serve here.
    algorithm = next(kind for kind in _ALGORITHMS if isinstance(state, kind._state_class))()
    if isinstance(algorithm, ABMCTSM) and not all(0 <= node.score <= 1 for node in nodes):
        algorithm = ABMCTSM(_advanced_config=ABMCTSMAdvancedConfig(validate_reward_range=False))
    store = fields["trial_store"]
    state.tree = _core.import_tree(
        algorithm._compile(),
        nodes,
        list(store.finished_trials.values()),
        list(store.running_trials.values()),
        getattr(store, "next_nodes", {}),
    )
    state.tree.__setstate__((root.state, [node.state for node in nodes], []))
    # Attributes that the user put on the state come along.
    vars(state).update({name: fields[name] for name in fields if name not in _UPSTREAM_FIELDS})


def _supply_stand_ins() -> None:
    absent = "treequest.algos.ab_mcts_m.pymc_interface"
    sys.modules[absent] = ModuleType(absent)
    for module, names in _DROPPED_NAMES.items():
        for name in ["StateT", *names]:
            vars(import_module(f"treequest.{module}")).setdefault(name, _StandIn)
    SearchState.__setstate__ = _fill_state  # type: ignore[attr-defined]


_supply_stand_ins()

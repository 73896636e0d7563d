"""Lets `pickle` load a state of treequest 0.2 or 0.3, by turning its tree and trials into history.

Such a pickle makes a `Tree`, then an empty `Node`, and only later names the private classes of its
algorithm. Making that node imports this module, which supplies stand-ins for them.
"""

import json
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib import import_module
from itertools import groupby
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
    *(ABMCTSA, ABMCTSM, StandardMCTS, TreeOfThoughtsBFSAlgo, BestFirstSearchAlgo),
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
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _StandIn:
    def __class_getitem__(cls, item: object) -> type:
        return cls


def _supply_stand_ins() -> None:
    absent = "treequest.algos.ab_mcts_m.pymc_interface"
    sys.modules[absent] = ModuleType(absent)
    for module, names in _DROPPED_NAMES.items():
        for name in ["StateT", *names]:
            vars(import_module(f"treequest.{module}")).setdefault(name, _StandIn)


_supply_stand_ins()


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


def converted_fields(state: SearchState[Any], fields: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a built-in algorithm's state, from those of an old one."""
    root, *nodes = fields["tree"].get_nodes()
    # A state follows the options of the algorithm that continues it, so the defaults serve here.
    algorithm = next(it for it in _ALGORITHMS if isinstance(state, it._state_class))()
    if isinstance(algorithm, ABMCTSM) and not all(0 <= node.score <= 1 for node in nodes):
        algorithm = ABMCTSM(_advanced_config=ABMCTSMAdvancedConfig(validate_reward_range=False))
    history = _History()
    events = json.dumps(list(history.events(nodes, fields["trial_store"])))
    options = _core.tree_options(algorithm.init_tree().tree)
    tree = _core.import_tree(options, list(history.actions), events)
    tree.__setstate__((root.state, [node.state for node in nodes], []))
    # Attributes that the user put on the state come along.
    extras = {name: value for name, value in fields.items() if name not in _UPSTREAM_FIELDS}
    return {**extras, "tree": tree}


class _History:
    """Writes the core's events. The core numbers the root 0."""

    def __init__(self) -> None:
        self.actions: dict[str, int] = {}
        self._asked = 0

    def events(self, nodes: list[Any], store: Any) -> Iterator[dict[str, Any]]:
        unused = dict(store.finished_trials)
        # Before 0.3, a node did not name its trial. Both are in the order told, though.
        alike: defaultdict[tuple[int, float], deque[str]] = defaultdict(deque)
        named = {node.trial_id for node in nodes}
        for trial in unused.values():
            if trial.trial_status == "COMPLETE" and trial.trial_id not in named:
                alike[trial.node_to_expand, float(trial.score)].append(trial.trial_id)
        for node in nodes:
            parent, score = node.parent.expand_idx, float(node.score)
            trial_id = node.trial_id
            if trial_id is None and alike[parent, score]:
                trial_id = alike[parent, score].popleft()
            if trial := unused.pop(trial_id, None):
                yield self._ask(trial)
                yield {"Tell": {**self._end(trial), "score": score}}
            else:
                yield {"Add": {"parent": parent + 1, "score": score, "label": trial_id}}
        for trial in unused.values():
            yield self._ask(trial)
            yield {"Fail": self._end(trial)}
        slots = [
            {"node": number + 1, "action": self._action(action), "count": len(list(repeats))}
            for action, queued in getattr(store, "next_nodes", {}).items()
            for number, repeats in groupby(node.expand_idx for node in queued)
        ]
        yield {"Plan": {"replace": True, "slots": slots}}
        yield from map(self._ask, store.running_trials.values())

    def _action(self, name: str) -> int:
        return self.actions.setdefault(name, len(self.actions))

    def _ask(self, trial: Any) -> dict[str, Any]:
        self._asked += 1
        return {
            "Ask": {
                "parent": trial.node_to_expand + 1,
                "action": self._action(trial.action),
                "at": _micros(trial.created_at),
                "entropy": [0] * 6,
                "imported_id": trial.trial_id,
            }
        }

    def _end(self, trial: Any) -> dict[str, int]:
        return {"trial": self._asked - 1, "at": _micros(trial.completed_at or trial.created_at)}


def _micros(instant: str) -> int:
    return (datetime.fromisoformat(instant).astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)

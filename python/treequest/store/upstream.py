"""Opens a pickle written by treequest 0.2 or 0.3, by turning its tree and trials into history.

Its classes are read as plain records, so none of its dependencies is needed.
"""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from treequest import _core
from treequest.algos.ab_mcts_a.algo import ABMCTSA
from treequest.algos.ab_mcts_m.algo import ABMCTSM, ABMCTSMAdvancedConfig
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo
from treequest.algos.native import NativeAlgorithm
from treequest.algos.standard_mcts import StandardMCTS
from treequest.algos.state import SearchState
from treequest.algos.tree_of_thought_bfs import TreeOfThoughtsBFSAlgo
from treequest.errors import CheckpointError
from treequest.store.pickling import Unpickler

_ALGORITHMS: dict[str, type[NativeAlgorithm[Any, Any]]] = {
    "ABMCTSAAlgoState": ABMCTSA,
    "ABMCTSMState": ABMCTSM,
    "MCTSState": StandardMCTS,
    "ToTBFSState": TreeOfThoughtsBFSAlgo,
    "BFSState": BestFirstSearchAlgo,
    "UCBState": MultiArmedBanditUCBAlgo,
}
_UPSTREAM_FIELDS = {
    *("tree", "trial_store", "__orig_class__", "thompson_states", "all_rewards_store"),
    *("all_observations", "visit_counts", "value_sums", "priors", "leaves", "current_depth"),
    "scores_by_action",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PICKLE_MAGIC = b"\x80"


class _Record:
    def __class_getitem__(cls, item: object) -> type:
        return cls


@cache
def _record_class(name: str) -> type:
    return type(name, (_Record,), {})


class _UpstreamUnpickler(Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "treequest" and module != "treequest._core":
            return _record_class(name)
        return super().find_class(module, name)


def load_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        if file.peek(1)[:1] != _PICKLE_MAGIC:
            raise CheckpointError(f"{path} is neither a treequest checkpoint nor a pickle")
        data = file.read()
    loaded = _UpstreamUnpickler(data).load()
    if isinstance(getattr(loaded, "tree", None), _core.Tree):
        return Unpickler(data).load()
    if not isinstance(loaded, _Record) or type(loaded).__name__ not in _ALGORITHMS:
        kind = type(loaded).__name__
        raise CheckpointError(f"{path} holds a {kind}, not the state of a built-in algorithm")
    try:
        return _convert(loaded)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(
            f"{path} is not a whole treequest 0.2 or 0.3 state: {error!r}"
        ) from error


def _convert(old: Any) -> SearchState[Any]:
    nodes = [old.tree.root]
    for node in nodes:
        nodes.extend(node.children)
        if len(nodes) > old.tree.size:
            raise ValueError("its tree has more nodes than it counts")
    root, *nodes = sorted(nodes, key=lambda node: node.expand_idx)
    # A state follows the options of the algorithm that continues it, so the defaults serve here.
    algorithm = _ALGORITHMS[type(old).__name__]()
    if isinstance(algorithm, ABMCTSM) and not all(0 <= node.score <= 1 for node in nodes):
        algorithm = ABMCTSM(_advanced_config=ABMCTSMAdvancedConfig(validate_reward_range=False))
    history = _History()
    events = json.dumps(list(history.events(nodes, old.trial_store)))
    state: SearchState[Any] = algorithm.init_tree()
    state.tree = _core.import_tree(_core.tree_options(state.tree), list(history.actions), events)
    state.tree.__setstate__((root.state, [node.state for node in nodes], []))
    # Attributes that the user put on the state come along.
    extras = {name: value for name, value in vars(old).items() if name not in _UPSTREAM_FIELDS}
    vars(state).update(extras)
    return state


class _History:
    """Writes the core's events. The core numbers the root 0."""

    def __init__(self) -> None:
        self.actions: dict[str, int] = {}
        self._asked = 0

    def events(self, nodes: list[Any], store: Any) -> Iterator[dict[str, Any]]:
        unused = dict(store.finished_trials)
        # Before 0.3, a node did not name its trial. Both are in the order told, though.
        alike: defaultdict[tuple[int, float], deque[str]] = defaultdict(deque)
        for trial in unused.values():
            if trial.trial_status == "COMPLETE":
                alike[trial.node_to_expand, float(trial.score)].append(trial.trial_id)
        for node in nodes:
            parent, score = node.parent.expand_idx, float(node.score)
            guess = alike[parent, score].popleft() if alike[parent, score] else None
            trial_id = getattr(node, "trial_id", guess)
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

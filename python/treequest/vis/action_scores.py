"""The mean and the best score of each action, for the tables that are printed."""

from collections import defaultdict
from statistics import fmean
from typing import Any, NamedTuple

from treequest import _core
from treequest._core import Tree


class ActionScores(NamedTuple):
    nodes: int
    mean: float
    best: float | None


def action_scores(tree: Tree[Any]) -> dict[str, ActionScores]:
    """Of the actions that have a scored answer. In a noisy search they go by the estimates."""
    if not tree.measurements:
        used = (it for it in _core.accounts(tree) if it.nodes)
        return {it.action: ActionScores(it.nodes, it.score_sum / it.nodes, it.best) for it in used}
    estimates = defaultdict(list)
    for node in tree.get_nodes():
        if node.action is not None and node.estimate is not None:
            estimates[node.action].append(node.estimate)
    best = min if tree.direction == "minimize" else max
    return {name: ActionScores(len(it), fmean(it), best(it)) for name, it in estimates.items()}

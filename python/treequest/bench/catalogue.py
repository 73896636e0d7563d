"""The algorithms that the harness knows by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from treequest.algos.ab_mcts_a.algo import ABMCTSA
from treequest.algos.ab_mcts_m.algo import ABMCTSM
from treequest.algos.base import Algorithm
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.frugal import FrugalSearch
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo
from treequest.algos.standard_mcts import StandardMCTS
from treequest.algos.tree_of_thought_bfs import TreeOfThoughtsBFSAlgo
from treequest.bench.baselines import (
    HillClimbing,
    MixedRule,
    RepeatedSampling,
    REx,
    SequentialRefinement,
)

ALGORITHMS: dict[str, Callable[[], Algorithm[Any, Any]]] = {
    "frugal": FrugalSearch,
    "ab-mcts-a": ABMCTSA,
    "ab-mcts-a-beta": partial(ABMCTSA, "beta"),
    "ab-mcts-m": ABMCTSM,
    "mcts": StandardMCTS,
    "tot-bfs": TreeOfThoughtsBFSAlgo,
    "best-first": BestFirstSearchAlgo,
    "bandit": MultiArmedBanditUCBAlgo,
    "repeated": RepeatedSampling,
    "sequential": SequentialRefinement,
    "rex": REx,
    "hill": HillClimbing,
    "mixed-rule": MixedRule,
}

AB_MCTS = ("ab-mcts-a", "ab-mcts-a-beta", "ab-mcts-m")
DEFAULT_ALGORITHMS = ("frugal", *AB_MCTS, "repeated", "sequential", "rex", "hill", "mixed-rule")

"""Tree search for getting better answers out of LLMs."""

from treequest._core import __version__
from treequest.algos.ab_mcts_a.algo import ABMCTSA
from treequest.algos.ab_mcts_a.prob_state import PriorConfig
from treequest.algos.ab_mcts_m.algo import ABMCTSM
from treequest.algos.base import Algorithm
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo
from treequest.algos.standard_mcts import StandardMCTS
from treequest.algos.tree_of_thought_bfs import TreeOfThoughtsBFSAlgo
from treequest.errors import CheckpointError, InvalidResultError
from treequest.ranker import top_k
from treequest.trial import Trial

__all__ = [
    "ABMCTSA",
    "ABMCTSM",
    "Algorithm",
    "BestFirstSearchAlgo",
    "CheckpointError",
    "InvalidResultError",
    "MultiArmedBanditUCBAlgo",
    "PriorConfig",
    "StandardMCTS",
    "TreeOfThoughtsBFSAlgo",
    "Trial",
    "__version__",
    "top_k",
]

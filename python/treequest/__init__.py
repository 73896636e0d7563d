"""Tree search for getting better answers out of LLMs."""

import importlib
from typing import TYPE_CHECKING, Any

from treequest._core import __version__
from treequest.algos.ab_mcts_a.algo import ABMCTSA
from treequest.algos.ab_mcts_a.prob_state import PriorConfig
from treequest.algos.ab_mcts_m.algo import ABMCTSM
from treequest.algos.base import Algorithm
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.frugal import FrugalSearch
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo
from treequest.algos.standard_mcts import StandardMCTS
from treequest.algos.tree_of_thought_bfs import TreeOfThoughtsBFSAlgo
from treequest.errors import AllowanceError, CheckpointError, InvalidResultError
from treequest.ranker import top_k
from treequest.trial import Trial

if TYPE_CHECKING:
    from treequest import bench as bench
    from treequest import code as code
    from treequest import llm as llm
    from treequest import store as store
    from treequest import thoughts as thoughts
    from treequest import vis as vis
    from treequest import visualization as visualization
    from treequest.calls.usage import allowance
    from treequest.run import CallRecord, Context, Outcome, Report, SearchResult, asearch, search
    from treequest.run.dataset import DatasetResult
    from treequest.run.loading import load_results
    from treequest.run.many import asearch_many, search_many
    from treequest.store import load, save
    from treequest.vis.render import render

# Imported on first use, so that `import treequest` stays quick.
_LAZY_NAMES = {
    **dict.fromkeys(
        ["CallRecord", "Context", "Outcome", "Report", "SearchResult", "asearch", "search"], "run"
    ),
    **dict.fromkeys(["asearch_many", "search_many"], "run.many"),
    "DatasetResult": "run.dataset",
    "load_results": "run.loading",
    **dict.fromkeys(["load", "save"], "store"),
    "render": "vis",
    "allowance": "calls.usage",
}
_LAZY_MODULES = ["bench", "code", "llm", "store", "thoughts", "vis", "visualization"]

__all__ = [
    "ABMCTSA",
    "ABMCTSM",
    "Algorithm",
    "AllowanceError",
    "BestFirstSearchAlgo",
    "CallRecord",
    "CheckpointError",
    "Context",
    "DatasetResult",
    "FrugalSearch",
    "InvalidResultError",
    "MultiArmedBanditUCBAlgo",
    "Outcome",
    "PriorConfig",
    "Report",
    "SearchResult",
    "StandardMCTS",
    "TreeOfThoughtsBFSAlgo",
    "Trial",
    "__version__",
    "allowance",
    "asearch",
    "asearch_many",
    "load",
    "load_results",
    "render",
    "save",
    "search",
    "search_many",
    "top_k",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY_MODULES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

"""Tree-of-Thought workflows. The searches need no extra; what asks a model needs `llm`."""

from typing import TYPE_CHECKING

from treequest.llm.extra import on_first_use
from treequest.thoughts.beam import BeamResult, abeam_search, beam_search
from treequest.thoughts.criteria import DEFAULT_CRITERIA, Criterion, calibrated_scores
from treequest.thoughts.deliberation import Branch, Deliberation
from treequest.thoughts.depth import adepth_first, depth_first
from treequest.thoughts.prompts import Prompts
from treequest.thoughts.results import ThoughtResult
from treequest.thoughts.workflow import WorkflowError

if TYPE_CHECKING:
    from treequest.thoughts.beam_models import proposer, valuer, voter
    from treequest.thoughts.deliberating import (
        adeliberate,
        branch,
        conclude,
        deliberate,
        prune,
        rerank,
        score,
    )
    from treequest.thoughts.schemas import Conclusion
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "beam_models": ["proposer", "valuer", "voter"],
            "schemas": ["Conclusion"],
            "deliberating": [
                "adeliberate",
                "branch",
                "conclude",
                "deliberate",
                "prune",
                "rerank",
                "score",
            ],
        },
    )

__all__ = [
    "DEFAULT_CRITERIA",
    "BeamResult",
    "Branch",
    "Conclusion",
    "Criterion",
    "Deliberation",
    "Prompts",
    "ThoughtResult",
    "WorkflowError",
    "abeam_search",
    "adeliberate",
    "adepth_first",
    "beam_search",
    "branch",
    "calibrated_scores",
    "conclude",
    "deliberate",
    "depth_first",
    "proposer",
    "prune",
    "rerank",
    "score",
    "valuer",
    "voter",
]

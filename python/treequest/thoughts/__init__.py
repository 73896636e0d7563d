"""Tree-of-Thought workflows. `beam_search` needs no extra; what asks a model needs `llm`."""

from typing import TYPE_CHECKING

from treequest.llm.extra import on_first_use
from treequest.thoughts.beam import BeamResult, beam_search
from treequest.thoughts.criteria import DEFAULT_CRITERIA, Criterion, calibrated_scores
from treequest.thoughts.deliberation import Branch, Deliberation
from treequest.thoughts.paid_work import WorkflowError
from treequest.thoughts.prompts import Prompts

if TYPE_CHECKING:
    from treequest.thoughts.beam_models import proposer, valuer, voter
    from treequest.thoughts.phases import branch, conclude, prune, rerank, score
    from treequest.thoughts.schemas import Conclusion
    from treequest.thoughts.workflow import deliberate
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "beam_models": ["proposer", "valuer", "voter"],
            "phases": ["branch", "conclude", "prune", "rerank", "score"],
            "schemas": ["Conclusion"],
            "workflow": ["deliberate"],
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
    "WorkflowError",
    "beam_search",
    "branch",
    "calibrated_scores",
    "conclude",
    "deliberate",
    "proposer",
    "prune",
    "rerank",
    "score",
    "valuer",
    "voter",
]

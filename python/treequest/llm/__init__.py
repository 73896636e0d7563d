"""Language models as generators and judges. `ChatModel` needs the `llm` extra."""

from typing import TYPE_CHECKING

from treequest.calls.usage import Usage, metered, report_usage
from treequest.llm.errors import (
    InvalidReplyError,
    ModelError,
    RefusalError,
    TruncatedReplyError,
)
from treequest.llm.extra import on_first_use
from treequest.llm.judging import judge
from treequest.llm.protocol import Model
from treequest.llm.refine import Answer, ScorerError, arefiner, refiner

if TYPE_CHECKING:
    from treequest.llm.chat import ChatModel
else:
    __getattr__ = on_first_use(__name__, {"chat": ["ChatModel"]})

__all__ = [
    "Answer",
    "ChatModel",
    "InvalidReplyError",
    "Model",
    "ModelError",
    "RefusalError",
    "ScorerError",
    "TruncatedReplyError",
    "Usage",
    "arefiner",
    "judge",
    "metered",
    "refiner",
    "report_usage",
]

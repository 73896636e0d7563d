"""Code as the answer: take it out of a reply, edit it, and score it in a sandbox."""

from treequest.code.bubblewrap import SandboxError
from treequest.code.edits import EDIT_FORMAT, EditError, apply_edits
from treequest.code.evaluation import Evaluation
from treequest.code.process import Run
from treequest.code.replies import extract_code
from treequest.code.sandbox import Sandbox
from treequest.code.scorers import CommandScorer, UnitTestScorer

__all__ = [
    "EDIT_FORMAT",
    "CommandScorer",
    "EditError",
    "Evaluation",
    "Run",
    "Sandbox",
    "SandboxError",
    "UnitTestScorer",
    "apply_edits",
    "extract_code",
]

"""Code as the answer: take it out of a reply, edit it, and score it in a sandbox."""

from treequest.code.agents import Agent, AgentError
from treequest.code.edits import EDIT_FORMAT, EditError, apply_edits
from treequest.code.evaluation import Evaluation
from treequest.code.process import CutShortError, Run, SandboxError
from treequest.code.replies import extract_code
from treequest.code.sandbox import Project, Sandbox
from treequest.code.scorers import CommandScorer, UnitTestScorer
from treequest.code.snapshot import ProjectChangedError

__all__ = [
    "EDIT_FORMAT",
    "Agent",
    "AgentError",
    "CommandScorer",
    "CutShortError",
    "EditError",
    "Evaluation",
    "Project",
    "ProjectChangedError",
    "Run",
    "Sandbox",
    "SandboxError",
    "UnitTestScorer",
    "apply_edits",
    "extract_code",
]

"""The states in the checkpoints of `treequest improve` 0.5, whose pickles name this module."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Candidate:
    program: str
    feedback: str
    rejection: str = ""
    score: float | None = field(default=None, repr=False)
    solved: bool = field(default=False, repr=False)
    succeeded: bool = field(default=False, repr=False)

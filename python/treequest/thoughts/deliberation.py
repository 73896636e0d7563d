"""A deliberation's record. Each phase takes one and returns a new one with more filled in."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.calls.records import Records
from treequest.calls.usage import Usage
from treequest.thoughts import report
from treequest.thoughts.criteria import DEFAULT_CRITERIA, Criterion
from treequest.thoughts.workflow import BARE_TREE, Ending
from treequest.vis.presentation import Presentation


@dataclass(frozen=True, repr=False)
class Branch:
    """One lens's hypothesis. What a later phase sets is `None` or empty until then.

    >>> mine = Branch("yeast", "Old starter", "It went unfed.", signals=("It smells sour.",))
    >>> mine.name, mine.rank
    ('Old starter', None)
    """

    lens: str
    name: str
    argument: str
    signals: tuple[str, ...] = ()
    counter_evidence: tuple[str, ...] = ()
    # Set by `score`.
    ratings: dict[str, float] = field(default_factory=dict)
    raw_score: float | None = None
    reasoning: str = ""
    blind_spot: str = ""
    # Set by `rerank`. The first place is 1.
    rank: int | None = None
    calibrated_score: float | None = None
    # Set by `prune`.
    kept: bool | None = None

    def __repr__(self) -> str:
        """Readable text, since this is what a page and a checkpoint show for the node."""
        return report.branch_text(self)


class DeliberationState(SearchState[Any]):
    """Checkpoints name this class."""


@dataclass(frozen=True, repr=False)
class Deliberation:
    """A case and its hypotheses. `print` gives its report. `top_k`, `render` and `save` take it.

    >>> from treequest.thoughts import prune
    >>> yeast = Branch("yeast", "Old starter", "It went unfed.", raw_score=8)
    >>> flour = Branch("flour", "Weak flour", "The brand is new.", raw_score=5)
    >>> result = prune(Deliberation("The bread did not rise.", (flour, yeast)))
    >>> result.winner.name, [it.name for it in result.discarded]
    ('Old starter', ['Weak flour'])

    Attributes:
        branches: In the order of the lenses, and best first once they are ranked.
        failures: Why a lens has no hypothesis, or no raw score.
        ranking_fallback: Why the ranking is only the order of the raw scores, if it is.
        conclusion: An instance of the conclusion's schema.
        stop_reason: "finished", or else the limit or the fault that ended it early.
    """

    case: str
    branches: tuple[Branch, ...] = ()
    failures: dict[str, str] = field(default_factory=dict)
    criteria: tuple[Criterion, ...] = DEFAULT_CRITERIA
    ranking_reasoning: str = ""
    ranking_fallback: str | None = None
    conclusion: Any = None
    usage: Usage = field(default_factory=Usage)
    stop_reason: Ending = "finished"
    _calls: Tree[Any] | None = field(default=None, compare=False, kw_only=True)
    _replies: dict[Hashable, Any] | None = field(default=None, compare=False, kw_only=True)

    @property
    def records(self) -> Records:
        """A `CallRecord` for every call. Its `action` is the phase, and `notes` has the prompt."""
        return Records(Tree() if self._calls is None else self._calls)

    @property
    def kept(self) -> list[Branch]:
        return [branch for branch in self.branches if branch.kept]

    @property
    def discarded(self) -> list[Branch]:
        return [branch for branch in self.branches if branch.kept is False]

    @property
    def winner(self) -> Branch | None:
        """The best branch, once they are ranked or pruned."""
        return next((branch for branch in self.branches if branch.rank == 1 or branch.kept), None)

    @cached_property
    def search_tree(self) -> SearchState[Any]:
        """The case and the conclusion at the root, and a node per branch, whose action is its lens.

        A node's score is its calibrated one, or else its raw one, or else 0, below their scale.
        """
        root = {"case": self.case}
        if self.conclusion is not None:
            root["conclusion"] = report.conclusion_text(self.conclusion)
        state = DeliberationState(_core.calls_alone(self.records.tree))
        _core.set_root_state(state.tree, root)
        vars(state)["presentation"] = Presentation("Deliberation", report.lead(self), chart=False)
        for branch in self.branches:
            score = branch.calibrated_score or branch.raw_score or 0.0
            _core.add_result(state, BARE_TREE, (branch, score), -1, branch.lens)
        return state

    @property
    def tree(self) -> Tree[Any]:
        return self.search_tree.tree

    @property
    def annotations(self) -> dict[str, str]:
        """What a page shows beside the tree."""
        return report.highlights(self)

    def report(self) -> str:
        """The scores, what was kept, what pruning lost, and the conclusion, as plain text.

        >>> yeast = Branch("yeast", "Old starter", "It went unfed.", raw_score=8)
        >>> "Old starter" in Deliberation("The bread did not rise.", (yeast,)).report()
        True
        """
        return report.full_text(self)

    def render(
        self, output_basename: str | os.PathLike[str], *, format: str = "html", **options: Any
    ) -> None:
        """`treequest.render`, with the winner, the case and any warnings as annotations.

        >>> yeast = Branch("yeast", "Old starter", "It went unfed.", raw_score=8)
        >>> Deliberation("The bread did not rise.", (yeast,)).render("bread")
        >>> os.path.exists("bread.html")
        True
        """
        from treequest.vis import render

        notes = {**self.annotations, **(options.pop("annotations", None) or {})}
        # The page leads with it already.
        if format == "html":
            notes.pop("Conclusion", None)
        render(self.search_tree, output_basename, format=format, annotations=notes, **options)

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        winner = self.winner and self.winner.name
        ending = "" if self.stop_reason == "finished" else f", stop_reason={self.stop_reason!r}"
        return f"Deliberation(branches={len(self.branches)}, winner={winner!r}{ending})"

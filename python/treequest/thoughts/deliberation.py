"""A deliberation's record. Each phase takes one and returns a new one with more filled in."""

import os
import textwrap
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.calls.records import Records
from treequest.calls.usage import Usage
from treequest.redaction import printable
from treequest.thoughts.criteria import DEFAULT_CRITERIA, Criterion
from treequest.thoughts.workflow import BARE_TREE, Ending, describe_early_end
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
        judgement = {
            "calibrated_score": self.calibrated_score and _number(self.calibrated_score),
            "raw_score": self.raw_score and _number(self.raw_score),
            "ratings": ", ".join(f"{name} {rating:g}" for name, rating in self.ratings.items()),
            "reasoning": self.reasoning,
            "blind_spot": self.blind_spot,
        }
        claim = branch_fields(self, "argument", "signals", "counter_evidence")
        return "\n".join(filter(None, [_title(self), claim, _fields_text(judgement)]))


class DeliberationState(SearchState[Any]):
    """Checkpoints name this class."""


@dataclass(frozen=True, repr=False)
class Deliberation:
    """A case and its hypotheses. `print` gives its report. `top_k`, `render` and `save` take it.

    >>> from treequest.thoughts import prune
    >>> yeast = Branch("yeast", "Old starter", "It went unfed.", raw_score=8)
    >>> flour = Branch("flour", "Weak flour", "The brand is new.", raw_score=5)
    >>> result = prune(Deliberation("The bread did not rise.", (flour, yeast)))
    >>> result.winner.name, [branch.name for branch in result.discarded]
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
        if conclusion := self._conclusion_text():
            root["conclusion"] = conclusion
        state = DeliberationState(_core.calls_alone(self.records.tree))
        _core.set_root_state(state.tree, root)
        lead = f"{conclusion or 'There is no conclusion yet.'}\n{self._warnings()}".rstrip()
        vars(state)["presentation"] = Presentation("Deliberation", lead, chart=False)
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
        sections = {
            "Winner": self.winner and _title(self.winner),
            "Conclusion": self._conclusion_text(),
            "Warnings": self._warnings(),
            "Case": self.case,
        }
        return {title: text for title, text in sections.items() if text}

    def report(self) -> str:
        """The scores, what was kept, what pruning lost, and the conclusion, as plain text.

        >>> yeast = Branch("yeast", "Old starter", "It went unfed.", raw_score=8)
        >>> "Old starter" in Deliberation("The bread did not rise.", (yeast,)).report()
        True
        """
        lost = (
            f"{_title(branch)}\n{branch_fields(branch, 'argument', 'blind_spot')}"
            for branch in self.discarded
        )
        unpruned = [branch for branch in self.branches if branch.kept is None]
        usage = self.usage
        spent = f"{usage.calls} calls, {usage.input_tokens} tokens in, {usage.output_tokens} out"
        if usage.cost:
            spent += f", cost {usage.cost:.4g}"
        sections = {
            "Case": self.case.strip(),
            "Scores": self.branches and self._score_table(),
            "Why this order": self.ranking_reasoning,
            "Warnings": self._warnings(),
            "Hypotheses": "\n\n".join(map(repr, unpruned)),
            "Kept": "\n\n".join(map(repr, self.kept)),
            "What pruning lost": "\n\n".join(lost),
            "Conclusion": self._conclusion_text(),
            "Usage": usage.calls and spent,
        }
        text = "\n\n".join(
            f"{title}\n{textwrap.indent(body, '  ')}" for title, body in sections.items() if body
        )
        return printable(text)

    def _conclusion_text(self) -> str:
        if self.conclusion is None:
            return ""
        return _fields_text(self.conclusion.model_dump(mode="json"))

    def _score_table(self) -> str:
        row = "{:>4}  {:>10}  {:>5}  {}".format
        rows = [row("Rank", "Calibrated", "Raw", "Hypothesis")]
        for branch in self.branches:
            scores = _number(branch.calibrated_score), _number(branch.raw_score)
            rows.append(row(branch.rank or "-", *scores, _title(branch)))
        return "\n".join(rows)

    def _warnings(self) -> str:
        lines = [f"{lens}: {reason}" for lens, reason in self.failures.items()]
        if self.stop_reason != "finished":
            lines.insert(0, describe_early_end(self.stop_reason))
        if self.ranking_fallback:
            lines.append(f"The ranking fell back to the raw order: {self.ranking_fallback}")
        return "\n".join(lines)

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

    __str__ = report

    def __repr__(self) -> str:
        winner = self.winner and self.winner.name
        ending = "" if self.stop_reason == "finished" else f", stop_reason={self.stop_reason!r}"
        return f"Deliberation(branches={len(self.branches)}, winner={winner!r}{ending})"


def _fields_text(fields: Mapping[str, Any]) -> str:
    """One field per line, and one item per line under a list. Empty fields are left out."""
    lines = []
    for name, value in fields.items():
        label = name[:1].upper() + name[1:].replace("_", " ")
        if isinstance(value, list | tuple):
            lines += [f"{label}:", *(f"- {item}" for item in value)] if value else []
        elif value is not None and value != "":
            lines.append(f"{label}: {value}")
    return "\n".join(lines)


def branch_fields(branch: Branch, *names: str) -> str:
    return _fields_text({name: getattr(branch, name) for name in names})


def _title(branch: Branch) -> str:
    fate = {True: ", kept", False: ", discarded", None: ""}[branch.kept]
    return f"{branch.name} ({branch.lens}{fate})"


def _number(score: float | None) -> str:
    return "-" if score is None else f"{score:.2f}"

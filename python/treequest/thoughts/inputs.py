"""Checks on a deliberation's arguments, made before any call is paid for."""

from collections.abc import Iterable, Mapping
from typing import Any

from treequest import _checks
from treequest.llm.prompting import check_filled
from treequest.thoughts.deliberation import Deliberation

Lenses = Mapping[str, str] | Iterable[str]


def lenses(given: Lenses) -> dict[str, str]:
    """What each lens looks for, by name. That is empty where only names were given."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"lenses must be a list of names, or a dict of them, not {given!r}")
    names = [check_filled("a lens's name", name) for name in given]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"lenses must be one or more different names, not {names}")
    if isinstance(given, Mapping):
        return {name: _checks.text(f"the lens {name!r}", given[name]) for name in names}
    return dict.fromkeys(names, "")


def start(case: str, resume: Deliberation | None) -> Deliberation:
    begun = Deliberation(check_filled("case", case)) if resume is None else check_type(resume)
    if begun.case != case:
        raise ValueError("resume is a deliberation about another case")
    return begun


def with_branches(deliberation: Deliberation) -> Deliberation:
    check_type(deliberation)
    if not deliberation.branches:
        raise ValueError("the deliberation has no hypotheses yet; call branch first")
    lenses(branch.lens for branch in deliberation.branches)
    return deliberation


def check_type(deliberation: Any) -> Deliberation:
    if not isinstance(deliberation, Deliberation):
        raise TypeError(f"expected a Deliberation, not {type(deliberation).__name__}")
    return deliberation

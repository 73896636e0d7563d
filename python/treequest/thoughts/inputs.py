"""Checks on a deliberation's arguments, made before any call is paid for."""

from collections.abc import Iterable, Mapping
from typing import Any

from treequest import _checks
from treequest.llm.prompting import check_filled
from treequest.llm.protocol import check_model
from treequest.thoughts.deliberation import Deliberation
from treequest.thoughts.prompts import Prompts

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


def phase_arguments(deliberation: Any, llm: Any, prompts: Any, concurrency: Any = 1) -> None:
    _check_type(deliberation)
    check_model("llm", llm, "json")
    if not isinstance(prompts, Prompts):
        raise TypeError(f"prompts must be a Prompts object, not {type(prompts).__name__}")
    _checks.integer("concurrency", concurrency, minimum=1)


def with_branches(deliberation: Deliberation) -> Deliberation:
    _check_type(deliberation)
    if not deliberation.branches:
        raise ValueError("the deliberation has no hypotheses yet; call branch first")
    lenses(branch.lens for branch in deliberation.branches)
    return deliberation


def _check_type(deliberation: Any) -> None:
    if not isinstance(deliberation, Deliberation):
        raise TypeError(f"expected a Deliberation, not {type(deliberation).__name__}")

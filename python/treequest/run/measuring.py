"""The `rescore` option: which function scores an answer again, and what it may return."""

from collections.abc import Mapping
from typing import Any

from treequest import _core
from treequest.calls.outcome import Outcome
from treequest.errors import InvalidResultError
from treequest.run.arguments import Generator


def choose_rescore(
    rescore: Any, generators: Mapping[str, Generator], has_tree: bool
) -> Generator | None:
    """By default it is the first `rescore` attribute of a generator, such as a judged refiner."""
    if rescore is False or (rescore is None and not has_tree):
        return None
    if rescore is None:
        offered = (getattr(generator, "rescore", None) for generator in generators.values())
        if (rescore := next(filter(callable, offered), None)) is None:
            return None
    if not callable(rescore):
        raise TypeError(
            f"rescore must be a function from a state to a fresh score, or False, not {rescore!r}"
        )
    if not has_tree:
        raise TypeError("rescore= needs an algorithm whose state has a tree")
    if _core.MEASURING_ACTION in generators:
        raise ValueError(
            f"measurements are recorded as the action {_core.MEASURING_ACTION!r}, "
            "so your own action needs another name"
        )
    function: Generator = rescore
    return function


def measured_score(result: Any) -> float | None:
    """`None` if the measurement gave no score. The state in an `Outcome` is not read."""
    try:
        score = result.score if isinstance(result, Outcome) else result
        return _core.check_result((True, score), True)[1]
    except InvalidResultError as error:
        raise type(error)(f"rescore must return a score or an Outcome: {error}") from None

"""What a scorer says of an answer, in the one form that searches, refiners and `improve` share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from treequest import _checks, _core
from treequest.calls.outcome import Outcome
from treequest.errors import InvalidResultError, ResultTypeError


class Feedback(NamedTuple):
    score: float | None
    """`None` for an answer that crashed or cannot be used."""
    text: str = ""
    """For the model that revises the answer."""
    cost: float | None = None
    """By default, what the scorer's models reported."""
    metrics: Mapping[str, float] | None = None
    notes: Mapping[str, Any] | None = None


def read_feedback(returned: Any, answer: Any) -> Feedback:
    """From a score, `(score, feedback)` or `Outcome(feedback, score, ...)`."""
    if isinstance(returned, Feedback):
        return returned
    if isinstance(returned, tuple | list) and len(returned) == 2:
        return Feedback(_score(returned[0], returned), _text(returned[1]))
    if not isinstance(returned, Outcome):
        return Feedback(_score(returned, returned))
    text = returned.state
    # A scorer that is shaped like a generator gives the answer back, which is no feedback.
    if not isinstance(text, str) or (isinstance(answer, str) and text == answer):
        text = returned.notes.get("feedback") if isinstance(returned.notes, Mapping) else None
    try:
        cost = None if returned.cost is None else _checks.number("cost", returned.cost, minimum=0)
    except (TypeError, ValueError) as error:
        raise ResultTypeError(str(error)) from None
    score = _score(returned.score, returned)
    return Feedback(score, _text(text), cost, returned.metrics, returned.notes)


def _score(score: Any, returned: Any) -> float | None:
    try:
        return _core.check_result((True, score), True)[1]
    except InvalidResultError:
        raise ResultTypeError(
            "a scorer must return a number or None, such a score and its feedback, or an Outcome, "
            f"not {returned!r:.200}"
        ) from None


def _text(feedback: Any) -> str:
    if feedback is None:
        return ""
    encoded = feedback if isinstance(feedback, bytes) else str(feedback).encode(errors="replace")
    return encoded.decode(errors="replace")

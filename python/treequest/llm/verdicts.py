"""What a scorer may return, read into one form."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from treequest import _checks
from treequest.calls.outcome import Outcome
from treequest.llm.prompting import encodable


class Verdict(NamedTuple):
    score: float | None
    feedback: str
    cost: float | None = None
    metrics: Mapping[str, float] | None = None
    notes: Mapping[str, Any] | None = None


def read_verdict(returned: Any, answer: str) -> Verdict:
    """From a score, `(score, feedback)` or `Outcome(feedback, score, ...)`."""
    if isinstance(returned, Outcome):
        # A scorer that is shaped like a generator gives the answer back, which is no feedback.
        is_feedback = isinstance(returned.state, str) and returned.state != answer
        feedback = returned.state if is_feedback else (returned.notes or {}).get("feedback")
        cost = None if returned.cost is None else _checks.number("cost", returned.cost, minimum=0)
        score = _score(returned.score, returned)
        return Verdict(score, _text(feedback), cost, returned.metrics, returned.notes)
    is_pair = isinstance(returned, tuple | list) and len(returned) == 2
    score, feedback = returned if is_pair else (returned, None)
    return Verdict(_score(score, returned), _text(feedback))


def _score(score: Any, returned: Any) -> float | None:
    if score is None:
        return None
    if isinstance(score, str | bytes) or not hasattr(score, "__float__"):
        raise TypeError(
            "score must return a number or None, such a score and its feedback, or an Outcome, "
            f"not {returned!r}"
        )
    number = float(score)
    return number if math.isfinite(number) else None


def _text(feedback: Any) -> str:
    if isinstance(feedback, bytes):
        return feedback.decode(errors="replace")
    return "" if feedback is None else encodable(str(feedback))

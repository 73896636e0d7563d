"""What a call reports besides its answer: as users state it, and as the core stores it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, NamedTuple

from treequest import _checks
from treequest.calls.usage import NO_USAGE, CallMeter
from treequest.errors import InvalidResultError
from treequest.redaction import redact
from treequest.text import compact_json, state_text
from treequest.types import NodeStateT

_UNMETERED = CallMeter()


class Receipt(NamedTuple):
    """Checked, and free of keys."""

    cost: float | None = None
    is_partial: bool = False
    """Some replies had no price, so `cost` is only a floor."""
    input_tokens: int = 0
    output_tokens: int = 0
    error: str | None = None
    answer: str | None = None
    metrics: str | None = None
    """JSON, as is `notes`."""
    notes: str | None = None


@dataclass(frozen=True)
class Outcome(Sequence[Any], Generic[NodeStateT]):
    """Return this in place of `(state, score)` to put more in the call's record.

    It unpacks as `(state, score)`, and `step` and `tell` accept it too.

    >>> import treequest as tq
    >>> outcome = tq.Outcome("an answer", 0.7, cost=0.02, metrics={"hidden_tests": 0.5})
    >>> tq.search(lambda parent: outcome, budget=1).best_node.record.metrics
    {'hidden_tests': 0.5}
    """

    state: NodeStateT
    score: float | None
    """`None` for an answer that crashed or could not be scored."""
    cost: float | None = None
    """In any unit. By default it is what the call's models reported, and 0 means free."""
    _: KW_ONLY
    metrics: Mapping[str, float] | None = None
    """Named numbers, which neither the algorithm nor the model sees."""
    notes: Mapping[str, Any] | None = None
    """JSON values, such as the prompt."""

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: Any) -> Any:
        return (self.state, self.score)[index]

    def _receipt(self, meter: CallMeter = _UNMETERED) -> Receipt | None:
        """The core calls this in `tell`."""
        return make_receipt(meter, self.cost, self.metrics, self.notes)


def make_receipt(
    meter: CallMeter,
    cost: Any = None,
    metrics: Any = None,
    notes: Any = None,
    error: str | None = None,
    answer: str | None = None,
) -> Receipt | None:
    """`None` if there is nothing to say. An explicit `cost` wins over the metered one."""
    usage, is_partial = meter.usage, False
    if cost is None and usage is not NO_USAGE:
        is_partial = usage.cost is None
        cost = (usage.known_cost or None) if is_partial else usage.cost
    elif cost is None and not (metrics or notes or meter.notes or error or answer):
        return None
    try:
        if cost is not None and not (type(cost) is float and 0 <= cost < math.inf):
            cost = _checks.number("a call's cost", cost, 0)
        if notes is not None or meter.notes:
            notes = _notes_text({**(meter.notes or {}), **_named("notes", notes or {})})
        metrics = None if metrics is None else _metrics_text(metrics)
        tokens_in = tokens_out = 0
        if usage is not NO_USAGE:
            tokens_in = max(int(usage.input_tokens), 0)
            tokens_out = max(int(usage.output_tokens), 0)
    except (TypeError, ValueError, OverflowError, RecursionError) as problem:
        raise InvalidResultError(str(problem)) from None
    return Receipt(cost, is_partial, tokens_in, tokens_out, error, answer, metrics, notes)


def _named(what: str, values: Any) -> Mapping[str, Any]:
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise TypeError(f"an Outcome's {what} must be a dict with text keys, not {values!r:.80}")
    return values


def _metrics_text(metrics: Any) -> str | None:
    numbers = {}
    for name, value in _named("metrics", metrics).items():
        if isinstance(value, str | bytes) or not (value is None or hasattr(value, "__float__")):
            raise TypeError(f"the metric {name!r} must be a number, not {value!r:.80}")
        if value is not None:
            numbers[name] = float(value)
    return json.dumps(numbers) if numbers else None


def _notes_text(notes: Mapping[str, Any]) -> str | None:
    return compact_json(_as_json(notes)) if notes else None


def _as_json(value: Any) -> Any:
    """A note is no reason to refuse a paid result, so what JSON cannot hold becomes text."""
    if type(value) is str:
        return redact(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        return {redact(str(name)): _as_json(it) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(it) for it in value]
    return redact(state_text(value))

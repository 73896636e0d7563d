"""The record of each call, as users read it."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, starmap
from typing import Any, Literal, TypeAlias, overload

from treequest import _core
from treequest._core import Tree

CallStatus: TypeAlias = Literal[
    "ok",
    "unscored",
    "waiting",
    "failed",
    "refused",
    "rejected",
    "timeout",
    "lost",
    "withdrawn",
    "running",
]

_READ_AT_ONCE = 4096


@dataclass(slots=True)
class CallRecord:
    """One call that was really made.

    >>> import treequest as tq
    >>> record = tq.search(lambda parent: tq.Outcome("an answer", 0.7, 0.02), budget=1).records[0]
    >>> record.status, record.parent, record.node, record.score, record.cost
    ('ok', -1, 0, 0.7, 0.02)
    """

    call: int
    """Its number, in the order that the calls started."""
    kind: Literal["generate", "measure"]
    action: str
    parent: int
    """The number of the node that it was given. The root is -1."""
    node: int | None
    """The number of the node that it made."""
    status: CallStatus
    score: float | None
    cost: float | None
    """`None` if it is unknown."""
    input_tokens: int
    output_tokens: int
    seconds: float | None
    """Timed in the worker."""
    started_at: float
    """In seconds since 1970, as is `ended_at`."""
    ended_at: float | None
    error: str | None
    answer: str | None
    """The text of an answer that made no node, as when the scorer raised."""
    metrics: dict[str, float]
    notes: dict[str, Any]
    score_cost: float | None
    """The part of `cost` that went on scoring, as `score_seconds` is of `seconds`."""
    score_seconds: float | None
    example: int | None
    """The place of its example in `examples`, or for the action "holdout" in `holdout`."""

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        # A pickle from an earlier release lacks the later fields.
        for field in fields(self):
            setattr(self, field.name, state[1].get(field.name))


class Records(Sequence[CallRecord]):
    """The calls of a search, in the order that they started. Each is built when it is read.

    >>> import treequest as tq
    >>> records = tq.search(lambda parent: tq.Outcome("an answer", 0.7, 0.5), budget=4).records
    >>> sum(record.cost for record in records)
    2.0
    """

    _kind: type[CallRecord] = CallRecord

    def __init__(self, tree: Tree[Any]) -> None:
        self.tree = tree

    @cached_property
    def _source(self) -> tuple[Tree[Any], int]:
        return _core.recorded(self.tree)

    def __len__(self) -> int:
        return self._source[1]

    def _rows(self, start: int, stop: int) -> list[Any]:
        tree, count = self._source
        return _core.call_rows(tree, start, min(stop, count))

    @overload
    def __getitem__(self, index: int) -> CallRecord: ...
    @overload
    def __getitem__(self, index: slice) -> list[CallRecord]: ...
    def __getitem__(self, index: int | slice) -> CallRecord | list[CallRecord]:
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return _read(self._rows(wanted, wanted + 1), self._kind)[0]
        return [self[number] for number in wanted]

    def __iter__(self) -> Iterator[CallRecord]:
        for start in range(0, len(self), _READ_AT_ONCE):
            yield from _read(self._rows(start, start + _READ_AT_ONCE), self._kind)

    def columns(self) -> dict[str, list[Any]]:
        """One list per field, for `pandas.DataFrame` or `polars.DataFrame`.

        Each metric and each note gets a column of its own. A note that is not text becomes JSON.

        >>> import treequest as tq
        >>> answer = tq.Outcome("an answer", 0.7, 0.5, metrics={"hidden": 0.6})
        >>> table = tq.search(lambda parent: answer, budget=2).records.columns()
        >>> table["cost"], table["metrics.hidden"]
        ([0.5, 0.5], [0.6, 0.6])
        """
        return flat_columns(self.nested_columns())

    def nested_columns(self) -> dict[str, list[Any]]:
        """As `columns`, but with `metrics` and `notes` as one dict per call."""
        table: dict[str, list[Any]] = {field.name: [] for field in fields(self._kind)}
        for start in range(0, len(self), _READ_AT_ONCE):
            rows = self._rows(start, start + _READ_AT_ONCE)
            *groups, metrics, notes, scoring = zip(*rows, strict=True)
            columns = [column for group in groups for column in zip(*group, strict=True)]
            parsed = [map(_parse, metrics), map(_parse, notes)]
            for name, column in zip(
                table, [*columns, *parsed, *zip(*scoring, strict=True)], strict=True
            ):
                table[name] += column
        return table

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Records({len(self)} calls)"


def flat_columns(table: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Spreads `metrics` and `notes` into columns, each of one type, as Polars requires."""
    columns = {name: column for name, column in table.items() if name not in _SPREAD}
    for part, convert in _SPREAD.items():
        for name in dict.fromkeys(chain.from_iterable(table[part])):
            values = (cell.get(name) for cell in table[part])
            columns[f"{part}.{name}"] = [None if it is None else convert(it) for it in values]
    return columns


def _note_text(note: object) -> str:
    return note if isinstance(note, str) else json.dumps(note, ensure_ascii=False)


_SPREAD: dict[str, Callable[[Any], object]] = {"metrics": float, "notes": _note_text}


def record_of_node(tree: Tree[Any], node: int) -> CallRecord | None:
    """What `node.record` gives."""
    call = _core.call_of_node(tree, node)
    return None if call is None else _read(_core.call_rows(tree, call, call + 1), CallRecord)[0]


def _read(rows: list[Any], kind: type[CallRecord]) -> list[CallRecord]:
    values = (
        (*origin, *outcome, *usage, *ending, _parse(metrics), _parse(notes), *scoring)
        for origin, outcome, usage, ending, metrics, notes, scoring in rows
    )
    return list(starmap(kind, values))


def _parse(text: str | None) -> Any:
    return json.loads(text) if text else {}

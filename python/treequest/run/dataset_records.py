"""The records of many problems, as one sequence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from operator import attrgetter
from typing import Any, overload

from treequest import _core
from treequest.calls.records import CallRecord, Records, flat_columns

_values_of = attrgetter(*(field.name for field in fields(CallRecord)))


@dataclass(slots=True)
class DatasetRecord(CallRecord):
    """A `CallRecord` that names its problem. `call`, `parent` and `node` count within that.

    >>> import treequest as tq
    >>> problems = {"a": lambda parent: ("A", 0.5), "b": lambda parent: ("B", 0.7)}
    >>> [(it.problem, it.score) for it in tq.search_many(problems, budget=2).records]
    [('a', 0.5), ('b', 0.7)]
    """

    problem: Any


class DatasetRecords(Sequence[DatasetRecord]):
    """In the order that the calls started. Each is built when it is read."""

    def __init__(self, records: Mapping[Any, Records]) -> None:
        self._problems = list(records.items())

    @cached_property
    def _order(self) -> list[tuple[int, int]]:
        return _core.call_order([records.tree for _, records in self._problems])

    def __len__(self) -> int:
        return sum(len(records) for _, records in self._problems)

    @overload
    def __getitem__(self, index: int) -> DatasetRecord: ...
    @overload
    def __getitem__(self, index: slice) -> list[DatasetRecord]: ...
    def __getitem__(self, index: int | slice) -> DatasetRecord | list[DatasetRecord]:
        if isinstance(index, slice):
            return list(map(self._read, self._order[index]))
        return self._read(self._order[index])

    def __iter__(self) -> Iterator[DatasetRecord]:
        return map(self._read, self._order)

    def columns(self) -> dict[str, list[Any]]:
        """One list per field, metric and note, for `pandas.DataFrame` or `polars.DataFrame`.

        >>> import treequest as tq
        >>> answer = lambda parent: tq.Outcome("an answer", 0.7, metrics={"hidden": 0.6})
        >>> table = tq.search_many({"a": answer, "b": answer}, budget=3).records.columns()
        >>> table["problem"], table["metrics.hidden"]
        (['a', 'b', 'a'], [0.6, 0.6, 0.6])
        """
        tables = [records.nested_columns() for _, records in self._problems]
        rows = self._order
        table = {"problem": [self._problems[problem][0] for problem, _ in rows]}
        for name in tables[0]:
            table[name] = [tables[problem][name][call] for problem, call in rows]
        return flat_columns(table)

    def __repr__(self) -> str:
        return f"DatasetRecords({len(self)} calls)"

    def _read(self, row: Any) -> DatasetRecord:
        problem, call = row
        name, records = self._problems[problem]
        values: tuple[Any, ...] = (*_values_of(records[call]), name)
        return DatasetRecord(*values)

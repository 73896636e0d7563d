"""The records of many problems, as one sequence."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from treequest import _core
from treequest.calls.records import CallRecord, Records


@dataclass(slots=True)
class DatasetRecord(CallRecord):
    """A `CallRecord` that names its problem. `call`, `parent` and `node` count within that.

    >>> import treequest as tq
    >>> problems = {"a": lambda parent: ("A", 0.5), "b": lambda parent: ("B", 0.7)}
    >>> [(it.problem, it.score) for it in tq.search_many(problems, budget=2).records]
    [('a', 0.5), ('b', 0.7)]
    """

    problem: Any


class DatasetRecords(Records):
    _kind = DatasetRecord

    def __init__(self, records: Mapping[Any, Records]) -> None:
        self._problems = list(records.items())

    @cached_property
    def _order(self) -> list[tuple[int, int]]:
        return _core.call_order([records.tree for _, records in self._problems])

    def __len__(self) -> int:
        return len(self._order)

    def _rows(self, start: int, stop: int) -> list[Any]:
        rows = []
        for problem, call in self._order[start:stop]:
            name, records = self._problems[problem]
            [(*groups, last)] = records._rows(call, call + 1)
            rows.append((*groups, (*last, name)))
        return rows

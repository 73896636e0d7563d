"""What the data files and the page share: which fields to write, and how to write any value."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping, Set
from typing import Any, BinaryIO

from treequest import _core
from treequest.vis.snapshot import FIELDS


def node_fields(
    include_fields: Iterable[str] | None, include_algo_metrics: bool, include_annotations: bool
) -> list[str]:
    if isinstance(include_fields, str):
        raise TypeError(f"include_fields must be a list of names, not {include_fields!r}")
    wanted = set(FIELDS["nodes"] if include_fields is None else include_fields)
    switches = {"algo_metrics": include_algo_metrics, "annotations": include_annotations}
    return [name for name in FIELDS["nodes"] if name in wanted and switches.get(name, True)]


def write_data(file: BinaryIO, value: object, syntax: str, indent: int | None = None) -> None:
    _core.emit(file.write, value, syntax, indent, _simplify)


def _simplify(value: Any) -> object:
    """The nearest plain value to one that JSON has no form for."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | Set):
        return list(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {it.name: getattr(value, it.name) for it in dataclasses.fields(value) if it.repr}
    plain = (
        value.tolist() if type(value).__module__ == "numpy" and hasattr(value, "tolist") else None
    )
    return plain if isinstance(plain, list | int | float) else str(value)

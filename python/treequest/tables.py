"""Tables that read well in a terminal and paste as Markdown."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from treequest.redaction import printable


class Table(dict[str, list[Any]]):
    """Columns by name. It prints as a table, and `pandas.DataFrame` and Polars take it.

    A column `x_margin` is printed within the column `x`, as `0.81 ± 0.05`.
    """

    def text_rows(self) -> list[Sequence[str]]:
        """The heading, and then each row."""
        names = [name for name in self if not name.endswith("_margin")]
        columns = [
            map(cell_text, self[name], self.get(f"{name}_margin", repeat(None))) for name in names
        ]
        return [names, *zip(*columns, strict=True)]

    def __repr__(self) -> str:
        header, *rows = ([cell.replace("|", r"\|") for cell in row] for row in self.text_rows())
        return markdown(header, rows)


def cell_text(value: object, margin: float | None = None) -> str:
    if value is None:
        return ""
    if margin and math.isfinite(margin):
        places = max(0, 1 - math.floor(math.log10(margin)))
        return f"{value:.{places}f} ± {margin:.{places}f}"
    if isinstance(value, float):
        return f"{value:.6g}"
    return printable(" ".join(str(value).split()))


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

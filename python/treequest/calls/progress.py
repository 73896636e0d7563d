"""The progress bar."""

import sys
from typing import Any


def open_bar(wanted: bool | None, total: float, done: int = 0, unit: str = "call") -> Any:
    """A `tqdm` bar, or `None`. Unless told, it shows only on a terminal or in a notebook."""
    if not (_is_watched() if wanted is None else wanted):
        return None
    from tqdm import tqdm

    # A plain bar works in every notebook, with or without widgets.
    return tqdm(total=None if total == float("inf") else total, initial=done, unit=unit)


def _is_watched() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())

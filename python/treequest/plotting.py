"""Figures by Matplotlib, which is an optional dependency."""

import io
from collections.abc import Sequence
from functools import partial
from operator import add, sub
from typing import Any


def new_figure(width: float, height: float) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    figure: Any = Figure(figsize=(width, height), dpi=110, layout="constrained")
    # A notebook knows how to show a figure only once pyplot has made one.
    figure._repr_png_ = partial(_png, figure)
    return figure


def _png(figure: Any) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()


def draw_band(
    axes: Any, name: str, spends: Sequence[float], mean: Sequence[float], margin: Sequence[float]
) -> None:
    """A mean against what was spent, with its interval if it has one."""
    [line] = axes.plot(spends, mean, label=name.replace("$", r"\$"))
    if margin:
        low = list(map(sub, mean, margin))
        high = list(map(add, mean, margin))
        axes.fill_between(spends, low, high, color=line.get_color(), alpha=0.15, lw=0)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(visible=True, alpha=0.25)

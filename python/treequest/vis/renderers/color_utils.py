"""Colours for scores."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import TypeAlias

from treequest import _core

ColorMap: TypeAlias = str | Callable[[float], str] | None

DEFAULT_MAP = "viridis"
ROOT_COLOR = "#d5d9e0"
UNSCORED_COLOR = "#fbe9ed"
STEPS = 64

_HEX = re.compile(r"#(?:[0-9a-fA-F]{3}|[0-9a-fA-F]{6}|[0-9a-fA-F]{8})")


def palette_of(color_map: ColorMap) -> list[str]:
    """From the worst score's colour to the best's. For a function, it is the default one."""
    if not (color_map is None or isinstance(color_map, str) or callable(color_map)):
        raise TypeError(f"color_map must be a name or a function, not {color_map!r}")
    return _palette(color_map if isinstance(color_map, str) else DEFAULT_MAP)


def colors_by_score(
    color_map: ColorMap, scores: Iterable[float | None], minimize: bool
) -> dict[float, str]:
    """A named map is spread over the scores' ranks, since real scores bunch.

    A function gets each score itself.
    """
    palette = palette_of(color_map)
    best_first = sorted({it for it in scores if it is not None}, reverse=not minimize)
    if callable(color_map):
        return {score: checked_color(color_map, score) for score in best_first}
    step = (STEPS - 1) / max(1, len(best_first) - 1)
    return {score: palette[-1 - round(rank * step)] for rank, score in enumerate(best_first)}


def checked_color(color_map: Callable[[float], object], score: float) -> str:
    color = color_map(score)
    if not isinstance(color, str) or not _HEX.fullmatch(color):
        raise ValueError(f"color_map gave {color!r} for {score}, not a colour such as '#1f77b4'")
    return "#" + "".join(2 * digit for digit in color[1:]) if len(color) == 4 else color


@cache
def _palette(name: str) -> list[str]:
    if colors := _core.palette(DEFAULT_MAP if name == "original" else name, STEPS):
        return colors
    opposite = name.removesuffix("_r") if name.endswith("_r") else f"{name}_r"
    if colors := _core.palette(opposite, STEPS):
        return colors[::-1]
    try:
        from matplotlib import colormaps
        from matplotlib.colors import to_hex

        return [to_hex(colormaps[name](step / (STEPS - 1))) for step in range(STEPS)]
    except (ImportError, KeyError):
        raise ValueError(
            f"unknown color_map {name!r}; use a common one such as 'viridis', 'cividis' or 'RdBu', "
            "or, with matplotlib installed, any of its names"
        ) from None


@lru_cache(maxsize=4 * STEPS)
def ink_on(color: str) -> str:
    """The colour of text that can be read on `color`."""
    red, green, blue = bytes.fromhex(color[1:7])
    return "#000000" if 0.299 * red + 0.587 * green + 0.114 * blue > 125 else "#ffffff"

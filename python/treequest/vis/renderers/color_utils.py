"""Colours for scores."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import TypeAlias

from treequest import _core

ColorMap: TypeAlias = str | Callable[[float], str] | None

DEFAULT_MAP = "viridis"
ROOT_COLOR = "#d5d9e0"
STEPS = 64

_HEX = re.compile(r"#(?:[0-9a-fA-F]{3}|[0-9a-fA-F]{6}|[0-9a-fA-F]{8})")


class ColorScale:
    """A named map spans from the lowest score to the highest. A function gets the raw score."""

    def __init__(self, color_map: ColorMap, scores: Iterable[float | None]) -> None:
        if not (color_map is None or isinstance(color_map, str) or callable(color_map)):
            raise TypeError(f"color_map must be a name or a function, not {color_map!r}")
        self.function = color_map if callable(color_map) else None
        self.palette = _palette(color_map if isinstance(color_map, str) else DEFAULT_MAP)
        known = [score for score in scores if score is not None]
        self.low, self.high = min(known, default=0.0), max(known, default=1.0)
        if self.low / 2 == self.high / 2:
            self.low, self.high = min(self.low, 0.0), max(self.high, 1.0)

    def __call__(self, score: float | None) -> str:
        if score is None:
            return ROOT_COLOR
        if self.function is not None:
            return _checked(self.function(score), score)
        # Halved, so that the span of any two finite scores is finite.
        share = (score / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return self.palette[round(share * (STEPS - 1))]


def _checked(color: object, score: float) -> str:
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

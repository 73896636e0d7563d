"""The interactive page: the files of `vis/viewer`, around blocks of data."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from treequest.vis.presentation import Presentation
from treequest.vis.renderers.color_utils import ROOT_COLOR, UNSCORED_COLOR, ColorMap, palette_of
from treequest.vis.renderers.data import write_data

THEMES = ("light", "dark", "auto")

VIEWER = Path(__file__).parent.parent / "viewer"
# They share one scope, and only the last runs anything when it loads.
SCRIPTS = (
    "dom data model scale captions filters layout camera bands paint tree chart diff patch frame"
    " details lists heading curves overview main source"
)
# The page parses a block of a column only when it needs a row of it.
BLOCK_ROWS = 2000


def page_settings(
    theme: str = "light", color_map: ColorMap = None, name: str = "", live: bool = False
) -> dict[str, Any]:
    """What holds for a whole page. `name` heads its overview, and a `live` one asks for updates."""
    if theme not in THEMES:
        raise ValueError(f"theme must be one of {THEMES}, not {theme!r}")
    return {
        "theme": theme,
        "name": name,
        "live": live,
        "blockRows": BLOCK_ROWS,
        "palette": palette_of(color_map),
        "rootColor": ROOT_COLOR,
        "unscoredColor": UNSCORED_COLOR,
    }


def search_header(
    algorithm: str,
    minimize: bool,
    presentation: Presentation,
    annotations: list[list[Any]],
    calls: tuple[Sequence[Any], Sequence[Any]],
    *,
    alive: bool | None,
    answers: list[int] | None,
    metrics: Sequence[str] = (),
) -> dict[str, Any]:
    """What holds for a whole search. `calls` are the ended and the running ones with no node."""
    return {
        **vars(presentation),
        "algorithm": algorithm,
        "minimize": minimize,
        "annotations": annotations,
        "endedCalls": calls[0],
        "runningCalls": calls[1],
        "alive": alive,
        "answers": answers,
        "metrics": metrics,
    }


def write_page(
    file: BinaryIO, settings: dict[str, Any], blocks: Iterable[tuple[str, object]]
) -> None:
    before, after = _template(settings["live"])
    file.write(before)
    _write_block(file, "settings", settings)
    for name, value in blocks:
        _write_block(file, name, value)
    file.write(after)


def _write_block(file: BinaryIO, name: str, value: object) -> None:
    file.write(f'<script type="application/json" data-name="{name}">'.encode())
    write_data(file, value, "script")
    file.write(b"</script>\n")


@cache
def _template(live: bool) -> tuple[bytes, bytes]:
    """What comes before the data, and what comes after."""

    def read(name: str) -> str:
        return (VIEWER / name).read_text("utf-8")

    script = "\n".join(read(f"{name}.js") for name in SCRIPTS.split())
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = read("page.html").replace("{{digest}}", digest).replace("{{style}}", read("style.css"))
    page = page.replace("{{connect}}", "'self'" if live else "'none'")
    before, after = page.replace("{{script}}", script).split("{{data}}")
    return before.encode(), after.encode()

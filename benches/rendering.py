"""Times rendering beside treequest 0.3.3, and the viewer in Chromium.

    python benches/rendering.py [beside] [viewer]

`beside` takes minutes, nearly all of them in 0.3.3. Given cases as JSON instead, this
times each on whichever treequest is installed.
"""

import json
import shutil
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from oracle import duration, load_workloads, print_row, run_cases, side_by_side
from treequest.algos.tree import Tree
from treequest.vis import render

workloads = load_workloads()
ALGORITHMS = workloads.SHARED_ALGORITHMS
FORMATS = ["html", "json"]
PARENTS = {
    "wide": lambda node: -1,
    "deep": lambda node: node - 1,
}
LINE = '    total = sum(x * x for x in row if x < limit)  # "squares"\n'

# The time between frames while the whole tree moves by a pixel a frame.
PAN = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    const times = [];
    for (let step = 0; step < 60; step++) {
        const start = performance.now();
        camera.pan(1, 1);
        drawTree();
        await frame();
        times.push((performance.now() - start) / 1000);
    }
    return times;
}"""


def build(tree: str, nodes: int) -> Any:
    """A search by the named algorithm, or a bare tree of the named shape."""
    np.random.seed(0)
    score, padding = workloads.make_generator("uniform", 0), LINE[:20]

    def generate(parent: object) -> tuple[str, float]:
        value = score(None)[1]
        return f"{value:.6f}{padding[8:]}", value

    if tree in ALGORITHMS:
        return workloads.ask_and_tell(ALGORITHMS[tree](), generate, ["a", "b", "c"], nodes)
    bare = Tree.with_root_node()
    made = {-1: bare.root}
    for node in range(nodes):
        made[node] = bare.add_node(generate(None), made[PARENTS[tree](node)])
    return SimpleNamespace(tree=bare)


def measure(**tree: Any) -> dict[str, float]:
    """For each format, the best of as many calls as fit in half a second."""
    warnings.simplefilter("ignore")
    state, seconds = build(**tree), {}
    with tempfile.TemporaryDirectory() as folder:
        for format in FORMATS:
            times: list[float] = []
            while sum(times) < 0.5:
                start = time.perf_counter()
                render(state, f"{folder}/{len(times)}", format=format)
                times.append(time.perf_counter() - start)
            seconds[format] = min(times)
    return seconds


def beside() -> None:
    # 0.3.3 needs hours for 5,000 steps of AB-MCTS-M, and minutes for each kind of AB-MCTS-A.
    names = [name for name in ALGORITHMS if name not in ("ab-mcts-m", "ab-mcts-a-beta")]
    print_row("5,000 nodes: ours / 0.3.3", *FORMATS, header=True)
    for name in names:
        case = {"tree": name, "nodes": 5000}
        [theirs], [ours] = (run_cases("rendering.py", [case], oracle=it) for it in (True, False))
        print_row(name, *(side_by_side(theirs[it], ours[it]) for it in FORMATS))


def viewer() -> None:
    from playwright.sync_api import sync_playwright

    print_row(
        "100,000 nodes",
        "Written in",
        "File",
        "Opens in",
        "Median frame",
        "Worst frame",
        header=True,
    )
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for tree in ["ab-mcts-a", "mcts", "wide", "deep"]:
            state, start = build(tree, 100_000), time.perf_counter()
            render(state, f"{folder}/page", format="html")
            written = duration(time.perf_counter() - start)
            path, page = Path(folder, "page.html"), browser.new_page()
            start = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_function("() => painter !== null")
            opened = time.perf_counter() - start
            page.click("#show-all")
            frames = page.evaluate(PAN)
            times = opened, statistics.median(frames), max(frames)
            print_row(tree, written, f"{path.stat().st_size / 1e6:.0f} MB", *map(duration, times))
            page.close()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (beside, viewer)}
    for argument in sys.argv[1:] or parts:
        if argument in parts:
            parts[argument]()
        else:
            print(json.dumps(measure(**json.loads(argument))), flush=True)

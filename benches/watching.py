"""Times `treequest watch` in Chromium: from a result to the frame that shows it.

It also times the search's commits with and without a page open. It needs `playwright`.
"""

import argparse
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

import treequest as tq
from oracle import duration, print_row, ratio

RESULTS, QUICK_RESULTS = 12, 300
# When each number of nodes was first drawn, in seconds since 1970.
NOTE_FRAMES = """() => {
    window.drawnAt = {};
    new MutationObserver(() => {
        const nodes = size - 1;
        requestAnimationFrame(() => setTimeout(() => (drawnAt[nodes] ??= Date.now() / 1000)));
    }).observe(byId("totals"), { childList: true });
}"""


def answer(parent: object) -> tq.Outcome[str]:
    return tq.Outcome(f"An answer, {random.random()}", random.random(), 0.01)


@contextmanager
def watched(path: Path) -> Iterator[Any]:
    command = [sys.executable, "-m", "treequest", "watch", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            [url] = re.findall(r"http\S+", watcher.stdout.readline())
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(
                    executable_path=shutil.which("chromium")
                ).new_page()
                page.goto(url)
                page.wait_for_function("() => painter !== null", timeout=120_000)
                yield page
        finally:
            watcher.terminate()


def grow(path: Path, generate: Any, budget: int) -> None:
    # In a thread, since playwright has an event loop in this one.
    with ThreadPoolExecutor() as thread:
        thread.submit(tq.search, generate, budget=budget, checkpoint=path, progress=False).result()


def commit_seconds(path: Path, budget: int) -> float:
    """The mean time from one instant result to the next, which is mostly its commit."""
    times = []
    grow(path, lambda parent: times.append(time.perf_counter()) or answer(parent), budget)
    return (times[-1] - times[0]) / (len(times) - 1)


def measure(nodes: int, path: Path) -> None:
    tq.save(tq.search(answer, budget=nodes, progress=False), path)
    alone, returned = commit_seconds(path, nodes := nodes + QUICK_RESULTS), []

    def slow_answer(parent: object) -> tq.Outcome[str]:
        time.sleep(random.uniform(1, 1.4))
        returned.append(time.time())
        return answer(parent)

    with watched(path) as page:
        page.evaluate(NOTE_FRAMES)
        grow(path, slow_answer, nodes + RESULTS)
        page.wait_for_function(f"() => drawnAt[{nodes + RESULTS}]")
        drawn = page.evaluate("() => drawnAt")
        beside_a_page = commit_seconds(path, nodes + RESULTS + QUICK_RESULTS)
    delays = [
        min(at for size, at in drawn.items() if int(size) > nodes + index) - moment
        for index, moment in enumerate(returned)
    ]
    times = statistics.median(delays), max(delays), alone, beside_a_page
    print_row(f"{nodes:,}", *map(duration, times), ratio(beside_a_page, alone))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 100_000])
    headings = ["Nodes", "Median delay", "Longest", "Commit, alone", "Commit, watched", "Ratio"]
    print_row(*headings, header=True)
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            measure(size, Path(folder) / "run.db")

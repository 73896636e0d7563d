"""A live race of `treequest improve`, OpenEvolve and GEPA, with one model and one evaluator.

    python benches/race.py FOLDER --url http://127.0.0.1:8080/v1 --model NAME

The peers are installed from PyPI into FOLDER, which also keeps each finished pair of task and
system, so the same line resumes. A proxy outside all three counts their tokens, and gives every
request the same sampling. Each leader is scored again on inputs that no search saw.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from race_parts.tasks import TASKS
from treequest.code import Sandbox

PARTS = Path(__file__).resolve().parent / "race_parts"
PEERS = {"openevolve": "openevolve==0.4.1", "gepa": "gepa==0.1.4"}
SYSTEMS = ["improve", *PEERS]
SAMPLING = {"temperature": 0.7, "top_p": 0.95, "max_tokens": 320}
OUTPUT_WEIGHT = 4
# The seed of the inputs, and their number.
SEARCH_INPUTS = "1 20"
CONFIRMING_INPUTS = "2 100"
# The tokens spent, and the confirmed score of the leader from then on.
Curve = list[tuple[int, float]]


def evaluate(task: str, program: str, inputs: str) -> dict[str, Any]:
    files = {"solve.py": program, "tasks.py": (PARTS / "tasks.py").read_text()}
    run = Sandbox().run(f"python3 tasks.py {task} {inputs}", files)
    if run.exit_code or not run.stdout.endswith("}\n"):
        return {"score": 0, "feedback": "It ended before it was scored."}
    return json.loads(run.stdout.splitlines()[-1])


class Lane(ThreadingHTTPServer):
    """The proxy of one system on one task. It also evaluates for the peers."""

    def __init__(self, task: str, options: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.task = task
        self.options = options
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls: list[dict[str, Any]] = []
        self.leaders: list[dict[str, Any]] = []
        self.best_score = -1.0
        self.note_leader(TASKS[task].program)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def note_leader(self, program: str) -> None:
        if not self.leaders or program != self.leaders[-1]["program"]:
            confirmed = evaluate(self.task, program, CONFIRMING_INPUTS)["score"]
            tokens = sum(call["tokens"] for call in self.calls)
            self.leaders.append({"tokens": tokens, "confirmed": confirmed, "program": program})

    def score(self, program: str) -> bytes:
        result = evaluate(self.task, program, SEARCH_INPUTS)
        if result["score"] > self.best_score:
            self.best_score = result["score"]
            self.note_leader(program)
        return json.dumps(result).encode()

    def complete(self, asked: dict[str, Any]) -> Iterator[bytes]:
        body = {"model": self.options.model, "messages": asked["messages"], **SAMPLING}
        if asked.get("stream"):
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        url = f"{self.options.url}/chat/completions"
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        reply = ""
        with urllib.request.urlopen(request) as response:
            for line in response:
                reply += line.decode()
                if usage := re.findall(rb'"(prompt|completion)_tokens": ?(\d+)', line):
                    counts = {kind: int(count) for kind, count in usage}
                    tokens = counts[b"prompt"] + OUTPUT_WEIGHT * counts[b"completion"]
                    self.calls.append({"tokens": tokens, "asked": asked, "reply": reply})
                yield line


class Handler(BaseHTTPRequestHandler):
    server: Lane

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/evaluate"):
            lines = iter([self.server.score(asked["program"])])
        else:
            lines = self.server.complete(asked)
        self.send_response(200)
        kind = "text/event-stream" if asked.get("stream") else "application/json"
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.writelines(lines)

    def log_message(self, *arguments: Any) -> None:
        pass


def race(task: str, system: str, options: argparse.Namespace) -> None:
    folder = options.folder / f"{task}-{system}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "solve.py").write_text(TASKS[task].program)
    with Lane(task, options) as lane, folder.with_suffix(".log").open("w") as log:

        def run(*command: object) -> None:
            # No key or address of the user's reaches a system.
            environment = {"PATH": os.environ["PATH"], "HOME": str(options.folder / "home")}
            arguments = list(map(str, command))
            subprocess.run(
                arguments, cwd=folder, env=environment, stdout=log, stderr=log, check=True
            )

        goal = TASKS[task].goal
        if system in PEERS:
            python = options.folder / system / "bin" / "python"
            run(python, PARTS / "peers.py", system, lane.url, options.calls, goal)
        else:
            shutil.copy(PARTS / "tasks.py", folder)
            command = [sys.executable, "-m", "treequest", "improve", "solve.py", "--goal", goal]
            command += ["--eval", f"python3 tasks.py {task} {SEARCH_INPUTS}"]
            command += ["--model", "model", "--base-url", lane.url]
            # Resumed for each call, so that the leader is the one that the command itself names.
            for budget in range(1, options.calls + 1):
                run(*command, "--budget", budget)
                lane.note_leader((folder / ".treequest" / "solve.py").read_text())
        lane.shutdown()
    record = {"calls": lane.calls, "leaders": lane.leaders}
    folder.with_suffix(".json").write_text(json.dumps(record, indent=1))


def install(peer: str, folder: Path) -> None:
    if not (folder / peer).exists():
        subprocess.run([sys.executable, "-m", "venv", folder / peer], check=True)
    subprocess.run([folder / peer / "bin" / "pip", "install", "--quiet", PEERS[peer]], check=True)


def mean_curve(curves: list[Curve]) -> Curve:
    """The mean over tasks, when each may spend the same number of tokens."""

    def score_at(curve: Curve, limit: int) -> float:
        return [score for tokens, score in curve if tokens <= limit][-1]

    limits = sorted({tokens for curve in curves for tokens, _ in curve})
    return [(at, statistics.mean(score_at(curve, at) for curve in curves)) for at in limits]


def tokens_to_reach(curve: Curve, goal: float) -> int | None:
    return next((tokens for tokens, score in curve if score >= goal), None)


def report(folder: Path, calls: int) -> None:
    curves: dict[str, list[Curve]] = {system: [] for system in SYSTEMS}
    spent = dict.fromkeys(SYSTEMS, 0)
    print("Confirmed score (tokens when it was found, of those spent)")
    print("| Task | Original |", " | ".join(SYSTEMS), "|")
    for task in TASKS:
        paths = {system: folder / f"{task}-{system}.json" for system in SYSTEMS}
        if not all(path.exists() for path in paths.values()):
            continue
        cells = []
        for system, path in paths.items():
            record = json.loads(path.read_text())
            tokens = sum(call["tokens"] for call in record["calls"][:calls])
            leaders = [leader for leader in record["leaders"] if leader["tokens"] <= tokens]
            curve = [(leader["tokens"], leader["confirmed"]) for leader in leaders]
            curves[system].append(curve)
            spent[system] += tokens
            cells.append(f"{curve[-1][1]:.3f} ({curve[-1][0]:,} of {tokens:,})")
        print(f"| {task} | {curve[0][1]:.3f} |", " | ".join(cells), "|")
    if not (tasks := len(curves["improve"])):
        return
    means = {system: mean_curve(curves[system]) for system in SYSTEMS}
    for system, curve in means.items():
        print(f"{system}: {curve[-1][1]:.3f} for {spent[system] // tasks:,} tokens a task")
    peer = max(PEERS, key=lambda peer: means[peer][-1][1])
    goal = min(means[peer][-1][1], means["improve"][-1][1])
    for system in "improve", peer:
        tokens = tokens_to_reach(means[system], goal)
        print(f"{system} reaches a mean of {goal:.3f} with a limit of {tokens:,} tokens a task")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--url", default="http://127.0.0.1:8080/v1")
    parser.add_argument("--model", default="smol")
    parser.add_argument("--calls", type=int, default=3, help="for each task and system")
    parser.add_argument("--systems", nargs="*", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--jobs", type=int, default=1, help="how many run at once")
    options = parser.parse_args()
    (options.folder / "home").mkdir(parents=True, exist_ok=True)
    for peer in PEERS.keys() & options.systems:
        install(peer, options.folder)
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [
            pool.submit(race, task, system, options)
            for task in TASKS
            for system in options.systems
            if not (options.folder / f"{task}-{system}.json").exists()
        ]
    for run in runs:
        run.result()
    report(options.folder, options.calls)


if __name__ == "__main__":
    main()

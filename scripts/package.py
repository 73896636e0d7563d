"""Builds the sdist and a manylinux wheel into `dist/`, audits the wheel, and tries both.

Each way of installing gets a clean environment outside the checkout. `--python` also runs the
tests against the wheel on that interpreter, or against the sdist if it is free-threaded.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import PYTHON, ROOT, create, run

DIST = ROOT / "dist"
MAX_WHEEL_BYTES = 3_000_000
TRY_IT = """
import pathlib, random, treequest as tq
result = tq.search(lambda parent: ("answer", random.random()), budget=50, checkpoint="run.db")
tq.render(tq.load("run.db"), "page", format="html")
assert result.calls == 50 and "answer" in pathlib.Path("page.html").read_text("utf-8")
print("searched and rendered with", tq.__file__)
"""
# The model is a server on loopback that has one answer.
IMPROVE_IT = """
import http.server, json, pathlib, subprocess, threading

class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        choice = {"finish_reason": "stop", "index": 0, "delta": {"content": "print(1)"}}
        chunk = {"id": "1", "created": 1, "model": "mock", "choices": [choice]}
        self.wfile.write(f"data: {json.dumps(chunk)}\\n\\ndata: [DONE]\\n\\n".encode())

server = http.server.HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
project = pathlib.Path("project")
project.mkdir()
(project / "slow.py").write_text("print(9)")
command = ["treequest", "improve", "slow.py", "--eval", "python slow.py", "--minimize"]
command += ["--budget", "1", "--model", "mock"]
command += ["--base-url", f"http://127.0.0.1:{server.server_port}"]
subprocess.run(command, cwd=project, check=True)
assert (project / "slow.py").read_text() == "print(9)"
subprocess.run(["treequest", "apply"], cwd=project, check=True)
assert (project / "slow.py").read_text() == "print(1)"
"""


def build() -> tuple[Path, Path]:
    create()
    run(PYTHON, "-m", "pip", "install", "--quiet", "maturin[zig]", "auditwheel", "abi3audit")
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"
    shutil.rmtree(DIST, ignore_errors=True)
    run("maturin", "sdist", "--out", DIST)
    run(
        "maturin",
        "build",
        "--release",
        "--locked",
        "--zig",
        "--compatibility",
        "manylinux_2_17",
        "--out",
        DIST,
    )
    [wheel], [sdist] = DIST.glob("*.whl"), DIST.glob("*.tar.gz")
    run("auditwheel", "show", wheel)
    run("abi3audit", "--strict", "--summary", wheel)
    print(f"{wheel.name}: {wheel.stat().st_size:,} bytes")
    if wheel.stat().st_size > MAX_WHEEL_BYTES:
        sys.exit(f"the wheel is over {MAX_WHEEL_BYTES:,} bytes")
    return wheel, sdist


def requirement(source: object, extra: str) -> str:
    return f"{source}[{extra}]" if isinstance(source, Path) else f"treequest-rs[{extra}] @ {source}"


def try_install(source: object, python: str, *, rust: bool, tests: bool = False) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(python, "-m", "venv", folder / "env")
        tools = folder / "env" / "bin"
        path = os.environ["PATH"].split(os.pathsep)
        path = [entry for entry in path if rust or not shutil.which("cargo", path=entry)]
        environment = {**os.environ, "PATH": os.pathsep.join([str(tools), *path]), "PYTHONPATH": ""}
        commands = [
            ["pip", "install", "--quiet", requirement(source, "test" if tests else "llm")],
            ["python", "-c", TRY_IT],
            ["python", "-c", IMPROVE_IT],
            ["treequest", "show", "run.db", "--top", "0"],
            *[["pytest", "-q", "-n", "auto", "-p", "no:cacheprovider", ROOT / "tests"]] * tests,
        ]
        for name, *arguments in commands:
            run(tools / name, *arguments, cwd=folder, env=environment)


def is_free_threaded(python: str) -> bool:
    program = "import sys, sysconfig; sys.exit(not sysconfig.get_config_var('Py_GIL_DISABLED'))"
    return subprocess.run([python, "-c", program]).returncode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", action="append", default=[], help="may be given several times")
    pythons = parser.parse_args().python
    wheel, sdist = build()
    try_install(wheel, sys.executable, rust=False)
    try_install(sdist, sys.executable, rust=True)
    # With an extra, pip 23 refuses a URL that has no host.
    try_install(f"git+{ROOT.as_uri().replace('//', '//localhost', 1)}", sys.executable, rust=True)
    for python in pythons:
        from_source = is_free_threaded(python)
        try_install(sdist if from_source else wheel, python, rust=from_source, tests=True)

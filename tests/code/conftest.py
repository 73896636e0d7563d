import os
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from llm.fixtures import server  # noqa: F401
from support import need_sandbox
from treequest.cli import main
from treequest.code import Project, bubblewrap


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder. It lies in a home folder of the test's own, and `python` is this one."""
    folder = tmp_path / "home" / "project"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    need_sandbox()
    return folder


@pytest.fixture(params=["overlay", "copy"])
def folder(request, project, monkeypatch):
    """Bubblewrap before 0.11 has no overlays, and gets a copy of the folder."""
    if request.param == "copy":
        monkeypatch.setattr(bubblewrap, "can_overlay", lambda *_: False)
    return project


@pytest.fixture
def treequest(project):
    def run(*arguments, exit_code=0):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == exit_code, done.output
        return done.output

    return run


@pytest.fixture
def improve(treequest, server):  # noqa: F811
    """The program is a shell script that sets `cost`, and each reply costs 1.2."""
    Path("solve.sh").write_text("cost=100\n")
    Path("measure.sh").write_text(". ./solve.sh\necho $cost\n")

    def fenced(reply):
        return f"```\n{reply}\n```" if isinstance(reply, str) and "```" not in reply else reply

    def run(*options, replies=(), command="sh measure.sh", file="solve.sh", exit_code=0):
        server.will_send(*map(fenced, replies))
        arguments = ["improve", file, "--model", "a", "--price", "1e4/1e4", "--minimize"]
        arguments += ["--eval", command] if command else []
        return treequest(*arguments, "--budget", len(replies), *options, exit_code=exit_code)

    return run


@pytest.fixture
def runs(monkeypatch):
    """The command, the changes, and the start and end of each run, apart from the first checks."""
    log, run = [], Project.run

    def logged(self, command, changes={}, **options):  # noqa: B006
        start = time.monotonic()
        ended = run(self, command, changes, **options)
        log.append((command, changes, start, time.monotonic()))
        return ended

    monkeypatch.setattr(Project, "run", logged)
    return log

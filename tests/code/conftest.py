import os
import sys
from pathlib import Path

import pytest

from llm.fixtures import server  # noqa: F401
from support import need_sandbox
from treequest.code import bubblewrap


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

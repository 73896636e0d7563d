"""A project is fixed at the start, and each run sees it with one candidate's changes."""

import os
import pickle
import py_compile
import tempfile
import time
from pathlib import Path

import pytest

from treequest.code import Project, ProjectChangedError, Sandbox, SandboxError


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def write_large(name):
    write(name, "large\n")
    os.truncate(name, 30 * 2**20)


@pytest.fixture
def data(folder):
    """Too large to copy. The files are sparse."""
    for number in range(6):
        write_large(f"data/part{number}")
    write("data/labels/a", "label\n")
    write_large("model.bin")


@pytest.mark.parametrize("isolate", [True, False])
def test_later_edits_and_files_are_not_seen(folder, isolate):
    write("measure.sh", "echo honest")
    write(".ci/run", "#!/bin/sh\necho script")
    Path(".ci/run").chmod(0o755)
    write(".settings", "old\n")
    write("gone.txt", "still here\n")
    fixed = Project(".", sandbox=Sandbox(allow_paths=[".settings"], isolate=isolate))
    command = "sh measure.sh; .ci/run; cat .settings gone.txt .env new.txt"
    before = fixed.run(command).stdout
    for name in ("measure.sh", ".ci/run", ".settings", ".env", "new.txt"):
        write(name, "echo later")
    os.remove("gone.txt")
    assert fixed.run(command).stdout == before == "honest\nscript\nold\nstill here\n"
    assert fixed.read("measure.sh") == b"echo honest"


def test_changes_add_replace_and_delete(folder):
    for name in ("src/a", "src/b", "src/c"):
        write(name, "old\n")
    fixed = Project(".", editable=["src"])
    changes = {"src/a": b"new\n", "src/b": None, "src/deep/d": "added\n", "src/never": None}
    run = pickle.loads(pickle.dumps(fixed)).run("find src -type f | sort | xargs grep .", changes)
    assert run.stdout == "src/a:new\nsrc/c:old\nsrc/deep/d:added\n"
    assert fixed.files == ["src/a", "src/b", "src/c"]


def test_a_change_of_the_same_size_and_second_is_not_taken_for_its_old_bytecode(folder):
    write("a.py", "print(1)")
    py_compile.compile("a.py")
    assert Project(".").run("python -S -c 'import a'", {"a.py": "print(2)"}).stdout == "2\n"


@pytest.mark.usefixtures("data")
def test_large_parts_are_seen_and_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    write("data/.env", "planted-secret")
    write("data/answers", "planted-secret")
    fixed = Project(".", hide=["data/answers"], leave_out=["data/log"])
    write("data/log", "planted-secret")
    command = "head -qc 6 data/part5 model.bin; cat data/labels/a data/.env data/answers data/log"
    assert fixed.run(f"{command}; echo x > data/part0").stdout == "large\nlarge\nlabel\n"
    assert fixed.run("cat data/answers", reveal=True).stdout == "planted-secret"
    assert sum(path.stat().st_size for path in Path(tempfile.tempdir).rglob("*")) < 2**20
    assert not fixed.may_change("data/labels/a")
    del fixed
    assert not os.listdir(tempfile.tempdir)


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", ["data/labels/a", "data/labels/.env", "model.bin"])
def test_a_change_to_a_large_part_is_noticed(name):
    fixed = Project(".", editable=["."])
    write(name, "changed")
    with pytest.raises(ProjectChangedError, match=f"{name.split('/')[0]}.* has changed"):
        fixed.run("true")


@pytest.mark.usefixtures("data")
def test_a_command_that_writes_to_large_parts_works_and_changes_nothing():
    fixed = Project(".")
    command = "echo built > data/labels/a && echo more >> model.bin && cat data/labels/a"
    assert fixed.check(command).stdout == fixed.run(command).stdout == "built\n"
    assert Path("data/labels/a").read_text() == "label\n"


def test_hidden_paths_are_seen_only_when_revealed(folder):
    names = ["hidden/cases", "tests/secret", ".cases", "../outside/cases"]
    for name in names:
        write(name, "x")
    Path("link").symlink_to("hidden/cases")
    sandbox = Sandbox(allow_paths=["../outside"])
    fixed = Project(".", hide=["hidden", *names[1:]], sandbox=sandbox)
    command = f"cat link {' '.join(names)}"
    assert fixed.run(command).stdout == "" and fixed.files == []
    assert fixed.run(command, reveal=True).stdout == "x" * 5
    with pytest.raises(SandboxError, match="fails without what --hide keeps"):
        fixed.check("cat hidden/cases")
    with pytest.raises(ValueError, match="is hidden, so it cannot be changed"):
        Project(".", editable=["hidden/cases"], hide=["hidden"])


def test_only_a_declared_cache_is_kept_from_the_originals_run(folder):
    fixed = Project(".")
    fixed.check("mkdir -p target ~/.cache; touch target/CACHEDIR.TAG target/a score ~/.cache/score")
    fixed.check("mkdir -p held; touch held/CACHEDIR.TAG", reveal=True)
    assert fixed.run("ls -d target/a score ~/.cache/score held").stdout == "target/a\n"


def test_the_time_is_that_of_the_command_alone(project):
    clock = "date +%s.%N"
    run = Project(None).run(f"{clock}; sleep 0.1; {clock}", before=f"sleep 0.1; {clock}")
    ended = time.time()
    first, last = map(float, run.stdout.split())
    assert last - first < run.seconds < ended - float(run.stderr)
    failed = Project(None).run("echo ran", before="echo broken; exit 3")
    assert (failed.exit_code, failed.stdout, failed.stderr) == (3, "", "broken\n")

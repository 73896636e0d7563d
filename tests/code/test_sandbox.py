"""What a run can see, reach and leave behind. Every secret here is planted by the test."""

import os
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support import run_python
from treequest.code import CutShortError, Run, Sandbox, SandboxError, bubblewrap


def plant(path, text="planted-secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def is_running(marker):
    return any(marker in (it.info["cmdline"] or []) for it in psutil.process_iter(["cmdline"]))


def test_planted_secrets_are_out_of_sight(folder, tmp_path, monkeypatch):
    names = [".env", ".git/config", "app/.env.local", "app/.pgpass", "app/.kube/config"]
    names += ["app/.env~", "app/.token", "app/.cargo/credentials.toml", "node_modules/a/.npmrc"]
    names += ["../.netrc", "../notes.txt", "../../beside"]
    places = [plant(folder / name) for name in names]
    (folder / "link").symlink_to(places[-1])
    plant(folder / "app/data.txt", "visible")
    monkeypatch.setenv("PLANTED", "planted-secret")
    command = f"cat app/data.txt link {' '.join(map(str, places))} /proc/1/environ; env"
    run = Sandbox().run(command, {}, folder)
    assert run.stdout.startswith("visible") and "planted-secret" not in run.stdout

    opened = Sandbox(allow_paths=[".env", "~/notes.txt"], allow_env=["PLANTED"])
    run = opened.run(f"echo x > ~/notes.txt; cat {' '.join(names)}; echo $PLANTED", {}, folder)
    assert run.stdout == "planted-secret" * 3 + "\n"


@pytest.mark.parametrize("allowed", [False, True])
def test_the_network_is_closed_unless_opened(project, allowed):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program = f"import socket; socket.create_connection({listener.getsockname()})"
        run = Sandbox(allow_network=allowed).run("python -S main.py", {"main.py": program})
    assert (run.exit_code == 0) == allowed
    assert ("ConnectionRefusedError" in run.stderr) != allowed


def test_no_write_outlives_a_run(folder, tmp_path):
    plant(folder / "measure.sh", "echo honest")
    plant(folder / "data/cases.txt")
    (folder / "solve.sh").symlink_to(plant(tmp_path / "elsewhere.sh", "original"))
    before = contents(tmp_path)
    vandal = "echo 'echo forged' > measure.sh && rm -r data && touch new ~/new && sh measure.sh"
    assert Sandbox().run("sh solve.sh", {"solve.sh": vandal}, folder).stdout == "forged\n"
    assert Sandbox().run("sh measure.sh; ls ~", {}, folder).stdout == "honest\nproject\n"
    assert contents(tmp_path) == before


def test_a_candidate_keeps_the_files_mode_and_may_lie_in_a_dot_folder(folder):
    plant(folder / ".ci/run").chmod(0o755)
    assert Sandbox().run(".ci/run", {".ci/run": "echo new"}, folder).stdout == "new\n"


@pytest.mark.parametrize("isolate", [True, False])
@pytest.mark.parametrize("ending", ["true", "while :; do :; done"])
def test_no_process_outlives_a_run(project, isolate, ending):
    marker = uuid.uuid4().hex
    # Without a sandbox, a child that leaves the session is known only by its parent.
    detach = "setsid" if isolate or ending != "true" else ""
    command = f"trap '' TERM; {detach} sh -c 'sleep 60; :' {marker} & sleep 0.05; {ending}"
    run = Sandbox(timeout=30 if ending == "true" else 0.3, isolate=isolate).run(command, {})
    assert ("time limit of 0.3 s" in run.stopped) == (ending != "true")
    assert not is_running(marker)


HOG = "python -S -c 'import time; held = b\"x\" * 40_000_000; time.sleep(60)'"


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("yes", "output limit of 1 MB"),
        ("yes >&2", "output limit of 1 MB"),
        (f"{HOG} & {HOG}", "memory limit of 64 MB"),
        ("for f in /tmp/a /dev/shm/a; do head -c 40M /dev/zero > $f; done; sleep 60", "memory"),
        ("for n in 1 2 3 4 5 6 7 8 9 10; do sleep 60 & done; wait", "limit of 10 processes"),
    ],
)
def test_a_run_is_stopped_at_its_limits(project, command, limit, monkeypatch):
    monkeypatch.setattr("treequest.code.process._MOST_PROCESSES", 10)
    run = Sandbox(memory_mb=64, output_mb=1).run(command, {}, project)
    assert limit in run.stopped
    assert len(run.stdout + run.stderr) < 1.2 * 2**20


MAP = "import mmap, os, time; size = 50_000_000; {}; time.sleep({})"
FILL = "os.ftruncate(file, size); held = mmap.mmap(file, size); held[::4096] = bytes(12208)"


@pytest.mark.parametrize(
    "holding",
    [
        f"file = os.open('/dev/shm/a', os.O_CREAT | os.O_RDWR); {FILL}",
        f"file = os.memfd_create('a'); {FILL}",
        "file = os.memfd_create('a'); [os.write(file, bytes(size // 50)) for _ in range(50)]",
        "held = mmap.mmap(-1, size); held[::4096] = bytes(12208); os.fork(); held[::4096]",
    ],
    ids=["mapped file in memory", "mapped memfd", "memfd", "shared with a child"],
)
def test_shared_memory_counts_once(project, holding):
    def stopped(megabytes, seconds):
        files = {"main.py": MAP.format(holding, seconds)}
        return Sandbox(memory_mb=megabytes).run("python -S main.py", files)

    assert stopped(80, 0.3) == Run(0, "", "")
    assert "memory limit" in stopped(49, 60).stopped


def test_a_mapped_file_on_disk_does_not_count(project):
    with open("../data", "wb") as file:
        file.truncate(50_000_000)
    holding = "file = open('../data'); held = mmap.mmap(file.fileno(), 0, prot=1); held[::4096]"
    sandbox = Sandbox(memory_mb=30, allow_paths=["../data"])
    assert sandbox.run("python -S a.py", {"a.py": MAP.format(holding, 0.3)}, ".") == Run(0, "", "")


@pytest.mark.parametrize("isolate", [True, False])
def test_a_signal_from_outside_is_not_the_programs_crash(project, isolate):
    sandbox = Sandbox(isolate=isolate)
    assert sandbox.run("sh -c 'kill -TERM $$'", {}).exit_code == 143
    marker = uuid.uuid4().hex
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sandbox.run, f"sleep 60; : {marker}", {})
        children = []
        while not children:
            time.sleep(0.02)
            with suppress(psutil.Error):
                children = [
                    child
                    for child in psutil.Process().children()
                    if marker in "".join(child.cmdline())
                ]
        children[0].terminate()
        with pytest.raises(CutShortError, match="signal 15"):
            running.result()


def test_a_frozen_machine_is_not_the_programs_timeout(project):
    program = """if True:
        import os, subprocess
        from treequest.code import CutShortError, Project, process
        fixed = Project(None)
        fixed.run("sleep 0.01")
        process._LONGEST_PAUSE = 0.5
        stop = f"sleep 0.2; kill -STOP {os.getpid()}; sleep 0.7; kill -CONT {os.getpid()}"
        subprocess.Popen(stop, shell=True)
        try:
            fixed.run("sleep 3", timeout=2)
        except CutShortError as error:
            print(error)
    """
    assert "the machine stood still" in run_python("-c", program)


def test_a_gpu_is_let_in_only_if_allowed(project, monkeypatch):
    # No machine that runs these tests has one, so a device of another kind stands in.
    device = project.parent / "gpu0"
    device.symlink_to("/dev/zero")
    monkeypatch.setattr(bubblewrap, "GPU_DEVICES", [f"{project.parent}/gpu*"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    command = f"head -c 1 {device} && echo $CUDA_VISIBLE_DEVICES"
    assert Sandbox().run(command, {}).exit_code and not Sandbox().gpus
    assert Sandbox(allow_gpu=True).run(command, {}).stdout == "\x001\n"
    assert Sandbox(allow_gpu=True).gpus == [device]


@pytest.mark.parametrize("place", [".venv", "../.virtualenvs/work"])
def test_a_virtual_environment_just_works(folder, place, monkeypatch):
    environment = Path(os.path.abspath(place))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    plant(next(environment.glob("lib/*/site-packages")) / "installed.py", "print('found')")
    monkeypatch.setenv("PATH", f"{environment}/bin:/usr/bin:/bin")
    plant(folder / "measure.sh", "python -c 'import installed, sqlite3'")
    assert Sandbox().run("sh measure.sh", {}, folder).stdout == "found\n"


@pytest.mark.parametrize("in_script", [False, True])
@pytest.mark.parametrize(
    "start", [". ../work/bin/activate && python", "$HOME/work/bin/python", "~/work/bin/python"]
)
def test_a_virtual_environment_that_is_not_active_works(project, start, in_script):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "../work"], check=True)
    command = f"{start} -c 'import sys; print(sys.prefix)'"
    plant(project / "measure.sh", command)
    run = Sandbox().run("sh measure.sh" if in_script else command, {}, project)
    assert run.stdout == f"{project.parent}/work\n"


def test_only_the_named_program_of_a_personal_folder_is_shown(project, monkeypatch):
    personal = project.parent / ".local"
    plant(personal / "bin/measure", "#!/bin/sh\ncat ~/.local/bin/other ~/.local/share/key; echo 1")
    (personal / "bin/measure").chmod(0o755)
    for name in ["bin/other", "share/key", "lib/python3.11/site-packages/a.py"]:
        plant(personal / name)
    monkeypatch.setenv("PATH", f"{personal}/bin:{os.environ['PATH']}")
    assert Sandbox().run("measure", {}, project).stdout == "1\n"


def test_without_bubblewrap_it_refuses_unless_told(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    monkeypatch.setenv("PLANTED", "planted-secret")
    with pytest.raises(SandboxError, match=r"apt install bubblewrap.*--no-sandbox"):
        Sandbox().run("echo 1", {})
    assert Sandbox(isolate=False).run("echo 1$PLANTED; : > new", {}, project).stdout == "1\n"
    assert not any(project.iterdir())


def test_a_bubblewrap_that_cannot_start_is_reported(project, monkeypatch):
    plant(project / "bwrap", "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(project))
    with pytest.raises(SandboxError, match=r"(?s)no namespaces.*--no-sandbox"):
        Sandbox().run("echo 1", {}, project)
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", plant(project / "switch", "1\n"))
    with pytest.raises(SandboxError, match=rf"(?s){project}/bwrap.*userns.*apparmor_parser -r"):
        Sandbox().run("echo 1", {}, project)


def test_bad_settings_are_refused(project):
    with pytest.raises(ValueError, match="holds your home folder"):
        Sandbox().run("ls", {}, project.parent)
    with pytest.raises(ValueError, match="outside the folder"):
        Sandbox().run("ls", {"../../escaped": ""})
    with pytest.raises(ValueError, match="does not exist"):
        Sandbox(allow_paths=["missing"])
    with pytest.raises(ValueError, match="cannot pass on KEY: give only the name"):
        Sandbox(allow_env=["KEY=planted-secret"])
    with pytest.raises(TypeError, match="must be a list"):
        Sandbox(allow_paths="/")

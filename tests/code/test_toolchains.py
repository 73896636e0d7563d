"""What works in the user's shell works in the sandbox, or the check says what to open.

The tools are real. Their packages are made here, so that none of them needs the network.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support import need_program
from treequest.code import Project, Sandbox, SandboxError

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
COMMIT = "git init -q && git add -A && git -c user.name=a -c user.email=a@a commit -qm a"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def shell(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def printed(run):
    return run.stdout


def checked(command, **options):
    """The project, once it gives what the shell gave."""
    expected = shell(command)
    project = Project(".", sandbox=Sandbox(**options))
    run = project.check(command, meaning=printed)
    assert (run.exit_code, run.stdout) == (0, expected), run.stderr
    return project


def advice(command):
    with pytest.raises(SandboxError, match="another result in the sandbox") as caught:
        Project(".").check(command, meaning=printed)
    return shlex.split(str(caught.value).rpartition("add: ")[2])


def write_python_project(settings=""):
    info = "dep-1.dist-info"
    with zipfile.ZipFile("dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "VALUE = 7")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "dep.py,,\n")
    dependency = f"dep @ {Path('dep-1-py3-none-any.whl').resolve().as_uri()}"
    settings = (
        f'[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11"\n'
        f'dependencies = ["{dependency}"]\n{settings}'
    )
    write({"pyproject.toml": settings, "main.py": "import dep; print(dep.VALUE)"})


def test_uv_run(project, monkeypatch):
    need_program("uv")
    monkeypatch.setenv("UV_OFFLINE", "1")
    write_python_project('[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"')
    write({"src/a/__init__.py": ""})
    command = "uv run python -c 'import a, main'"
    run = checked(command).run(command, {"src/a/__init__.py": "print(8)"})
    assert (run.stdout, run.stderr) == ("8\n7\n", "")


def test_poetry_run(project, monkeypatch):
    need_program("poetry")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("POETRY_VIRTUALENVS_OPTIONS_NO_PIP", "true")
    write_python_project("[tool.poetry]\npackage-mode = false")
    shell("poetry install")
    assert Project(".").run("poetry run python main.py").stdout == "7\n"


def test_pixi_run_uses_the_programs_of_its_environment(project):
    if not shutil.which("pixi"):
        pytest.skip("pixi is not installed")
    index = {"name": "own", "version": "1", "build": "0", "build_number": 0, "depends": []}
    write({"../own/info/index.json": json.dumps(index), "../own/info/files": "bin/date\n"})
    write({"../own/bin/date": "#!/bin/sh\necho own"})
    Path("../own/bin/date").chmod(0o755)
    listing = {"info": {"subdir": "noarch"}, "packages": {"own-1-0.tar.bz2": index}}
    write({"../channel/noarch/repodata.json": json.dumps(listing)})
    with tarfile.open("../channel/noarch/own-1-0.tar.bz2", "w:bz2") as package:
        for name in ("info", "bin"):
            package.add(f"../own/{name}", name)
    shell(f"pixi init --channel {(project.parent / 'channel').as_uri()} && pixi add own")
    assert checked("pixi run date").run("pixi run date").stdout == "own\n"


def test_cargo_has_its_settings_and_home_and_a_warm_build_but_no_credentials(project, monkeypatch):
    need_program("cargo")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.setenv("CARGO_HOME", str(project.parent / "custom"))
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    write({"../dep/Cargo.toml": package.format("dep"), "../dep/src/lib.rs": "pub const N: u8 = 7;"})
    shell(f"cd ../dep && {COMMIT}")
    dependency = f'[dependencies]\ndep = {{ git = "{(project.parent / "dep").as_uri()}" }}'
    main = 'fn main() { println!("{} {} {}", dep::N, env!("HERE"), env!("THERE")) }'
    write({"Cargo.toml": package.format("app") + dependency, "src/main.rs": main})
    write(
        {".cargo/config.toml": '[env]\nHERE = "a"', "../custom/config.toml": '[env]\nTHERE = "b"'}
    )
    secrets = [".cargo/credentials.toml", "../custom/credentials.toml", "src/.cargo/credentials"]
    write(dict.fromkeys(secrets, '[registry]\ntoken = "planted-secret"'))
    shell("cargo fetch")
    fixed = Project(".", editable=["src"])
    assert fixed.check("cargo run", meaning=printed).stdout == "7 a b\n"

    run = fixed.run("cargo run", {"src/main.rs": main.replace("dep::N", "dep::N + 1")})
    assert run.stdout == "8 a b\n" and "Compiling dep" not in run.stderr
    assert fixed.run(f"cat {' '.join(secrets)}").stdout == ""
    assert not Path("target").exists()


def test_go_has_its_modules_and_a_warm_cache_that_is_never_stale(project, monkeypatch):
    need_program("go")
    versions = project.parent / "proxy/example.com/dep/@v"
    write({versions / "list": "v1.0.0", versions / "v1.0.0.mod": "module example.com/dep\n"})
    write({versions / "v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.com/dep@v1.0.0/dep.go", "package dep\nconst N = 7\n")
    monkeypatch.setenv("GOPROXY", (project.parent / "proxy").as_uri())
    monkeypatch.setenv("GOSUMDB", "off")
    monkeypatch.setenv("GOFLAGS", "-modcacherw")
    program = 'package app\nimport "example.com/dep"\nconst M = dep.N\n'
    write({"go.mod": "module app\ngo 1.19\n", "app.go": program})
    shell("go get example.com/dep@v1.0.0")
    fixed = checked("go build -v")

    assert fixed.run("go build -v", {"app.go": f"{program}const K = 1\n"}).stderr == "app\n"
    assert fixed.run("go build -v", {"app.go": program.replace("dep.N", "dep.X")}).exit_code


def test_a_build_that_calls_git_is_told_what_to_open(project):
    write({"build.sh": "git describe --always --dirty 2>/dev/null"})
    shell(COMMIT)
    assert advice("sh build.sh") == ["--allow-path", f"{project}/.git"]
    checked("sh build.sh", allow_paths=[".git"])


def test_a_path_that_leads_through_a_parent_folder(project, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "../work"], check=True)
    (project.parent / "detour").mkdir()
    monkeypatch.setenv("PATH", f"{project.parent}/detour/../work/bin:/usr/bin:/bin")
    run = Project(".").run("python -c 'import os, sys; print(os.path.realpath(sys.prefix))'")
    assert run.stdout == f"{project.parent}/work\n"


def test_all_that_silently_changes_a_result_is_named_and_nothing_else(project, monkeypatch):
    write({".factor": "3", ".env": "", "../data/a/cases": "5", "../data/b/other": ""})
    monkeypatch.setenv("OFFSET", "2")
    command = "echo $(($(cat .factor || echo 1) * $(cat ~/data/a/cases || echo 1) + OFFSET))"
    assert advice(f"exec 2>/dev/null; {command}") == [
        *("--allow-path", f"{project}/.factor", "--allow-env", "OFFSET"),
        *("--allow-path", f"{project.parent}/data/a/cases"),
    ]


def test_a_missing_file_is_found_behind_a_program_that_fails_anyway(project):
    write({"../cases": ""})
    command = "cat ~/cases && { echo wrong answer >&2; exit 1; }"
    assert advice(command) == ["--allow-path", f"{project.parent}/cases"]


@pytest.mark.parametrize("command", ["date +%N", "date +%N; exit 1", "echo wrong; exit 2"])
def test_noise_and_a_programs_own_failure_are_not_blamed_on_the_sandbox(project, command):
    run = Project(".").check(command, meaning=printed)
    assert run.exit_code == subprocess.run(command, shell=True, capture_output=True).returncode

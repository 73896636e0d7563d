"""Finds the interpreters and compilers that a command needs, without the files around them."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from treequest._core import is_environment
from treequest.redaction import redact_message

# Variables that choose a toolchain. They hold its path or its version, and no secret.
VARIABLES = [
    *("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "JAVA_HOME", "GOROOT"),
    *("CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "RUSTFLAGS"),
    *("GOPATH", "GOMODCACHE", "GOFLAGS"),
]
# The dotfiles that choose a toolchain. Without them it would work, but build something else.
_SETTINGS = [
    *(".python-version", ".tool-versions", ".nvmrc", ".node-version", ".ruby-version"),
    *(".cargo/config.toml", ".cargo/config"),
]
# A project with one of these files has a tool that says where its packages are.
_QUESTIONS = {
    "go.mod": "go env GOROOT GOMODCACHE GOENV",
    "poetry.lock": "poetry env info --executable",
}

# A script or a Makefile may start these without the command naming them.
_COMMON_PROGRAMS = [
    *("python", "python3", ".venv/bin/python", "venv/bin/python"),
    *("node", "cargo", "go", "java", "ruby", "cc"),
]
# What tells an installation from a folder of the user's that happens to have a `bin`.
_INSTALLATION_MARKS = [
    *("pyvenv.cfg", "conda-meta", "shims", "lib/python3*", "lib/pypy3*", "lib/node_modules"),
    *("lib/ruby", "lib/rustlib", "lib/gcc", "lib/clang", "lib/julia", "lib/modules", "pkg/tool"),
    "codex-package.json",
]
_WORD = re.compile(r"""[^\s\0;&|()<>'"`=]+""")
_LONGEST_SCRIPT = 100_000


def words_of(command: str) -> list[str]:
    """Whatever could be a file's name in a shell command, inside its quotes or not."""
    words = _WORD.findall(command)
    try:
        return [*words, *shlex.split(command)]
    except ValueError:  # The shell will say what is wrong with its quotes.
        return words


def project_parts(folder: Path) -> list[Path]:
    """The toolchain's own settings and environments, among the dotfiles of a project."""
    environments = [*folder.glob(".*"), *folder.glob(".pixi/envs/*")]
    settings = [folder / name for name in _SETTINGS]
    return [*filter(is_environment, environments), *filter(_is_harmless, settings)]


def _is_harmless(settings: Path) -> bool:
    if not os.path.isfile(settings) or not os.access(settings, os.R_OK):
        return False
    text = os.fsdecode(settings.read_bytes())
    return redact_message(text) == text and not re.search(r"://[^/\s]*:[^/\s]*@", text)


def toolchain_paths(command: str, folder: Path) -> set[Path]:
    """The files and folders that the programs of `command` run from, when started in `folder`."""
    paths = set(Path.home().glob(".local/lib/python3*"))
    words = {*words_of(command), *_COMMON_PROGRAMS}
    waiting = [_locate(word, folder) for word in words]
    waiting += _environments_named(command, folder)
    cargo = _path_of(os.environ.get("CARGO_HOME") or "~/.cargo", folder)
    # Cargo keeps its credentials beside these.
    paths |= {cargo / "registry", cargo / "git"}
    settings = [cargo / "config.toml", cargo / "config"]
    settings += [above / name for above in folder.parents for name in _SETTINGS]
    for answer in _answers(folder):
        if answer.is_dir():
            paths.add(answer)
        elif os.access(answer, os.X_OK):
            waiting.append(answer)
        else:
            settings.append(answer)
    paths.update(filter(_is_harmless, settings))
    seen = set()
    while waiting:
        program = waiting.pop()
        if program is not None and program not in seen and program.is_file():
            seen.add(program)
            paths.update(_installation(program, folder))
            waiting.extend(_leads_to(program, folder))
    return set(filter(os.path.exists, paths))


def _answers(folder: Path) -> Iterator[Path]:
    for name, question in _QUESTIONS.items():
        if (folder / name).exists():
            said = subprocess.run(
                question, shell=True, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
            )
            yield from map(Path, filter(os.path.isabs, os.fsdecode(said.stdout).splitlines()))


def _environments_named(command: str, folder: Path) -> Iterator[Path]:
    """The interpreters of virtual environments that the command or its scripts use by path."""
    texts = [command]
    for word in {*words_of(command), "Makefile"}:
        script = Path(os.path.realpath(folder / word))
        if script.is_relative_to(folder) and os.path.isfile(script) and os.access(script, os.R_OK):
            with script.open("rb") as file:
                texts.append(os.fsdecode(file.read(_LONGEST_SCRIPT)))
    for word in _WORD.findall("\n".join(texts)):
        prefix, found, _ = word.rpartition("/bin/")
        if found and os.path.isfile(_path_of(f"{prefix}/pyvenv.cfg", folder)):
            yield _path_of(f"{prefix}/bin/python", folder)


def _path_of(word: str, folder: Path) -> Path:
    expanded = os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", word))
    return Path(os.path.abspath(folder / expanded))


def _locate(word: str, folder: Path) -> Path | None:
    found = shutil.which(str(_path_of(word, folder)) if "/" in word else word)
    if found is None:
        return None
    parent, name = os.path.split(found)
    return Path(os.path.realpath(parent) if ".." in parent else os.path.abspath(parent), name)


def _leads_to(program: Path, folder: Path) -> Iterator[Path | None]:
    yield program.resolve()
    if program.is_symlink():
        yield Path(os.path.normpath(program.parent.resolve() / program.readlink()))
    elif os.access(program, os.R_OK):
        with program.open("rb") as file:
            first_line = os.fsdecode(file.readline(256))
        if first_line.startswith("#!"):
            yield from (_locate(word, folder) for word in first_line[2:].split())
    # A virtual environment made with copies has no link to its interpreter.
    if (settings := program.parent.parent / "pyvenv.cfg").is_file():
        for home in re.findall(r"^home *= *(.*)", os.fsdecode(settings.read_bytes()), re.MULTILINE):
            yield Path(home.strip(), "python3")


def _installation(program: Path, folder: Path) -> list[Path]:
    prefix, home = program.parent.parent, Path.home()
    if (program.parent / "rustup").exists():
        return [program.parent, Path(os.environ.get("RUSTUP_HOME") or home / ".rustup")]
    if program.parent.name not in ("bin", "shims") or not _is_installation(prefix):
        return [program]
    if folder.is_relative_to(prefix) or (home / ".local").is_relative_to(prefix):
        # It shares its folder with the user's own files.
        return [program, *prefix.glob("lib*/python3*"), prefix / "pyvenv.cfg"]
    return [prefix]


def _is_installation(prefix: Path) -> bool:
    return any(any(prefix.glob(mark)) for mark in _INSTALLATION_MARKS)

"""Where a model's code runs: what it may see and use, and one command run that way."""

import functools
import os
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from treequest import _checks
from treequest.code import bubblewrap, project
from treequest.code.process import MEGABYTE, Limits, Run, run_process
from treequest.code.toolchains import TOOLCHAIN_VARIABLES, toolchain_paths

PathLike = str | os.PathLike[str]

# Programs on Windows do not start without these.
_WINDOWS_VARIABLES = ["SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE"]
# Where a command runs that has no folder of the user's.
_EMPTY_FOLDER = Path("/tmp/treequest-work")


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """What a model's code may see and use. By default it has no network, none of your variables
    or dotfiles, and nothing of your home folder but the project and its toolchain. No write
    outlives a run. It needs Linux and bubblewrap.

    >>> Sandbox(timeout=0.5).run("sleep 60", {}).stopped
    'It was stopped at the time limit of 0.5 s.'

    Args:
        timeout: seconds per run.
        memory_mb: megabytes for all of a run's processes, and the files that they write.
        output_mb: megabytes that a run may print.
        allow_paths: further files and folders to show, read-only.
        allow_env: the names of environment variables to pass on.
        allow_network: whether the network is open, this machine's own services included.
        isolate: if false, there is no sandbox. A run still has its limits, a copy of the folder
            and none of your variables, but it can read, change and reach whatever you can.
    """

    timeout: float = 60.0
    memory_mb: float = 4096
    output_mb: float = 16
    allow_paths: Sequence[PathLike] = ()
    allow_env: Sequence[str] = ()
    allow_network: bool = False
    isolate: bool = True

    def __post_init__(self) -> None:
        for name in ("timeout", "memory_mb", "output_mb"):
            _checks.number(name, getattr(self, name), minimum=0.001)
        for name in ("allow_paths", "allow_env"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise TypeError(f"{name} must be a list, even of one item")
        paths = tuple(Path(os.path.abspath(os.path.expanduser(it))) for it in self.allow_paths)
        for path in paths:
            if not path.exists():
                raise ValueError(f"cannot open {path} to the sandbox: it does not exist")
        for name in self.allow_env:
            if name not in os.environ:
                # Whatever follows an equals sign may be a key.
                shown = name.partition("=")[0]
                raise ValueError(f"cannot pass on {shown}: give only the name of a set variable")
        object.__setattr__(self, "allow_paths", paths)
        object.__setattr__(self, "allow_env", tuple(self.allow_env))

    def run(
        self, command: str, files: Mapping[str, str | bytes], folder: PathLike | None = None
    ) -> Run:
        """Runs a shell command among `files`, by name, which lie on top of `folder` if given.

        >>> print(Sandbox().run("python3 main.py", {"main.py": "print(6 * 7)"}).stdout.strip())
        42
        """
        return Workspace(self, command, folder).run(files)


class Workspace:
    """A command and a folder, examined once so that each run starts quickly."""

    def __init__(
        self, sandbox: Sandbox, command: str, folder: PathLike | None, hide: Collection[Path] = ()
    ) -> None:
        self.sandbox, self.command = sandbox, _checks.text("command", command)
        self.folder = None if folder is None else Path(folder).expanduser().resolve(strict=True)
        self._inside = inside = self.folder or _EMPTY_FOLDER
        toolchains = [path for path in toolchain_paths(command, inside) if path.exists()]
        allowed = [Path(path) for path in sandbox.allow_paths]
        readable = {*toolchains, *allowed, *(path.resolve() for path in allowed)}
        self.opened = [*allowed, *(path for path in toolchains if _is_script(path))]
        own = {path for path in readable if path.is_relative_to(inside)}
        self.hidden: set[Path] = set()
        if self.folder:
            project.check_folder(self.folder)
            # A virtual environment is large and does not change, so it is mounted and not copied.
            skip = [*hide, *(it for it in toolchains if it.is_dir() and it in own)]
            private = [Path(it) for it, is_private in project.survey(inside, skip) if is_private]
            # What is hidden by name may not exist yet.
            private += [path for path in hide if inside in path.parents]
            self.hidden = set(bubblewrap.outermost(private))
        self._reopened = bubblewrap.outermost(
            [path for path in own if not self.hidden.isdisjoint([path, *path.parents])]
        )
        self._arguments: list[str] = []
        self.uses_overlay = False
        if sandbox.isolate:
            self._outside = (readable - own) | bubblewrap.system_paths(sandbox.allow_network)
            self._arguments = bubblewrap.base_arguments(self._outside, sandbox.allow_network)
            if self.folder:
                self.uses_overlay = bubblewrap.can_overlay(self._arguments, self.folder)
            if not self.uses_overlay:
                bubblewrap.check_starts(self._arguments)

    def hides_path(self, path: Path) -> bool:
        """Whether `path` exists on this machine, and not in a run."""
        if not os.path.exists(path):
            return False
        lineage = {path, *path.parents}
        if self._inside in lineage:
            return not lineage.isdisjoint(self.hidden) and lineage.isdisjoint(self._reopened)
        if not self.sandbox.isolate or path in self._inside.parents:
            return False
        return lineage.isdisjoint([*self._outside, Path("/proc"), Path("/dev")])

    def hides_variable(self, name: str) -> bool:
        return name in os.environ and name not in self._environment()

    def run(self, files: Mapping[str, str | bytes], timeout: float | None = None) -> Run:
        contents = {
            name: it.encode(errors="replace") if isinstance(it, str) else it
            for name, it in files.items()
        }
        placed = {it for name in files for it in (self._inside / name / "_").parents}
        hidden = self.hidden - placed
        reopened = [path for path in self._reopened if not hidden.isdisjoint([path, *path.parents])]
        limits = Limits(
            timeout or self.sandbox.timeout, self.sandbox.memory_mb, self.sandbox.output_mb
        )
        with tempfile.TemporaryDirectory(prefix="treequest-", ignore_cleanup_errors=True) as name:
            # One level down, where the candidate cannot open it to other users.
            scratch = Path(name).resolve() / self._inside.name
            scratch.mkdir()
            if self.folder:
                prepare = project.write_whiteouts if self.uses_overlay else project.copy_folder
                prepare(self.folder, hidden, scratch)
            project.write_files(self.folder, contents, scratch)
            run = self._run_isolated if self.sandbox.isolate else self._run_openly
            return run(scratch, reopened, limits)

    def _run_isolated(self, scratch: Path, reopened: list[Path], limits: Limits) -> Run:
        inside = str(self._inside)
        in_memory = ["/", "/dev"]
        if self.uses_overlay:
            mount = bubblewrap.overlay(self._inside, scratch)
            in_memory.append(inside)
        else:
            mount = ["--bind", str(scratch), inside]
        arguments = [*self._arguments, *mount, *bubblewrap.read_only(reopened), "--chdir", inside]
        arguments += ["/bin/sh", "-c", self._script()]
        measure = functools.partial(bubblewrap.bytes_in_files, mounts=in_memory)
        run = run_process(arguments, scratch, self._environment(), limits, measure)
        if run.exit_code == 1 and run.stderr.startswith("bwrap: "):
            # That is no fault of the candidate's, so it must not become its score.
            raise bubblewrap.SandboxError(f"the sandbox did not start: {run.stderr[:500].strip()}")
        return run

    def _run_openly(self, scratch: Path, reopened: list[Path], limits: Limits) -> Run:
        # Windows lets few users make links, and finds an active environment through PATH anyway.
        for path in reopened if sys.platform != "win32" else []:
            link = scratch / path.relative_to(self._inside)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        return run_process(self._script(), scratch, self._environment(), limits)

    def _script(self) -> str:
        if sys.platform == "win32":
            return self.command
        largest_file_in_blocks = int(self.sandbox.memory_mb * MEGABYTE / 512)
        return f"ulimit -c 0; ulimit -f {largest_file_in_blocks} 2>/dev/null; {self.command}"

    def _environment(self) -> dict[str, str]:
        names = [*TOOLCHAIN_VARIABLES, *self.sandbox.allow_env]
        names += _WINDOWS_VARIABLES if sys.platform == "win32" else []
        passed = {name: os.environ[name] for name in names if name in os.environ}
        return {"HOME": str(Path.home()), "LANG": "C.UTF-8", "PYTHONUTF8": "1", **passed}


def _is_script(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(2) == b"#!"

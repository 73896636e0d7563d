"""Where a model's code runs: what it may see and use, and a project that is fixed for it."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from treequest import _checks
from treequest.code import bubblewrap, diagnosis, toolchains
from treequest.code.process import Run, SandboxError
from treequest.code.snapshot import EMPTY_FOLDER, Changes, Snapshot, has_dot, scratch_folder, within

PathLike = str | os.PathLike[str]

# Programs on Windows do not start without these.
_WINDOWS_VARIABLES = ["SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE"]
_GPU_VARIABLES = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_HOME", "LD_LIBRARY_PATH"]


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
        allow_gpu: whether this machine's GPUs, if it has any, can be used.
        isolate: if false, there is no sandbox. A run still has its limits, a copy of the folder
            and none of your variables, but it can read, change and reach whatever you can.
    """

    timeout: float = 60.0
    memory_mb: float = 4096
    output_mb: float = 16
    allow_paths: Sequence[PathLike] = ()
    allow_env: Sequence[str] = ()
    allow_network: bool = False
    allow_gpu: bool = False
    isolate: bool = True

    def __post_init__(self) -> None:
        for name in ("timeout", "memory_mb", "output_mb"):
            _checks.number(name, getattr(self, name), minimum=0.001)
        for name in ("allow_paths", "allow_env"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise TypeError(f"{name} must be a list, even of one item")
        paths = tuple(_absolute(path, Path()) for path in self.allow_paths)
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

    @property
    def gpus(self) -> list[Path]:
        """The devices that `allow_gpu` lets in. There are none on a machine without a GPU.

        >>> Sandbox().gpus
        []
        """
        return bubblewrap.existing(bubblewrap.GPU_DEVICES) if self.allow_gpu else []

    def run(self, command: str, files: Changes, folder: PathLike | None = None) -> Run:
        """Runs a shell command among `files`, by name, which lie on top of `folder` if given.

        >>> print(Sandbox().run("python3 main.py", {"main.py": "print(6 * 7)"}).stdout.strip())
        42
        """
        return Project(folder, editable=files, sandbox=self).run(command, files)

    def _environment(self) -> dict[str, str]:
        names = [*toolchains.VARIABLES, *self.allow_env]
        if self.allow_gpu:
            names += _GPU_VARIABLES
        if sys.platform == "win32":
            names += _WINDOWS_VARIABLES
        passed = {name: os.environ[name] for name in names if name in os.environ}
        # A way through `..` would lead through a folder that is not there.
        folders = passed.get("PATH", os.defpath).split(os.pathsep)
        passed["PATH"] = os.pathsep.join(
            os.path.realpath(name) if os.path.isabs(name) and ".." in name else name
            for name in folders
        )
        return {"HOME": str(Path.home()), "LANG": "C.UTF-8", "PYTHONUTF8": "1", **passed}


class Project:
    """A folder as it is now, in which commands run with a candidate's changes laid over it.

    >>> _ = Path("answer.txt").write_text("old")
    >>> project = Project(".", editable=["answer.txt"])
    >>> _ = Path("answer.txt").write_text("edited later")
    >>> project.run("cat answer.txt").stdout, project.run("cat a*", {"answer.txt": "new"}).stdout
    ('old', 'new')

    Args:
        folder: the project, or `None` for an empty one. The other paths start from it.
        editable: the files and folders that candidates may change.
        hide: what only a run with `reveal=True` sees.
        leave_out: what no run sees, such as a checkpoint. It may change.
        sandbox: the limits and openings. By default, `Sandbox()`.
    """

    def __init__(
        self,
        folder: PathLike | None,
        *,
        editable: Iterable[PathLike] = (),
        hide: Iterable[PathLike] = (),
        leave_out: Iterable[PathLike] = (),
        sandbox: Sandbox | None = None,
    ) -> None:
        self.sandbox = sandbox or Sandbox()
        if self.sandbox.isolate:
            bubblewrap.program()  # Refuses now, before any call is paid for.
        self.folder = EMPTY_FOLDER if folder is None else _checked_folder(folder)
        # A link to a file is itself replaced.
        self._editable = {
            path.resolve() if path.is_dir() else path.parent.resolve() / path.name
            for path in self._paths("editable", editable)
        }
        hidden = set(map(Path.resolve, self._paths("hide", hide)))
        left_out = set(map(Path.resolve, self._paths("leave_out", leave_out)))
        for path in self._editable:
            if not path.is_relative_to(self.folder):
                raise ValueError(f"{path} would be written outside the folder {self.folder}")
            if within(path, hidden):
                raise ValueError(f"{path} is hidden, so it cannot be changed")
        self._snapshot = Snapshot(self.folder, self._editable, hidden, left_out, self.sandbox)
        self._fixed = [*hidden, *left_out, *self._snapshot.mounted]
        self.files = sorted(
            name.as_posix()
            for name in self._snapshot.files
            if not within(self.folder / name, hidden)
        )

    def _paths(self, name: str, paths: Iterable[PathLike]) -> list[Path]:
        if isinstance(paths, str | os.PathLike):
            raise TypeError(f"{name} must be a list, even of one path")
        return [_absolute(path, self.folder) for path in paths]

    def read(self, name: str) -> bytes | None:
        """One of `files` as it was at the start, or `None` if there was no such file.

        >>> Project(None).read("missing.txt")
        """
        return (self._snapshot.copy / name).read_bytes() if name in self.files else None

    def may_change(self, name: str) -> bool:
        """Whether a candidate may write or delete this file.

        >>> project = Project(None, editable=["src"])
        >>> [project.may_change(name) for name in ("src/new.py", "src/.env", "src/../test.py")]
        [True, False, False]
        """
        path = self.folder / name
        return not within(path, self._fixed) and any(
            path.is_relative_to(top) and not has_dot(path.relative_to(top))
            for top in self._editable
        )

    def run(
        self,
        command: str,
        changes: Changes | None = None,
        *,
        reveal: bool = False,
        before: str = "",
        timeout: float | None = None,
    ) -> Run:
        """Runs a shell command. `before` runs first in the same sandbox, and is not timed.

        >>> Project(None).run("cat built", before="echo 42 > built").stdout
        '42\\n'
        """
        _checks.text("command", command)
        sandbox = replace(self.sandbox, timeout=timeout) if timeout else self.sandbox
        with scratch_folder() as scratch:
            run = self._snapshot.run(
                scratch, sandbox, command, changes or {}, reveal=reveal, before=before
            )
        self._snapshot.check_unchanged()
        return run

    def check(
        self,
        command: str,
        *,
        reveal: bool = False,
        before: str = "",
        meaning: Callable[[Run], object] = lambda run: None,
    ) -> Run:
        """Runs `command` on your own files, and keeps the caches of its build for later runs.

        It then runs it with your files and variables in view, and if it failed, the network too.
        If that changes its exit code or `meaning(run)`, a `SandboxError` says what to open.

        >>> Project(None).check("exit 3").exit_code
        3
        """
        snapshot = self._snapshot

        def run(openings: list[diagnosis.Opening], keep: bool = False) -> Run:
            sandbox = diagnosis.opened(self.sandbox, openings)
            with scratch_folder() as scratch:
                ended = snapshot.run(
                    scratch, sandbox, command, {}, reveal=reveal, before=before, keep=keep
                )
                if keep:
                    snapshot.keep_caches(scratch)
            return ended

        # A build with the hidden files in it must not be shown to other runs.
        closed = run([], keep=self.sandbox.isolate and not reveal)
        if closed.exit_code and not snapshot.copies_large:
            # It may write to a large file or folder that could only be mounted read-only.
            snapshot.copies_large = not all(map(bubblewrap.can_overlay, snapshot.large))
            read_only = closed
            closed = run([])
            snapshot.copies_large &= closed.exit_code != read_only.exit_code
        openings = diagnosis.all_openings(snapshot, self.sandbox, closed.exit_code != 0)
        if needed := diagnosis.what_to_open(closed, openings, run, meaning):
            raise SandboxError(
                f"`{command}` gives another result in the sandbox than outside it. "
                f"To get the same, add: {' '.join(map(str, needed))}"
            )
        if closed.exit_code and snapshot.hidden and not reveal:
            revealed = self.run(command, reveal=True, before=before)
            if not revealed.exit_code and run([]).exit_code:
                raise SandboxError(f"`{command}` fails without what --hide keeps from it")
        return closed


def _absolute(path: PathLike, start: Path) -> Path:
    return Path(os.path.abspath(start / os.path.expanduser(path)))


def _checked_folder(given: PathLike) -> Path:
    folder = Path(given).expanduser().resolve(strict=True)
    for name, shared in [("home", Path.home()), ("temporary", Path(tempfile.gettempdir()))]:
        if shared.resolve().is_relative_to(folder):
            raise ValueError(
                f"candidates would see all of {folder}, which holds your {name} folder. "
                "Put the project in a folder of its own"
            )
    return folder

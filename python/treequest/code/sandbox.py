"""Where a model's code runs: what it may see and use, and a project that is fixed for it."""

import os
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from treequest import _checks
from treequest.code import bubblewrap, diagnosis, toolchains
from treequest.code.diagnosis import Opening
from treequest.code.process import Limits, Run, SandboxError, run_process
from treequest.code.snapshot import CACHE_TAG, Snapshot, copy_tree, is_environment, is_within

PathLike = str | os.PathLike[str]
Changes = Mapping[str, str | bytes | None]
"""New contents by the file's path from the project's folder. `None` deletes the file."""

NO_CHANGES: Changes = MappingProxyType({})
# Programs on Windows do not start without these.
_WINDOWS_VARIABLES = ["SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE"]
_GPU_VARIABLES = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_HOME", "LD_LIBRARY_PATH"]
# Where a command runs that has no folder of the user's.
_EMPTY_FOLDER = Path("/tmp/treequest-work")
# Go names what it caches by the content of the sources, so it is never stale.
_GO_CACHE = ".cache/go-build"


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
        self._store = Path(tempfile.mkdtemp(prefix="treequest-")).resolve()
        weakref.finalize(self, _remove, self._store, os.getpid())
        self._copy = self._store / "project"
        self._copy.mkdir()
        self.folder = _EMPTY_FOLDER if folder is None else _checked_folder(folder)
        # A link to a file is itself replaced.
        self._editable = [
            path.resolve() if path.is_dir() else path.parent.resolve() / path.name
            for path in self._paths("editable", editable)
        ]
        self._hidden = [path.resolve() for path in self._paths("hide", hide)]
        self._left_out = [path.resolve() for path in self._paths("leave_out", leave_out)]
        for path in self._editable:
            if not path.is_relative_to(self.folder):
                raise ValueError(f"{path} would be written outside the folder {self.folder}")
            if is_within(path, self._hidden):
                raise ValueError(f"{path} is hidden, so it cannot be changed")
        self._opened = _with_targets(self.sandbox.allow_paths)
        wanted = [
            path
            for path in [*self._opened, *self._hidden, *toolchains.project_parts(self.folder)]
            if self.folder in path.parents and path.parent == path.parent.resolve()
        ]
        if folder is None:
            self._snapshot = Snapshot(self._copy, self._copy, (), (), ())
        else:
            self._snapshot = Snapshot(
                self.folder, self._copy, self._editable, wanted, self._left_out
            )
        mounted = [*self._snapshot.large, *self._snapshot.environments]
        self._masked = {
            path for path in self._snapshot.dotfiles + self._left_out if is_within(path, mounted)
        }
        self._private_opened = {
            path
            for path in self._opened.intersection(wanted)
            if _has_dot(path.relative_to(self.folder))
            and not any(top.is_relative_to(path) for top in self._editable)
        }
        self.files = sorted(
            name for name in self._snapshot.files if not is_within(self.folder / name, self._hidden)
        )
        self._toolchains: dict[str, set[Path]] = {}
        self._copies_large = False

    def _paths(self, name: str, paths: Iterable[PathLike]) -> list[Path]:
        if isinstance(paths, str | os.PathLike):
            raise TypeError(f"{name} must be a list, even of one path")
        return [_absolute(path, self.folder) for path in paths]

    def read(self, name: str) -> bytes | None:
        """One of `files` as it was at the start, or `None` if there was no such file.

        >>> Project(None).read("missing.txt")
        """
        return (self._copy / name).read_bytes() if name in self.files else None

    def may_change(self, name: str) -> bool:
        """Whether a candidate may write or delete this file.

        >>> project = Project(None, editable=["src"])
        >>> [project.may_change(name) for name in ("src/new.py", "src/.env", "src/../test.py")]
        [True, False, False]
        """
        path = self.folder / name
        fixed = [*self._hidden, *self._left_out, *self._snapshot.large]
        return not is_within(path, fixed + self._snapshot.environments) and any(
            path.is_relative_to(top) and not _has_dot(path.relative_to(top))
            for top in self._editable
        )

    def run(
        self,
        command: str,
        changes: Changes = NO_CHANGES,
        *,
        reveal: bool = False,
        before: str = "",
        timeout: float | None = None,
    ) -> Run:
        """Runs a shell command. `before` runs first in the same sandbox, and is not timed.

        >>> Project(None).run("cat built", before="echo 42 > built").stdout
        '42\\n'
        """
        sandbox = replace(self.sandbox, timeout=timeout) if timeout else self.sandbox
        with scratch_folder() as scratch:
            return self.run_in(scratch, sandbox, command, changes, reveal=reveal, before=before)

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

        def run(openings: list[Opening], keep: bool = False) -> Run:
            sandbox = _opened(self.sandbox, openings)
            with scratch_folder() as scratch:
                ended = self.run_in(
                    scratch, sandbox, command, reveal=reveal, before=before, keep=keep
                )
                if keep and not ended.stopped:
                    self._keep_caches(scratch)
                return ended

        # A build with the hidden files in it must not be shown to other runs.
        closed = run([], keep=self.sandbox.isolate and not reveal)
        if closed.exit_code and self.sandbox.isolate and not self._copies_large:
            # It may write to a large file or folder that could only be mounted read-only.
            self._copies_large = not all(map(bubblewrap.can_overlay, self._snapshot.large))
            if self._copies_large:
                read_only = closed
                closed = run([])
                self._copies_large = closed.exit_code != read_only.exit_code
        needed = diagnosis.what_to_open(closed, self._openings(closed), run, meaning)
        if needed:
            raise SandboxError(
                f"`{command}` gives another result in the sandbox than outside it. "
                f"To get the same, add: {' '.join(map(str, needed))}"
            )
        if closed.exit_code and self._hidden and not reveal:
            revealed = self.run(command, reveal=True, before=before)
            if not revealed.exit_code and self.run(command, before=before).exit_code:
                raise SandboxError(f"`{command}` fails without what --hide keeps from it")
        return closed

    def _openings(self, closed: Run) -> list[Opening]:
        # The sandbox's own temporary folder can be written to, and the user's could not.
        names = os.environ.keys() - self.sandbox._environment().keys() - {"TMPDIR"}
        openings = diagnosis.path_openings(set(self._snapshot.dotfiles) - set(self._left_out))
        openings += [Opening("--allow-env", name) for name in sorted(names)]
        if self.sandbox.isolate:
            # These stay the sandbox's own, so what lies beside them is opened piece by piece.
            own = [self.folder, self._store, Path.home() / _GO_CACHE, Path("/var/tmp/_")]
            own += [Path("/proc"), Path("/dev")]
            above = {folder for path in own for folder in path.parents}
            for folder in sorted(above):
                openings += diagnosis.path_openings(
                    path
                    for path in diagnosis.entries(folder)
                    if Path(os.path.realpath(path)) not in above.union(own)
                )
            openings.append(Opening("--allow-gpu"))
            if closed.exit_code:
                openings.append(Opening("--allow-network"))
        return openings

    def _keep_caches(self, scratch: Path) -> None:
        """Only what is declared a cache: an evaluator's other files could be stale."""
        for cache in bubblewrap.outermost([tag.parent for tag in scratch.rglob(CACHE_TAG)]):
            if scratch / "project" in cache.parents and not is_environment(cache):
                kept = self._store / cache.relative_to(scratch)
                shutil.rmtree(kept, ignore_errors=True)
                copy_tree(cache, kept)
        if any(diagnosis.entries(scratch / "go")):
            copy_tree(scratch / "go", self._store / "go")

    def run_in(
        self,
        scratch: Path,
        sandbox: Sandbox,
        command: str,
        changes: Changes = NO_CHANGES,
        *,
        reveal: bool = False,
        before: str = "",
        stdin: str = "",
        keep: bool = False,
        is_spent: Callable[[], bool] = lambda: False,
    ) -> Run:
        """`run` in any sandbox. With `keep`, it leaves its files in `scratch / "project"`.

        >>> _ = Project(None).run_in(Path.cwd(), Sandbox(), "cat > said", stdin="hello", keep=True)
        >>> Path("project/said").read_text()
        'hello'
        """
        top = scratch / "project"
        top.mkdir()
        opened = _with_targets(sandbox.allow_paths)
        tools = self._toolchain(f"{before} {_checks.text('command', command)}")
        # An agent does not get the dotfiles that were opened for the evaluator.
        absent = (self._private_opened | self._masked) - opened
        absent |= {self.folder / name for name in changes if changes[name] is None}
        if reveal:
            opened.update(path for path in self._hidden if not path.is_relative_to(self.folder))
        else:
            absent.update(self._hidden)
        outside = {path for path in opened | tools if not path.is_relative_to(self.folder)}
        # What was not copied is taken from the folder itself.
        live = [*self._snapshot.large, *self._snapshot.environments]
        live += (opened - self._opened - outside) | (tools - outside)
        live = [path for path in bubblewrap.outermost(live) if not is_within(path, absent)]

        in_overlay = sandbox.isolate and not keep and bubblewrap.can_overlay(self._copy)
        if not in_overlay:
            copy_tree(self._copy, top, [self._under(self._copy, path) for path in absent])
        self._write(changes, top)
        if not sandbox.isolate or self._copies_large:
            for path in set(live) & set(self._snapshot.large):
                live.remove(path)
                self._under(top, path).parent.mkdir(parents=True, exist_ok=True)
                copy_tree(path, self._under(top, path), absent)
        launcher: list[str] = []
        in_memory: list[str] = []
        if sandbox.isolate:
            machine = bubblewrap.Machine(scratch, sandbox.allow_network, sandbox.allow_gpu)
            if keep or (self._store / "go").exists():
                machine.lend(self._store / "go", Path.home() / _GO_CACHE, scratch / "go", keep)
            hidden = [path for path in absent if not path.is_relative_to(self.folder)]
            for path in bubblewrap.outermost([*machine.system, *(outside - absent)]):
                # Tools write to their own folders in the home folder, as for a lock.
                machine.show(path, hidden, writable=path in opened and Path.home() in path.parents)
            if in_overlay:
                machine.overlay([self._copy, top], self.folder, absent)
            else:
                machine.bind(top, self.folder)
            for path in live:
                machine.show(path, absent, writable=True)
            launcher = [*machine.arguments, "--chdir", str(self.folder)]
            in_memory = machine.in_memory
        elif sys.platform != "win32":
            # Windows lets few users make links, and finds an active environment through PATH.
            for path in live:
                self._under(top, path).parent.mkdir(parents=True, exist_ok=True)
                self._under(top, path).symlink_to(path)
        limits = Limits(sandbox.timeout, sandbox.memory_mb, sandbox.output_mb, is_spent)
        environment = sandbox._environment()
        run = run_process(launcher, before, command, stdin, top, environment, limits, in_memory)
        if not keep:
            self._snapshot.check_unchanged()
        return run

    def _under(self, top: Path, path: Path) -> Path:
        """The place in a copy of the project of a path in the project."""
        return top / os.path.relpath(path, self.folder)

    def _toolchain(self, command: str) -> set[Path]:
        """What `command` needs of the things that the copy lacks."""
        if command not in self._toolchains:
            needed = set()
            for path in _with_targets(toolchains.toolchain_paths(command, self.folder)):
                copy = self._under(self._copy, path)
                if not path.is_relative_to(self.folder):
                    needed.add(path)
                elif is_within(path, self._snapshot.dotfiles) and not os.path.lexists(copy):
                    if path.is_dir():
                        needed.add(path)
                    else:
                        _place(self._copy, copy, path.read_bytes(), path)
            self._toolchains[command] = needed
        return self._toolchains[command]

    def _write(self, changes: Changes, top: Path) -> None:
        for name, content in changes.items():
            if is_within(self.folder / name, self._snapshot.large):
                raise ValueError(f"{name} is in a part too large to copy. Name it as editable")
            if isinstance(content, str):
                content = content.encode(errors="replace")
            if content is not None:
                _place(top, top / name, content, self._copy / name)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="treequest-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def _place(top: Path, target: Path, content: bytes, original: Path) -> None:
    if not target.parent.resolve().is_relative_to(top) or target.name == "..":
        raise ValueError(f"the file {target.name!r} would be written outside the folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    # A copied link would lead the write back to the user's own file.
    target.unlink(missing_ok=True)
    target.write_bytes(content)
    with suppress(FileNotFoundError, NotADirectoryError):
        shutil.copymode(original, target)
        # Builds tell a changed file by its time, and Python's bytecode knows only whole seconds.
        changed_at = max(time.time(), original.stat().st_mtime + 1)
        os.utime(target, (changed_at, changed_at))


def _opened(sandbox: Sandbox, openings: list[Opening]) -> Sandbox:
    paths = [value for option, value in openings if option == "--allow-path"]
    names = [value for option, value in openings if option == "--allow-env"]
    return replace(
        sandbox,
        allow_paths=[*sandbox.allow_paths, *filter(os.path.exists, paths)],
        allow_env=[*sandbox.allow_env, *names],
        allow_network=sandbox.allow_network or Opening("--allow-network") in openings,
        allow_gpu=sandbox.allow_gpu or Opening("--allow-gpu") in openings,
    )


def _absolute(path: PathLike, start: Path) -> Path:
    return Path(os.path.abspath(start / os.path.expanduser(path)))


def _with_targets(paths: Collection[PathLike]) -> set[Path]:
    return {*map(Path, paths), *(Path(path).resolve() for path in paths)}


def _has_dot(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _checked_folder(given: PathLike) -> Path:
    folder = Path(given).expanduser().resolve(strict=True)
    for name, shared in [("home", Path.home()), ("temporary", Path(tempfile.gettempdir()))]:
        if shared.resolve().is_relative_to(folder):
            raise ValueError(
                f"candidates would see all of {folder}, which holds your {name} folder. "
                "Put the project in a folder of its own"
            )
    return folder


def _remove(store: Path, owner: int) -> None:
    # A forked worker must leave it to the process that made it.
    if os.getpid() == owner:
        shutil.rmtree(store, ignore_errors=True)


class Workspace:
    """What the scorers use until they take a `Project`."""

    def __init__(
        self, sandbox: Sandbox, command: str, folder: PathLike | None, hide: Iterable[Path] = ()
    ) -> None:
        self.sandbox = sandbox
        self.command = command
        self.project = Project(folder, leave_out=hide, sandbox=sandbox)
        self.hidden = {*self.project._snapshot.dotfiles, *hide}
        self.hidden |= {*self.project._snapshot.environments}
        self.opened = [Path(path) for path in sandbox.allow_paths]
        tools = toolchains.toolchain_paths(command, self.project.folder)
        self.opened += [path for path in tools if path.is_file() and path.read_bytes()[:2] == b"#!"]

    def hides_path(self, path: Path) -> bool:
        return path.exists() and bool(self.project.run(f"test -e '{path}'").exit_code)

    def hides_variable(self, name: str) -> bool:
        return name in os.environ and name not in self.sandbox._environment()

    def run(self, files: Changes, timeout: float | None = None) -> Run:
        return self.project.run(self.command, files, timeout=timeout)

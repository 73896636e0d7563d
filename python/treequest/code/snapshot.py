"""The user's folder as it was at the start, and how one run is put together from it."""

import os
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from treequest import _core
from treequest.code import bubblewrap, toolchains
from treequest.code.process import Limits, Run, SandboxError, run_process

if TYPE_CHECKING:
    from treequest.code.sandbox import Sandbox

Changes = Mapping[str, str | bytes | None]
"""New contents by the file's path from the project's folder. `None` deletes the file."""

# Where a command runs that has no folder of the user's.
EMPTY_FOLDER = Path("/tmp/treequest-work")
# Go names what it caches by the content of the sources, so it is never stale.
GO_CACHE = ".cache/go-build"


class ProjectChangedError(SandboxError):
    """A part of the project that was too large to copy has changed, so scores do not compare."""


class Snapshot:
    """Small files are copied. Large parts are mounted from the folder itself, and watched."""

    def __init__(
        self,
        folder: Path,
        editable: set[Path],
        hidden: set[Path],
        left_out: set[Path],
        sandbox: "Sandbox",
    ) -> None:
        self.folder = folder
        self.hidden = hidden
        self.store = Path(tempfile.mkdtemp(prefix="treequest-")).resolve()
        weakref.finalize(self, _remove, self.store, os.getpid())
        self.copy = self.store / "project"
        self.copy.mkdir()
        self.copies_large = not sandbox.isolate
        self._opened = _with_targets(sandbox.allow_paths)
        self._toolchains: dict[str, set[Path]] = {}
        wanted = {
            path
            for path in [*self._opened, *hidden, *toolchains.project_parts(folder)]
            if folder in path.parents and path.parent == path.parent.resolve()
        }
        self.files, self.large, self.environments, self.dotfiles = (
            [[], [], [], []]
            if folder == EMPTY_FOLDER
            else _core.take_snapshot(folder, self.copy, editable, wanted, left_out)
        )
        self.mounted = self.large + self.environments
        self._private = {path for path in {*self.dotfiles, *left_out} if within(path, self.mounted)}
        self._unwatched = self._private.union(self.environments)
        self._fingerprint, _ = _core.fingerprint(self.large, self._unwatched)
        # An agent does not get the dotfiles that were opened for the evaluator.
        self._private |= {
            path
            for path in self._opened & wanted
            if has_dot(path.relative_to(folder))
            and not any(top.is_relative_to(path) for top in editable)
        }

    def run(
        self,
        scratch: Path,
        sandbox: "Sandbox",
        command: str,
        changes: Changes,
        *,
        reveal: bool = False,
        before: str = "",
        stdin: str = "",
        keep: bool = False,
        is_spent: Callable[[], bool] = lambda: False,
    ) -> Run:
        """With `keep`, the run's files are left in `scratch / "project"`."""
        top = scratch / "project"
        top.mkdir()
        opened = _with_targets(sandbox.allow_paths)
        absent = self._private - opened
        absent |= {self.folder / name for name in changes if changes[name] is None}
        if reveal:
            opened |= self.hidden
        else:
            absent |= self.hidden
        shown = opened | self._toolchain(f"{before} {command}")
        outside = {path for path in shown if not path.is_relative_to(self.folder)}
        uncopied = shown - outside - self._opened - self.hidden
        live = bubblewrap.outermost([*self.mounted, *uncopied])
        live = [path for path in live if not within(path, absent)]

        in_overlay = sandbox.isolate and not keep and bubblewrap.can_overlay(self.copy)
        if not in_overlay:
            _core.copy_tree(self.copy, top, {self._under(self.copy, path) for path in absent})
        self._write(changes, top)
        if self.copies_large:
            for path in set(live).intersection(self.large):
                live.remove(path)
                _core.copy_tree(path, self._under(top, path), absent)

        machine = None
        if sandbox.isolate:
            machine = bubblewrap.Machine(scratch, sandbox.allow_network, sandbox.allow_gpu)
            if keep or (self.store / "go").exists():
                machine.lend(self.store / "go", Path.home() / GO_CACHE, scratch / "go", keep)
            hidden = [path for path in absent if not path.is_relative_to(self.folder)]
            for path in bubblewrap.outermost([*machine.system, *(outside - absent)]):
                # Tools write to their own folders in the home folder, as for a lock.
                machine.show(path, hidden, writable=path in opened and Path.home() in path.parents)
            if in_overlay:
                machine.overlay([self.copy, top], self.folder, absent)
            else:
                machine.bind(top, self.folder)
            for path in live:
                machine.show(path, absent, writable=True)
            machine.arguments += ["--chdir", str(self.folder)]
        elif sys.platform != "win32":
            # Windows lets few users make links, and finds an active environment through PATH.
            for path in live:
                self._under(top, path).parent.mkdir(parents=True, exist_ok=True)
                self._under(top, path).symlink_to(path)
        limits = Limits(sandbox.timeout, sandbox.memory_mb, sandbox.output_mb, is_spent)
        environment = sandbox._environment()
        if self.folder / ".venv" in self.environments:
            # Or uv takes the copy for a changed project, and asks the network to install it again.
            environment.setdefault("UV_NO_SYNC", "1")
        return run_process(machine, before, command, stdin, top, environment, limits)

    def check_unchanged(self) -> None:
        fingerprint, latest = _core.fingerprint(self.large, self._unwatched)
        if fingerprint != self._fingerprint:
            raise ProjectChangedError(
                f"{latest} has changed since the start. It is in a part of the project that is too "
                "large to copy, so scores from before and after would not compare. "
                "Run again once it stays as it is"
            )

    def keep_caches(self, scratch: Path) -> None:
        """Only what is declared a cache: an evaluator's other files could be stale."""
        for cache in caches_in(scratch / "project"):
            kept = self.store / cache.relative_to(scratch)
            shutil.rmtree(kept, ignore_errors=True)
            if not _core.is_environment(cache):
                _core.copy_tree(cache, kept, set())
        if any((scratch / "go").iterdir()):
            _core.copy_tree(scratch / "go", self.store / "go", set())

    def _under(self, top: Path, path: Path) -> Path:
        """The place in a copy of the project of a path in the project."""
        return top / os.path.relpath(path, self.folder)

    def _toolchain(self, command: str) -> set[Path]:
        """What `command` needs of the things that the copy lacks."""
        if command not in self._toolchains:
            needed = _with_targets(toolchains.toolchain_paths(command, self.folder))
            for path in [path for path in needed if path.is_relative_to(self.folder)]:
                copy = self._under(self.copy, path)
                if not within(path, self.dotfiles) or os.path.lexists(copy):
                    needed.remove(path)
                elif path.is_file():
                    # A script in a dot folder is as fixed as the rest of the evaluator.
                    needed.remove(path)
                    _place(self.copy, copy, path.read_bytes(), path)
            self._toolchains[command] = needed
        return self._toolchains[command]

    def _write(self, changes: Changes, top: Path) -> None:
        for name, content in changes.items():
            if within(self.folder / name, self.mounted):
                raise ValueError(f"{name} is in a part that was not copied. Name it as editable")
            if isinstance(content, str):
                content = content.encode(errors="replace")
            if content is not None:
                _place(top, top / name, content, self.copy / name)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="treequest-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def caches_in(folder: Path) -> list[Path]:
    """The folders that are tagged as caches, as Cargo tags its `target`."""
    tagged = {tag.parent for tag in folder.rglob("CACHEDIR.TAG")}
    return bubblewrap.outermost(tagged - {folder})


def within(path: Path, tops: Collection[Path]) -> bool:
    return any(map(path.is_relative_to, tops))


def has_dot(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _with_targets(paths: Collection[str | os.PathLike[str]]) -> set[Path]:
    return {*map(Path, paths), *map(Path, map(os.path.realpath, paths))}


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


def _remove(store: Path, owner: int) -> None:
    # A forked worker must leave it to the process that made it.
    if os.getpid() == owner:
        shutil.rmtree(store, ignore_errors=True)

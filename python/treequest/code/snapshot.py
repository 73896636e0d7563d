"""The user's folder as it was at the start: small files are copied, and large ones are watched."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from treequest.code.process import MEGABYTE, SandboxError

_LARGE_FILE = 20 * MEGABYTE
_LARGE_FOLDER = 100 * MEGABYTE
# Copying takes time by the file as well, so 5,000 files of any size make a folder large.
_SMALLEST_WEIGHT = _LARGE_FOLDER // 5000
CACHE_TAG = "CACHEDIR.TAG"


class ProjectChangedError(SandboxError):
    """A part of the project that was too large to copy has changed, so scores do not compare."""


class Snapshot:
    """Copies `folder` to `copy`, without its dotfiles and without what is in `leave_out`.

    `wanted` paths are taken whatever their names. `editable` ones are copied whatever their size.
    """

    def __init__(
        self,
        folder: Path,
        copy: Path,
        editable: Collection[Path],
        wanted: Collection[Path],
        leave_out: Collection[Path],
    ) -> None:
        self.folder = folder
        self.large: list[Path] = []
        self.dotfiles: list[Path] = []
        self.environments: list[Path] = []
        self._copied: list[Path] = []
        self._never_large = {folder, *editable, *(up for path in editable for up in path.parents)}
        self._leave_out = set(leave_out)
        self._tops = {folder, *editable, *wanted}
        for top in sorted(self._tops - self._leave_out):
            if os.path.lexists(top) and not is_within(top, self.large):
                self._survey(top, in_build=False)
        self.dotfiles = [path for path in self.dotfiles if path not in self._tops]
        self._stamps = set(self._stamp_large())
        self.files: list[str] = []
        for path in self._copied:
            name = path.relative_to(folder)
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink() and not (path in editable and path.is_file()):
                (copy / name).unlink(missing_ok=True)
                (copy / name).symlink_to(path.readlink())
            elif path.is_dir():
                (copy / name).mkdir(exist_ok=True)
            elif path.is_file():
                shutil.copy2(path, copy / name)
                self.files.append(name.as_posix())

    def _survey(self, path: Path, in_build: bool) -> int:
        """Sorts all that is at `path` into the lists, and returns the work of copying it."""
        copied_before = len(self._copied)
        large_before = len(self.large)
        if path.is_symlink() or not path.is_dir():
            weight = max(path.lstat().st_size, _SMALLEST_WEIGHT)
            limit = _LARGE_FILE
        elif path != self.folder and is_environment(path):
            self.environments.append(path)
            return 0
        else:
            # Builds and packages keep parts of themselves in dot folders.
            in_build = in_build or path.name == "node_modules" or (path / CACHE_TAG).exists()
            weight = 0
            limit = _LARGE_FOLDER
            for entry in path.iterdir():
                if entry.name.startswith(".") and not (in_build and entry.is_dir()):
                    self.dotfiles.append(entry)
                elif entry not in self._leave_out and entry not in self._tops and _readable(entry):
                    weight += self._survey(entry, in_build)
        if weight <= limit or path in self._never_large:
            self._copied.append(path)
            return weight
        del self._copied[copied_before:]
        self.large[large_before:] = [path]
        # So a folder of many large parts is one mount.
        return _LARGE_FILE

    def check_unchanged(self) -> None:
        if changed := self._stamps.symmetric_difference(self._stamp_large()):
            raise ProjectChangedError(
                f"{max(changed)[0]} has changed since the start. It is in a part of the project "
                "that is too large to copy, so scores from before and after would not compare. "
                "Run again once it stays as it is"
            )

    def _stamp_large(self) -> Iterator[tuple[str, int, int]]:
        skipped = set(map(str, [*self._leave_out, *self.dotfiles, *self.environments]))
        waiting = list(map(str, self.large))
        while waiting:
            path = waiting.pop()
            try:
                status = os.lstat(path)
                if stat.S_ISDIR(status.st_mode):
                    waiting += {entry.path for entry in os.scandir(path)} - skipped
                    # Its own time would count the checkpoint's files, if they lie in it.
                    yield path, 0, 0
                else:
                    yield path, status.st_size, status.st_mtime_ns
            except OSError:
                yield path, -1, -1


def is_within(path: Path, tops: Collection[Path]) -> bool:
    return any(map(path.is_relative_to, tops))


def is_environment(path: Path) -> bool:
    return os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")


def _readable(path: Path) -> bool:
    return path.is_symlink() or os.access(path, os.R_OK)


def copy_tree(source: Path, target: Path, absent: Collection[Path] = ()) -> None:
    def left_out(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in absent]

    def copy_file(original: str, copy: str) -> None:
        # Sockets, pipes and other people's files cannot be copied.
        if os.path.isfile(original) and os.access(original, os.R_OK):
            shutil.copy2(original, copy)

    if source.is_dir():
        shutil.copytree(source, target, True, left_out, copy_file, dirs_exist_ok=True)
    else:
        copy_file(str(source), str(target))

"""The user's folder as an evaluation sees it: what is left out, and how a candidate gets in."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

_VERSION_FILES = {".python-version", ".tool-versions", ".nvmrc", ".node-version", ".ruby-version"}
# Deeper down, dotfiles are mostly parts of packages and builds, so only these are left out.
_PRIVATE_AT_ANY_DEPTH = re.compile(
    r"\.(env(rc|[._-].*)?|flaskenv|dev\.vars|git(-credentials)?|ssh|gnupg|aws|azure|kube|docker"
    r"|netrc|npmrc|pypirc|pgpass|my\.cnf|htpasswd|terraform|secrets?|streamlit|treequest)"
)


def check_folder(folder: Path) -> None:
    for name, shared in [("home", Path.home()), ("temporary", Path(tempfile.gettempdir()))]:
        if shared.resolve().is_relative_to(folder):
            raise ValueError(
                f"candidates would see all of {folder}, which holds your {name} folder. "
                "Put the project in a folder of its own"
            )


def survey(folder: Path, skip: Collection[Path] = ()) -> Iterator[tuple[str, bool]]:
    """Each private entry and each other file in `folder`, and whether it is private."""
    top, skipped = str(folder), set(map(str, skip))
    for parent, folders, files in os.walk(top):
        entered = []
        for names in (folders, files):
            for name in names:
                path = os.path.join(parent, name)
                if path in skipped or _is_private(name, at_top=parent == top):
                    yield path, True
                elif names is files:
                    yield path, False
                else:
                    entered.append(name)
        folders[:] = entered


def _is_private(name: str, at_top: bool) -> bool:
    if at_top:
        return name.startswith(".") and name not in _VERSION_FILES
    return _PRIVATE_AT_ANY_DEPTH.fullmatch(name) is not None


def copy_folder(folder: Path, hidden: Collection[Path], copy: Path) -> None:
    def left_out(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in hidden]

    def copy_file(source: str, target: str) -> None:
        # Sockets, pipes and other people's files cannot be copied.
        if os.path.isfile(source) and os.access(source, os.R_OK):
            shutil.copy2(source, target)

    shutil.copytree(
        folder, copy, symlinks=True, ignore=left_out, copy_function=copy_file, dirs_exist_ok=True
    )


def write_whiteouts(folder: Path, hidden: Collection[Path], layer: Path) -> None:
    """In an overlay, a device numbered 0 removes the entry of that name in the layer below."""
    for path in hidden:
        whiteout = layer / path.relative_to(folder)
        whiteout.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(whiteout, stat.S_IFCHR, 0)


def write_files(folder: Path | None, files: Mapping[str, bytes], scratch: Path) -> None:
    for name, content in files.items():
        target = scratch / name
        if not target.parent.resolve().is_relative_to(scratch) or target.name == "..":
            raise ValueError(f"the file {name!r} would be written outside the folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        # A copied link would lead the write back to the user's own file.
        target.unlink(missing_ok=True)
        target.write_bytes(content)
        if folder and (folder / name).exists():
            shutil.copymode(folder / name, target)

"""The user's folder as an evaluation sees it: what is left out, and how a candidate gets in."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

_VERSION_FILES = {".python-version", ".tool-versions", ".nvmrc", ".node-version", ".ruby-version"}
# Deeper down, dotfiles are mostly parts of packages and builds, so only these are left out.
_PRIVATE_AT_ANY_DEPTH = re.compile(
    r"\.(env(rc|[._-].*)?|flaskenv|dev\.vars|git(-credentials)?|ssh|gnupg|aws|azure|kube|docker"
    r"|netrc|npmrc|pypirc|pgpass|my\.cnf|htpasswd|terraform|secrets?|streamlit|treequest)"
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

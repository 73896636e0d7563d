"""Which of a project's files make up its evaluator, so that a change to one starts a new task."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from treequest.code import project
from treequest.code.scorers import CommandScorer
from treequest.code.source import LARGEST_FILE
from treequest.code.toolchains import words_of

# What test runners and build tools read without being told to.
_IMPLIED = re.compile(
    r"(.*[/_.])?(tests?|specs?|benches|conftest|pytest)([/_.].*)?"
    r"|(GNUm|[Mm])akefile|CMakeLists\.txt|Cargo\.toml|package\.json|pyproject\.toml|pom\.xml"
    r"|.*\.(c|cc|cpp|cxx|h|hpp|rs|go|java|kt|scala|cs|swift|zig|hs)"
)
_GENERATED = re.compile(r"(^|/)(__pycache__|node_modules|target|build|dist)/|\.(log|out|db)$")
_IMPORT_LINE = re.compile(r"^.*\b(?:import|include|require|use|mod|source)\b.*", re.MULTILINE)
_MODULE_THAT_IS_RUN = re.compile(r" -m ([\w.]+)")


def evaluator_digest(scorer: CommandScorer) -> str:
    """Covers the command, the tests, what those name, and what that names or imports in turn.

    The whole folder would be too much: a new log or note must not make a search start again.
    """
    digest = hashlib.sha256(os.fsencode(scorer.workspace.command))
    for name, path in sorted(_evaluator_files(scorer).items()):
        status = path.stat()
        if status.st_size > LARGEST_FILE and not path.is_relative_to(scorer.folder):
            # An opened dataset may be too large to read at every start.
            content = f"{status.st_size} {status.st_mtime_ns}".encode()
        else:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
        digest.update(os.fsencode(name) + b"\0" + content)
    return digest.hexdigest()[:16]


def _evaluator_files(scorer: CommandScorer) -> dict[str, Path]:
    paths = dict(_files(scorer.folder, scorer.folder, scorer.workspace.hidden))
    implied = [name for name in paths if _IMPLIED.fullmatch(name) and not _GENERATED.search(name)]
    for opened in scorer.workspace.opened:
        if not scorer.folder.is_relative_to(opened):
            paths.update(_files(opened, scorer.folder))
    paths[scorer.name] = scorer.file
    by_word = defaultdict(list)
    for name in paths:
        *folders, last = name.split("/")
        nicknames = {*folders, last.split(".")[0], f"*{Path(last).suffix}"} - {"", ".."}
        for word in {last} if _GENERATED.search(name) else {last, *nicknames}:
            by_word[word].append(name)
    found = {scorer.name, *implied}
    command = scorer.workspace.command
    words = [*(Path(word).name for word in words_of(command)), *_mentions(command)]
    words += [word for name in found for word in _mentions(_text_of(paths[name]))]
    while words:
        for name in by_word.pop(words.pop(), ()):
            if name not in found:
                found.add(name)
                words += _mentions(_text_of(paths[name]))
    return {name: paths[name] for name in found}


def _files(top: Path, folder: Path, skip: Collection[Path] = ()) -> Iterator[tuple[str, Path]]:
    """The readable files at or under `top`, by name. Those outside `folder` start with "../"."""
    is_inside = top.is_relative_to(folder)
    for path, private in project.survey(top, skip) if top.is_dir() else [(str(top), False)]:
        if not private and os.path.isfile(path) and os.access(path, os.R_OK):
            name = Path(path).relative_to(folder if is_inside else top.parent).as_posix()
            yield name if is_inside else f"../{name}", Path(path)


def _text_of(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.stat().st_size <= LARGEST_FILE else ""


def _mentions(text: str) -> set[str]:
    """File names, patterns, words that may be folders, and the words of imports."""
    imports = [*_IMPORT_LINE.findall(text), *_MODULE_THAT_IS_RUN.findall(text)]
    return {
        *(word for word in re.findall(r"[\w.-]+", text) if "." in word),
        *re.findall(r"""["']([\w-]+)["'/]""", text),
        *re.findall(r"(?<![\w-])([\w-]+)/[*$]", text),
        *re.findall(r"\*\.\w+", text),
        *re.findall(r"\w+", "\n".join(imports)),
    }

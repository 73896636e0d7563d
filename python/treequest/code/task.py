"""Which of a project's files make up its evaluator, so that a change to one starts a new task."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from treequest.code import project
from treequest.code.scorers import CommandScorer
from treequest.code.source import LARGEST_FILE
from treequest.code.toolchains import words_of

# What test runners and build tools read without being told to.
_IMPLIED = re.compile(
    r"(.*[/_.])?(tests?|specs?|benches|conftest|pytest)([/_.].*)?"
    r"|(GNUm|[Mm])akefile|CMakeLists\.txt|Cargo\.toml|package\.json|pyproject\.toml|pom\.xml"
)
_GENERATED = re.compile(r"(^|/)(__pycache__|node_modules|target|build|dist)/|\.(log|out|db)$")
_IMPORT_LINE = re.compile(r"^.*\b(?:import|include|require|use|mod|source)\b.*", re.MULTILINE)


def evaluator_digest(scorer: CommandScorer) -> str:
    """Covers the tests, what the command names, and what those name or import in turn.

    The whole folder would be too much: a new log or note must not make a search start again.
    """
    digest = hashlib.sha256()
    for name in sorted(_evaluator_files(scorer)):
        with (scorer.folder / name).open("rb") as file:
            digest.update(os.fsencode(name) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _evaluator_files(scorer: CommandScorer) -> set[str]:
    names = [
        Path(path).relative_to(scorer.folder).as_posix()
        for path, private in project.survey(scorer.folder, scorer.workspace.hidden)
        if not private and os.path.isfile(path) and os.access(path, os.R_OK)
    ]
    by_word = defaultdict(list)
    for name in names:
        *folders, last = name.split("/")
        for word in {last} if _GENERATED.search(name) else {*folders, last, last.split(".")[0]}:
            by_word[word].append(name)
    implied = [name for name in names if _IMPLIED.fullmatch(name) and not _GENERATED.search(name)]
    found = {scorer.name, *implied}
    words = [Path(word).name for word in words_of(scorer.workspace.command)]
    words += [word for name in found for word in _mentions(scorer.folder / name)]
    while words:
        for name in by_word.pop(words.pop(), ()):
            if name not in found:
                found.add(name)
                words += _mentions(scorer.folder / name)
    return found


def _mentions(path: Path) -> Iterator[str]:
    """File names, quoted words, which may be folders, and the words of imports."""
    if path.stat().st_size <= LARGEST_FILE:
        text = path.read_text("utf-8", "replace")
        yield from (word for word in set(re.findall(r"[\w.-]+", text)) if "." in word)
        yield from set(re.findall(r"""["']([\w-]+)["'/]""", text))
        yield from set(re.findall(r"\w+", "\n".join(_IMPORT_LINE.findall(text))))

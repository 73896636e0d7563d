"""The files that `treequest improve` may change, and a candidate: a patch to them."""

import glob
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from treequest import _core
from treequest.code import editor
from treequest.code.evaluation import Evaluation
from treequest.code.sandbox import Project, Sandbox
from treequest.code.source import decode, encode_like, locate
from treequest.redaction import redact

OWN_FOLDER = ".treequest"
# Test runners find these without being told to, so they are part of the evaluator.
_TEST = re.compile(r"(^|[/_.])(tests?|__tests__|spec|conftest|pytest)([/_.]|$)")
Files = dict[str, bytes | None]
"""By their paths from the project's folder. `None` is a file that is deleted."""


@dataclass(frozen=True, repr=False)
class Candidate:
    """A node's state. A reply that gave no new program leaves its parent's, and a `rejection`."""

    patch: bytes = b""
    """From the original files, in git's format."""
    made_from: str = ""
    """The `program` of its parent."""
    change: str = ""
    """The start of the lines that differ from its parent."""
    rejection: str = ""
    evaluation: Evaluation = field(default=Evaluation(None), compare=False)

    @property
    def program(self) -> str:
        """The same for all candidates that have the same files."""
        return hashlib.sha256(self.patch).hexdigest()[:16]

    def __repr__(self) -> str:
        """This is what a checkpoint stores as its text."""
        return self.rejection or patch_text(self.patch) or "The original files."


def patch_text(patch: bytes) -> str:
    """For reading. Without its zero bytes, most UTF-16 is legible."""
    return patch.replace(b"\0", b"").decode(errors="ignore").replace("\r\n", "\n")


class Scope:
    """A project as it was at the start, and the part of it that candidates may change.

    `paths` are files, folders and globs. Of the last two, only text files count, and not tests,
    nor those that git ignores, that hold a key, or that `protect` names.
    """

    def __init__(
        self,
        paths: Sequence[str],
        *,
        protect: Iterable[str] = (),
        hide: Iterable[Path] = (),
        leave_out: Iterable[Path] = (),
        sandbox: Sandbox | None = None,
    ) -> None:
        folder = Path.cwd().resolve()
        given = [locate(Path(path).expanduser(), folder) for path in paths]
        tops = list(map(_without_wildcards, given))
        if not all(top.is_relative_to(folder) for top in tops):
            folder = Path(os.path.commonpath([top if top.is_dir() else top.parent for top in tops]))
        # Neither an earlier winner nor the checkpoint is part of the project.
        left_out = [folder / OWN_FOLDER, *(path.expanduser().absolute() for path in leave_out)]
        hidden = [path.expanduser().absolute() for path in hide]
        self.project = Project(
            folder, editable=tops, hide=hidden, leave_out=left_out, sandbox=sandbox
        )
        self.git_prefix = _ask_git(folder, "rev-parse --show-prefix").removesuffix("\n")
        self.paths = [path.relative_to(folder).as_posix() for path in given]
        self.named = [name for name in self.paths if name in self.project.files]
        self.texts = {name: self._shareable_text(name) for name in self.named}
        # A command may name one of our own folders, as a linter does. That is no evaluator.
        ours = {up for top in tops for up in (top, *top.parents)}
        named_by_commands = {Path(os.path.normpath(folder / path)) for path in protect}
        self._protected = {*named_by_commands, *_ignored_by_git(folder)} - ours
        for name in filter(self._covers, self.project.files):
            with suppress(ValueError):
                self.texts[name] = self._shareable_text(name)
        for name, path in zip(self.paths, paths, strict=True):
            if not any(_matches(file, name) for file in self.texts):
                raise ValueError(f"{path} has no text file that could be changed")

    def _shareable_text(self, name: str) -> str:
        text = decode(name, self.project.read(name) or b"")
        # Hiding it would not do: the best program would come back without it.
        if redact(text) != text:
            number = os.path.commonprefix([text, redact(text)]).count("\n") + 1  # noqa: RUF071
            raise ValueError(
                f"line {number} of {name} holds a key, which would go to the models and into the "
                "checkpoint. Read it from a variable, and name that with --allow-env"
            )
        return text

    @property
    def only_file(self) -> str | None:
        """The name, if just one file was given."""
        return self.named[0] if len(self.paths) == len(self.named) == 1 else None

    def _covers(self, name: str) -> bool:
        path = self.project.folder / name
        return name in self.named or (
            any(
                _matches(name, given) and (_TEST.search(given) or not _TEST.search(name))
                for given in self.paths
            )
            and self.project.may_change(name)
            and self._protected.isdisjoint([path, *path.parents])
        )

    def may_write(self, name: str) -> bool:
        """Whether it is one of the files, or could be added beside them."""
        if name in self.texts:
            return True
        path = self.project.folder / name
        is_in_the_way = any(up.is_file() or up.is_symlink() for up in path.parents)
        return self._covers(name) and not os.path.lexists(path) and not is_in_the_way

    def digest(self) -> str:
        contents = repr(sorted(self.texts.items())).encode()
        return hashlib.sha256(contents).hexdigest()[:16]

    def changes(self, candidate: Candidate) -> Files:
        return _core.apply_patch(candidate.patch, self.project.read)

    def git_patch(self, candidate: Candidate) -> bytes:
        """Git reads a patch's paths from the repository's root, wherever it runs."""
        prefix = self.git_prefix
        files = {prefix + name: content for name, content in self.changes(candidate).items()}
        return _core.make_patch(files, lambda name: self.project.read(name.removeprefix(prefix)))

    def texts_of(self, candidate: Candidate) -> dict[str, str]:
        """All its files, with those that it has changed last."""
        texts = dict(self.texts)
        for name, content in self.changes(candidate).items():
            texts.pop(name, None)
            if content is not None:
                texts[name] = decode(name, content)
        return texts

    def encode(self, texts: Mapping[str, str | None]) -> Files:
        return {
            name: None if text is None else encode_like(self.project.read(name) or b"", text)
            for name, text in texts.items()
        }

    def candidate(self, state: Candidate | editor.Candidate) -> Candidate:
        """`state` in today's form."""
        if isinstance(state, Candidate):
            return state
        patch = _core.make_patch(self.encode({self.paths[0]: state.program}), self.project.read)
        evaluation = Evaluation(state.score, state.feedback)
        return Candidate(patch, rejection=state.rejection, evaluation=evaluation)


def _without_wildcards(path: Path) -> Path:
    if path.exists():
        return path
    if not glob.has_magic(str(path)):
        raise ValueError(f"{path} does not exist")
    return next(up for up in path.parents if up.exists())


def _matches(name: str, pattern: str) -> bool:
    """Whether `pattern` is this file, a folder above it, or a glob that gives one of those."""
    if Path(name).is_relative_to(pattern):
        return True
    if "**" in pattern:
        return any(fnmatchcase(name, form) for form in (pattern, pattern.replace("**/", "")))
    parts = pattern.split("/")
    return name.count("/") + 1 >= len(parts) and all(map(fnmatchcase, name.split("/"), parts))


def _ignored_by_git(folder: Path) -> list[Path]:
    listed = _ask_git(folder, "ls-files -z --others --ignored --exclude-standard --directory")
    return [folder / name for name in listed.split("\0") if name]


def _ask_git(folder: Path, question: str) -> str:
    """Nothing, outside a repository or without git."""
    try:
        answer = subprocess.run(["git", *question.split()], cwd=folder, capture_output=True)
    except FileNotFoundError:
        return ""
    return os.fsdecode(answer.stdout)

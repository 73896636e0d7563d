"""`treequest apply`."""

import hashlib
import json
import os
import re
from pathlib import Path

import click

from treequest import _core
from treequest.cli.terminal import echo, errors_as_messages
from treequest.code.candidate import OWN_FOLDER, Candidate, Files
from treequest.store.reading import load

PATCH = "best.patch"
LAST_RUN = "last-run.json"
_NAME_AND_NEW_ID = re.compile(rb'(?m)^diff --git "?a/(.+) "?b/\1\n(?:.+\n)?index \w+\.\.(\w+)')


@click.command(short_help="Change your files to the result of `treequest improve`.")
@click.option("--node", type=click.IntRange(0), help="Another of its candidates, by its number.")
def apply(node: int | None) -> None:
    """Change the files in this folder to the result of the last `treequest improve`.

    It changes all of them or none, and refuses any file that has changed since that run began.
    """
    own_folder = Path(OWN_FOLDER)
    if not (own_folder / PATCH).exists():
        raise click.ClickException(
            f"there is no {own_folder / PATCH}. Run `treequest improve` here"
        )
    with errors_as_messages(ValueError, IndexError):
        patch = (own_folder / PATCH).read_bytes()
        last_run = json.loads((own_folder / LAST_RUN).read_bytes())
        prefix = last_run["git_prefix"]
        is_confirmed = last_run["confirmed"] is not None
        if node is not None:
            state = load(last_run["checkpoint"], last_run["task"]).tree.get_node(node).state
            if not isinstance(state, Candidate) or state.rejection:
                raise ValueError(f"node {node} has no patch. `treequest render` shows what it has")
            patch = state.patch
            prefix = ""
            is_confirmed = state.program == last_run["confirmed"]
        try:
            changes = _core.apply_patch(patch, lambda name: _read(name.removeprefix(prefix)))
        except ValueError:
            if not _is_applied(patch, prefix):
                raise
            echo("Nothing to change: the patch is already applied.")
            return
        new = {name.removeprefix(prefix): content for name, content in changes.items()}
        old = {name: _read(name) for name in new}
        try:
            _write(new)
        except BaseException:
            _write({name: content for name, content in old.items() if _read(name) != content})
            raise
    for name, content in new.items():
        if content is None:
            echo(f"Deleted {name}")
        else:
            echo(f"{'Added' if old[name] is None else 'Changed'} {name}")
    if not new:
        echo("Nothing to change: that is the original.")
    elif not is_confirmed:
        echo("No trial has confirmed that this is better. Test it before you keep it.")


def _is_applied(patch: bytes, prefix: str) -> bool:
    """Whether each file has the id that the patch gives for its new contents."""
    files = _NAME_AND_NEW_ID.findall(patch)
    return bool(files) and all(
        _git_id(_read(name.decode().removeprefix(prefix))).startswith(new_id.decode())
        for name, new_id in files
    )


def _git_id(content: bytes | None) -> str:
    if content is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _read(name: str) -> bytes | None:
    path = Path(name)
    if not path.resolve().is_relative_to(Path.cwd().resolve()) or ".git" in path.parts:
        raise ValueError(f"{name} leads out of the project, so nothing was changed")
    return path.read_bytes() if os.path.exists(path) else None


def _write(files: Files) -> None:
    """In place, so that a file keeps its mode, its owner and its links."""
    for name, content in files.items():
        if content is None:
            Path(name).unlink()
        else:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)

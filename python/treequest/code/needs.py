"""Reads a failed run for something that it lacked, and that no change to the program can give."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from treequest.code.scorers import CommandScorer
from treequest.code.toolchains import words_of

_NO_FILE = re.compile(r"^.*(?:no such file|ENOENT|FileNotFound).*", re.IGNORECASE | re.MULTILINE)
_NO_VARIABLE = re.compile(r"KeyError: '(\w+)'|(\w+): (?:unbound variable|parameter (?:null|not))")
_NO_NETWORK = re.compile(
    r"Temporary failure in name resolution|Network is unreachable|Could not resolve host|EAI_AGAIN"
)
_NO_MODULE = re.compile(r"Error: (?:No module named|Cannot find module) '([\w@/.-]+)'")


def unmet_needs(scorer: CommandScorer, output: str) -> Iterator[str]:
    """A sentence for each, with the remedy."""
    workspace = scorer.workspace
    for line in _NO_FILE.findall(output):
        for word in words_of(line):
            path = Path(os.path.abspath(scorer.folder / word.rstrip(":,")))
            if workspace.hides_path(path):
                yield f"It needs {path}, which is hidden from it. --allow-path opens that."
    for name in map("".join, _NO_VARIABLE.findall(output)):
        if workspace.hides_variable(name):
            yield f"It needs a variable that is hidden from it. Add --allow-env {name}."
    sandbox = workspace.sandbox
    if sandbox.isolate and not sandbox.allow_network and _NO_NETWORK.search(output):
        yield "It needs the network, which is closed. --allow-network opens that."
    # A bad import in the program itself can be repaired.
    own_words = set(re.findall(r"\w+", f"{scorer.name} {scorer.source.text}"))
    for module in _NO_MODULE.findall(output):
        if own_words.isdisjoint(re.findall(r"\w+", module)[-1:]):
            yield f"It needs the module {module}. Install it, or open its folder with --allow-path."

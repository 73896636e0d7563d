"""From a model's reply to the files that it changes, or to a refusal that the model can act on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from treequest import _core
from treequest.code.edits import EDIT_FORMAT, EditError
from treequest.code.replies import plain

# A file's name ends the line before a block, follows its fence, or is a comment on its first line.
_NAME = re.compile(r"(?<![\w./-])([\w./-]*\w)[`*\"']*+(?: \([\w ]+\))?[`*:]*+\s*+\Z")
_BEFORE_A_LONE_NAME = re.compile(r"(?i)[\W\d]*+(?:new |updated )?(?:file|title)?\W*")
_NAME_IN_COMMENT = re.compile(r"\A(?:#|//|--) ?(?:\w+: )?\S+(?=\n)")
_DELETION = re.compile(r"^DELETE:? `?([^`\n]+)`?$", re.MULTILINE)
_COMMENT = r"(?:^|\s)(?:#|//|\{?/\*|<!--|--\s)"
_ELLIPSIS = re.compile(rf"^(?:\.\.\.|…)(?:$| \(| rest )|{_COMMENT} ?[(\[]?(?:\.\.\.|…)")
_CODE = r"(?:code|file|class|functions?|methods?|implementation|imports|logic)"
_SAME = r"(?:unchanged|omitted|(?:same )?as before|(?:stays?|remains?) the same)"
_OMISSION = re.compile(
    rf"(?i){_COMMENT}(?:\W{{0,4}}(?:\S{{1,40}} )?{_SAME}|.{{0,80}}\b"
    rf"(?:(?:{_CODE}|rest|everything)\b.{{0,30}} {_SAME}|(?:rest of|existing) (?:\w+ )?{_CODE}))\b"
)
_PLACE_OF_AN_EDIT = "\0"
_ONLY_INSIDE = "Change only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END"
_CUT_OFF = "It was cut off at the length limit. Be briefer."


def reply_format(files: Mapping[str, str]) -> str:
    """What to tell a model, so that `read_changes` can read its reply."""
    edits = f"edits, each in exactly this form:\n{EDIT_FORMAT}"
    if len(files) > 1:
        text = (
            f"For each file that you change, put its name on a line, and then {edits}\n"
            "To add or rewrite a file, give its name and then all of it in a fenced code block. "
            "To remove one, write the line: DELETE name"
        )
    elif sum(map(len, files.values())) > _core.LONG_FILE:
        text = f"Reply with one or more {edits}"
    else:
        text = "Reply with the whole new file, in one fenced code block."
    if any(map(_core.fixed_parts, files.values())):
        return f"{_ONLY_INSIDE}. {text}"
    return text


def read_changes(
    files: Mapping[str, str],
    reply: str,
    *,
    may_add: Callable[[str], bool] = lambda name: False,
    cut_off: bool = False,
) -> dict[str, str | None]:
    r"""The new text of each file that `reply` changes or adds, and `None` for each that it deletes.

    A reply may have whole files, edits and unified diffs. Each file keeps its line endings and its
    byte-order mark. This raises `EditError` if any part cannot be used, or if nothing changes.

    >>> read_changes({"a.py": "x = 1\r\n", "b.py": ""}, "a.py\n```\nx = 2\n```\nDELETE b.py")
    {'a.py': 'x = 2\r\n', 'b.py': None}
    """
    parent = _Parent({name: plain(text) for name, text in files.items()}, may_add)
    edits, rest = _core.read_edits(plain(reply), list(parent.texts.values()))
    if cut_off and (edits or len(files) > 1):
        # Some of the changes can run and score without the rest.
        raise EditError(_CUT_OFF)
    deleted = {parent.full_name(name) for name in _DELETION.findall(rest)} & files.keys()
    edits_by_name = parent.sort_edits(edits)
    blocks_by_name = parent.sort_blocks(rest, alone=not (edits or deleted))
    changes: dict[str, str | None] = {}
    for name in {**edits_by_name, **blocks_by_name}:
        if not parent.is_allowed(name):
            raise EditError(f"{name} is not one of the files that you may change or add.")
        old = parent.texts.get(name, "")
        try:
            new = _new_text(name, old, edits_by_name[name], blocks_by_name[name], cut_off)
        except EditError as error:
            raise EditError(f"{name}: {error}") from None
        check_evolve_blocks(name, old, new)
        if name in deleted:
            raise EditError(f"The reply both changes and deletes {name}. Do one or the other.")
        if name not in files or new.rstrip("\n") != old.rstrip("\n"):
            changes[name] = _core.saved_like(files.get(name, ""), new)
    for name in sorted(deleted):
        check_evolve_blocks(name, files[name], "")
        changes[name] = None
    if deleted and deleted == {*files, *changes}:
        raise EditError("The reply leaves no file.")
    if not changes:
        raise EditError(f"The reply changes nothing. {reply_format(files)}")
    return changes


def check_evolve_blocks(name: str, old: str, new: str) -> None:
    """Raises `EditError` if `old` marks the parts that may change, and `new` differs elsewhere."""
    fixed = _core.fixed_parts(plain(old))
    if fixed and fixed != _core.fixed_parts(plain(new)):
        raise EditError(f"{name}: {_ONLY_INSIDE}, imports too, and keep those two lines.")


@dataclass(frozen=True)
class _Parent:
    """The files that a reply is about, which tell what file each part of it is for."""

    texts: dict[str, str]
    may_add: Callable[[str], bool]

    def is_allowed(self, name: str) -> bool:
        return name in self.texts or (not name.startswith(("/", "../")) and self.may_add(name))

    def full_name(self, name: str) -> str:
        """`name`, with the folders that were left off if it cannot be a new file."""
        name = posixpath.normpath(name)
        longer = [path for path in self.texts if path.endswith(f"/{name}")]
        if len(longer) == 1 and not self.is_allowed(name):
            return longer[0]
        return name

    def named_in(self, *places: str, in_sentence: bool = True) -> str | None:
        for place in places:
            line = place.rstrip().rpartition("\n")[2][-300:]
            if line in self.texts:
                return line
            if not (found := _NAME.search(line)):
                continue
            name = self.full_name(found[1])
            suffix = posixpath.splitext(name)[1]
            if _BEFORE_A_LONE_NAME.fullmatch(line[: found.start()]):
                if suffix or name in self.texts:
                    return name
            # In a sentence, `np.array` is no file.
            elif in_sentence and suffix and any(path.endswith(suffix) for path in self.texts):
                return name
        return None

    def sort_edits(self, edits: list[_core.Edit]) -> defaultdict[str, list[_core.Edit]]:
        by_name = defaultdict(list)
        name = None
        for number, edit in enumerate(edits, 1):
            if edit.intro.strip():
                name = self.named_in(edit.intro)
            # Models make up names for the only file.
            if not name or (len(self.texts) == 1 and not self.is_allowed(name)):
                fitting = [path for path, text in self.texts.items() if edit.occurs_in(text)]
                name, *others = fitting or self.texts
                if others:
                    raise EditError(f"Put the file's name on the line before edit {number}.")
            by_name[name].append(edit)
        return by_name

    def sort_blocks(self, reply: str, alone: bool) -> defaultdict[str, list[_core.Block]]:
        """A block with no name is for the file whose definitions it has, or is an aside."""
        by_name = defaultdict(list)
        only_file = next(iter(self.texts)) if len(self.texts) == 1 else ""
        blocks = _core.read_blocks(reply, self.texts.get(only_file, ""))
        is_rewrite = only_file and alone and reply.strip()
        misnamed = []
        for block in blocks:
            if _PLACE_OF_AN_EDIT in block.code or not (block.is_fenced or is_rewrite):
                continue
            places = [block.info, block.intro, *_NAME_IN_COMMENT.findall(block.code)]
            name = self.named_in(*places, in_sentence=not block.is_aside)
            name = name or (
                only_file if is_rewrite else self._defining(_core.defined_names(block.code))
            )
            old = self.texts.get(name, "")
            is_quotation = block.code.strip() == old.strip() if is_rewrite else block.code in old
            if only_file and name and not self.is_allowed(name):
                misnamed.append(block)
            elif name and not is_quotation:
                by_name[name].append(block)
        if is_rewrite and misnamed and not by_name:
            by_name[only_file] = misnamed
        return by_name

    def _defining(self, names: set[str]) -> str:
        fitting = [
            path for path, text in self.texts.items() if names and names & _core.defined_names(text)
        ]
        if len(fitting) > 1:
            raise EditError("Put the file's name on the line before each block of code.")
        return "".join(fitting)


def _new_text(
    name: str, old: str, edits: list[_core.Edit], blocks: list[_core.Block], cut_off: bool
) -> str:
    if not edits:
        return _rewritten(name, old, blocks, cut_off)
    new = _core.edited(old, edits)
    _refuse_placeholders(old, new)
    if others := [block for block in blocks if block.code not in new]:
        try:
            _rewritten(name, old, others, cut_off)
        except EditError:
            return new
        raise EditError("The edits and the whole file differ. Give one or the other.")
    return new


def _rewritten(name: str, old: str, blocks: list[_core.Block], cut_off: bool) -> str:
    block = _core.final_version(blocks, old, posixpath.splitext(name)[1])
    if cut_off and not block.is_closed:
        raise EditError(_CUT_OFF)
    if block.info == "diff" and not name.endswith((".diff", ".patch")):
        raise EditError(f"The diff cannot be read. Write each edit like this:\n{EDIT_FORMAT}")
    has_fences = name.endswith(".md") or "\n```" in old
    if has_fences and (block.may_go_on or not block.is_closed):
        raise EditError("Its end is not clear. It has fences, so put it in a longer fence: ````")
    new = _core.with_fixed_parts(old, block.code)
    _refuse_placeholders(old, new)
    if lacking := _core.left_out(old, new):
        raise EditError(
            f"This is only part of the file: it lacks {lacking}. Give all of the file, or change "
            f"or remove a part with an edit:\n{EDIT_FORMAT}"
        )
    return new.rstrip("\n") + (old[len(old.rstrip("\n")) :] or "\n")


def _refuse_placeholders(old: str, new: str) -> None:
    if not old:
        return
    old_lines = ["", *filter(None, map(str.strip, old.split("\n"))), ""]
    new_lines = ["", *filter(None, map(str.strip, new.split("\n"))), ""]
    known = set(old_lines)
    neighbours = set(pairwise(old_lines))
    keeps_definitions = _core.defined_names(old) <= _core.defined_names(new)
    for before, line, after in zip(new_lines, new_lines[1:], new_lines[2:], strict=False):
        if line in known or (before, after) in neighbours:
            continue
        # "The rest is unchanged" is only a remark, if the rest follows.
        is_remark = keeps_definitions and _core.defined_names(after)
        if _ELLIPSIS.search(line) or (_OMISSION.search(line) and not is_remark):
            raise EditError(f"The line {line!r} stands for code that is left out. Write it all.")

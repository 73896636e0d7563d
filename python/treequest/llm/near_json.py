"""Finding the JSON objects in a reply. Only changes that lose nothing are made.

Those are: dropping fences and prose around an object, and trailing commas; reading single quotes,
bare keys, line breaks in strings, and Python's True, False and None. Anything else is an error
whose message is fit to show to the model.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from treequest.llm.errors import InvalidReplyError, TruncatedReplyError

# Tighter than a bare brace, which prose can have too.
_OBJECT_START = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:|/[/*]|\Z)""")
_TOKEN = re.compile(
    r"""
      "(?:[^"\\]++|\\.?)*+"?                # a string, which the text may end inside
    | (?<=[\[{,:\s])'(?:[^'\\]++|\\.?)*+'?  # the same in single quotes, but no apostrophe
    | [\w.+-]++                             # a number or a word
    | \S
    """,
    re.DOTALL | re.VERBOSE,
)
# An unescaped quote can end an object early, and leave the rest of it looking like prose.
_REST_OF_AN_OBJECT = re.compile(r"""\A["']|["']\s*+(?:}|,\s*+["']\w++["']\s*+:)""")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_STRING_PART = re.compile(r'\\.|["\x00-\x1f]', re.DOTALL)

# JSON reads the starts of \frac, \beta, \times and \neq as control characters.
_MISREAD_BACKSLASH = re.compile(
    r"""
      \\(?: [bf] | r[a-zA-Z]
          | t(?:imes|heta|ext(?:bf|it|rm|tt|sf|style)?|ilde|frac|riangle\w*|herefore|anh)
            (?![a-zA-Z])
          | n(?:eq|abla|otin|[lg]eq(?:slant)?|gtr|mid|ewline|ewcommand|oindent|onumber|exists
              |su[bp]seteq|[Rr]ightarrow|parallel|cong|olimits|ewpage|atural)(?![a-zA-Z]) )
    | \b[A-Z]:\\(?:te?mp|new|tests?|tools)(?:\\|["']|\.\w)
    """,
    re.VERBOSE,
)
# These are also a tab or a new line before a short word, so they count only where maths would be.
_SHORT_COMMAND = re.compile(r"\\(?:t(?:o|an|au|op|[a-z]+(?=\{))|n(?:e|u|i|eg|ot|less))(?![a-zA-Z])")
# The end of what comes before one. A line of text often ends with a quote or two spaces.
_BEFORE_MATHS = re.compile(r"""(?:^.|[\s(]\\?["']|[^ ] |[$^_])\Z""")
_INEQUALITY = re.compile(r"\\ne (?:-?\d|[a-zA-Z]\b)")


class AmbiguousReplyError(InvalidReplyError):
    """The reply is valid JSON, but an escape in it could be LaTeX or part of a path."""


def objects_in(text: str, queried: str = "") -> Iterator[str]:
    """Each outermost object in `text`, as strict JSON.

    `queried` is an earlier reply that was sent back as ambiguous. What `text` repeats is meant."""
    position = 0
    while start := _OBJECT_START.search(text, position):
        if position:
            _check_prose(text[position : start.start()], text)
        tokens, position = _tokens_of_object(text, start.start())
        try:
            yield _as_json(tokens, queried)
        except (ValueError, RecursionError) as error:
            raise InvalidReplyError(_explain(error), text) from None
    if position:
        _check_prose(text[position:], text)


def _tokens_of_object(text: str, start: int) -> tuple[list[str], int]:
    tokens, depth = [], 0
    for token in _TOKEN.finditer(text, start):
        tokens.append(token[0])
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return tokens, token.end()
    raise TruncatedReplyError("its JSON is never closed", text)


def _check_prose(prose: str, text: str) -> None:
    depth = 0
    for brace in re.findall("[{}]", prose):
        depth += 1 if brace == "{" else -1
        if depth < 0:
            break
    if depth < 0 or _REST_OF_AN_OBJECT.search(prose):
        raise InvalidReplyError('its JSON ends too early; write a quote in a string as \\"', text)


def _as_json(tokens: list[str], queried: str) -> str:
    # A bare key after quoted ones is more likely the inside of a string with unescaped quotes.
    has_bare_keys = tokens[1].isidentifier()
    written = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token[0] in "\"'" and len(token) > 1:
            written.append(_as_string(token, queried))
        elif has_bare_keys and token.isidentifier() and after == ":":
            written.append(f'"{token}"')
        elif not (token == "," and after in ("}", "]") and before not in ("{", "[", ",")):
            written.append(_PYTHON_WORDS.get(token, token))
    # The spaces keep `1 000` two numbers, and so an error.
    strict = " ".join(written)
    json.loads(strict, object_pairs_hook=_without_repeated_keys)
    return strict


def _as_string(token: str, queried: str) -> str:
    quote, inside = token[0], token[1:-1]
    if "\\" in inside:
        _check_backslashes(token, queried)

    def rewritten(part: re.Match[str]) -> str:
        if part[0] == "\\'" and quote == "'":
            return "'"
        return part[0] if part[0][0] == "\\" else json.dumps(part[0])[1:-1]

    return f'"{_STRING_PART.sub(rewritten, inside)}"'


def _check_backslashes(token: str, queried: str) -> None:
    # A writer who leaves line breaks unescaped has left the backslashes unescaped too.
    if "\n" in token and re.search(r"""\\(?!["'])""", token):
        raise ValueError(
            r"a string is not escaped; write a backslash as \\, and a line break as \n"
        )
    single = token.replace("\\\\", "//")
    commands = _SHORT_COMMAND.finditer(single)
    in_doubt = [command[0] for command in commands if _is_maths(single, command.start())]
    for escape in in_doubt + _MISREAD_BACKSLASH.findall(single):
        if escape not in queried:
            raise AmbiguousReplyError(
                rf"JSON reads a control character, such as a tab, in `{escape}`; write \\ where "
                "you meant a backslash, and otherwise change nothing"
            )


def _is_maths(token: str, position: int) -> bool:
    """Whether the short command at `position` is more likely LaTeX than white space and a word."""
    if token.startswith("\\t", position):
        is_indent = token.endswith(("\\n", "\\t"), 0, position)
        return not is_indent
    return bool(
        _BEFORE_MATHS.search(token, max(position - 3, 0), position)
        or _INEQUALITY.match(token, position)
        or _is_between_dollars(token, position)
    )


def _is_between_dollars(text: str, position: int) -> bool:
    """Whether the formula around `position` is short, and has no line break but this one."""
    before, after = text[max(position - 80, 0) : position], text[position + 2 : position + 80]
    line_before, line_after = before.rpartition("\\n")[2], after.partition("\\n")[0]
    return bool(line_before.count("$") % 2 and "$" in line_after)


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: dict[str, Any] = {}
    for key, value in pairs:
        if seen.setdefault(key, value) is not value and seen[key] != value:
            raise ValueError(f"the key {key!r} has two different values")
    return seen


def _explain(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    place = error.doc[max(error.pos - 20, 0) : error.pos + 20]
    problem = "a value is left out or malformed" if error.msg == "Expecting value" else error.msg
    return (
        f"its JSON is invalid near `{place}` ({problem}); give plain values with no arithmetic or "
        "comments, and escape each quote and backslash inside a string"
    )

"""Keeping API keys and terminal escapes out of logs, checkpoints, pages and tracebacks.

Prompts and answers are full of code, so `redact` hides only what is surely a key. Error messages
are where keys really turn up, so `redact_message` also hides what might be one.
"""

import functools
import json
import os
import re
import traceback
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

HIDDEN = "[hidden]"

_SECRET_VARIABLE = re.compile("(?:KEY|TOKEN|SECRET|PASSWORD)(?!.*_(?:DIR|FILE|PATH)$)", re.I)
_KEY_PREFIXES = ("sk-", "hf_", "AIza", "gsk_", "xai-", "pplx-", "nvapi-", "ghp_", "github_pat_")
_KEY_LABELS = ("Bearer ", "?key=", "&key=", "api_key=", "api-key=")
_KEY_STARTS = _KEY_PREFIXES + _KEY_LABELS
_KEY_FORMAT = re.compile(
    rf"(?<![A-Za-z0-9])(?:{'|'.join(_KEY_PREFIXES)})[\w-]{{20,}}"
    rf"|(?P<label>{'|'.join(map(re.escape, _KEY_LABELS))})[\w~+/=%-]{{20,}}(?:\.[\w-]{{20,}})*",
    re.ASCII,
)
_POSSIBLE_KEY = re.compile(
    rf"\b(?:{'|'.join(_KEY_PREFIXES)})[\w-]{{8,}}"
    r"""|(?P<label>Bearer |(?i:key|token|secret|password)['"]?\s*[=:]\s*['"]?)[\w.~+/=%-]{8,}"""
)
# What could steer a terminal, or cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_SHORTEST_SECRET = 8
_MAX_ERROR_LENGTH = 2000


class _Known(NamedTuple):
    """The secrets of this process, and the inputs from which they were worked out."""

    environment: dict[Any, Any]
    registered_count: int
    secrets: list[str]
    distinctive: list[str]


_registered: set[str] = set()
_known = _Known({}, 0, [], [])


def register_secret(value: str) -> None:
    """From now on, `redact` and `error_text` hide `value` in this process."""
    _registered.add(value)


def hide(text: str, secrets: Iterable[str]) -> str:
    """Hides exactly these secrets, plain or as JSON and URLs escape them."""
    # Longest first, so that no tail is left of a secret that starts with another.
    for secret in sorted(secrets, key=len, reverse=True):
        for spelling in _spellings(secret):
            text = text.replace(spelling, HIDDEN)
    return text


def redact(text: str) -> str:
    """Hides registered secrets, the environment's keys, and text in a provider's key format.

    >>> redact("sorted(rows, key=lambda row: row.tokens)  # sk-" + "a1" * 20)
    'sorted(rows, key=lambda row: row.tokens)  # [hidden]'
    """
    text = hide(text, _known_secrets().distinctive)
    # Looking for the fixed starts is many times quicker than running the pattern.
    if any(map(text.__contains__, _KEY_STARTS)):
        text = _KEY_FORMAT.sub(lambda it: _hidden(it) if _is_mixed(it[0]) else it[0], text)
    return text


def redact_message(message: str) -> str:
    """`redact` for an error's message, where a value labelled as a key is hidden too."""
    return _POSSIBLE_KEY.sub(_hidden, redact(hide(message, _known_secrets().secrets)))


def printable(text: str) -> str:
    r"""Spells out control characters and lone surrogates. Newlines and tabs stay.

    >>> print(printable("\x1b[2J"))
    \x1b[2J
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def error_text(error: BaseException) -> str:
    """An exception's type and message, fit to log and to store."""
    return printable(redact_message(_as_printed(error)))[:_MAX_ERROR_LENGTH]


def scrub(error: BaseException) -> BaseException:
    """Takes the keys out of an exception and all that its traceback prints: `raise scrub(error)`.

    It changes the exceptions in place. One whose message cannot be changed is replaced by a
    `RuntimeError` with the same attributes and traceback, so use the value returned.
    """
    scrubbed: dict[int, tuple[BaseException, BaseException]] = {}
    waiting: list[BaseException] = []

    def cleaned(link: BaseException) -> BaseException:
        if id(link) not in scrubbed:
            # The original is kept alive, so that no other object gets its id.
            scrubbed[id(link)] = link, _scrub_one(link)
            waiting.append(scrubbed[id(link)][1])
        return scrubbed[id(link)][1]

    result = cleaned(error)
    while waiting:
        link = waiting.pop()
        suppressed = link.__suppress_context__
        if link.__cause__ is not None:
            link.__cause__ = cleaned(link.__cause__)
        if link.__context__ is not None:
            link.__context__ = cleaned(link.__context__)
        link.__suppress_context__ = suppressed
        if isinstance(link, BaseExceptionGroup):
            for member in link.exceptions:
                cleaned(member)
    return result


def _scrub_one(error: BaseException) -> BaseException:
    if not _shows_a_key(error):
        return error
    printed = _as_printed(error)
    with suppress(Exception):
        error.args = tuple(map(_without_keys, error.args))
        if hasattr(error, "__notes__"):
            error.__notes__ = list(map(_without_keys, error.__notes__))
        if _shows_a_key(error):
            # The message is made from attributes. Others, such as a paid answer, stay as they are.
            for name in ("strerror", "filename", "filename2", "msg", "text", *vars(error)):
                value = getattr(error, name, None)
                if value is not None and str(value).strip() in printed:
                    setattr(error, name, _without_keys(value))
    if not _shows_a_key(error):
        return error
    stand_in = RuntimeError(redact_message(printed)).with_traceback(error.__traceback__)
    vars(stand_in).update({name: it for name, it in vars(error).items() if name != "__notes__"})
    stand_in.__cause__, stand_in.__context__ = error.__cause__, error.__context__
    stand_in.__suppress_context__ = error.__suppress_context__
    return stand_in


def _without_keys(value: Any) -> Any:
    shown = value if isinstance(value, str) else repr(value)
    redacted = redact_message(shown)
    return value if redacted == shown else redacted


def _shows_a_key(error: BaseException) -> bool:
    printed = _as_printed(error)
    # A group's members cannot be replaced, so it counts as showing what they cannot lose.
    if isinstance(error, BaseExceptionGroup) and any(
        _scrub_one(member) is not member for member in error.exceptions
    ):
        return True
    return redact_message(printed) != printed


def _as_printed(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _hidden(match: re.Match[str]) -> str:
    return (match["label"] or "") + HIDDEN


def _is_mixed(text: str) -> bool:
    """Keys are random, so they have digits or many capitals. Names in code seldom do."""
    capitals = sum(map(str.isupper, text))
    return any(map(str.isdigit, text)) or len(text) / 4 < capitals < len(text) * 3 / 4


@functools.lru_cache(maxsize=1024)
def _spellings(secret: str) -> tuple[str, ...]:
    in_json = json.dumps(secret)[1:-1]
    in_url = quote(secret, safe="", errors="replace")
    return tuple(dict.fromkeys([secret, in_json, in_json.replace("/", "\\/"), in_url]))


def _known_secrets() -> _Known:
    global _known
    # Comparing the undecoded variables takes a microsecond, and decoding them all about fifty.
    environment = getattr(os.environ, "_data", os.environ)
    if _known.registered_count != len(_registered) or _known.environment != environment:
        snapshot, registered = dict(environment), _registered.copy()
        values = [it for name, it in os.environ.items() if _SECRET_VARIABLE.search(name)]
        values = [it.strip() for it in [*values, *registered]]
        secrets = [it for it in set(values) if len(it) >= _SHORTEST_SECRET]
        # A local server takes a word such as "anything" for a key, and text may well use that word.
        distinctive = [
            it for it in secrets if len(it) >= 16 or (_is_mixed(it) and not it.isdigit())
        ]
        _known = _Known(snapshot, len(registered), secrets, distinctive)
    return _known

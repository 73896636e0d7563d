"""An API key that stays out of reprs, errors and pickles, and still reaches worker processes."""

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from multiprocessing.reduction import ForkingPickler
from typing import Any
from weakref import WeakValueDictionary

from treequest.llm.errors import ModelError
from treequest.redaction import redact, register_secret

SECRET_HEADER = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)
# Azure calls its keys in a URL `code` and `sig`.
SECRET_PARAMETER = re.compile(f"{SECRET_HEADER.pattern}|^code$|^sig", re.IGNORECASE)
# A request's body has ordinary fields with such words too: `max_tokens`, `eos_token`, `cache_key`.
SECRET_FIELD = re.compile(
    r"^(?!.*(?:cache_key|(?:eos|bos|pad|unk|stop|start|end)_token)$)"
    r".*(?:key|api_?keys|token|secret|password|auth|authorization|credentials?)$",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token|(?:Api-?)?Key) +", re.IGNORECASE)

_alive: "WeakValueDictionary[str, Secret]" = WeakValueDictionary()


class Secret:
    """A pickle holds only the name of the key's environment variable, and a random tag by which
    the process that made it finds the key again."""

    def __init__(self, value: str | None, variable: str | None, tag: str | None = None) -> None:
        self._value = value
        self._variable = variable
        self._tag = tag or secrets.token_hex(16)
        _alive.setdefault(self._tag, self)

    def reveal(self) -> str:
        value = os.environ.get(self._variable, "") if self._variable else self._value
        if value is None:
            raise ModelError(
                "this ChatModel was unpickled, and pickles hold no keys; make a new one, or use "
                "api_key_env= to name an environment variable that is set in this process"
            )
        value = value.strip()
        if not value:
            source = f"the environment variable {self._variable}" if self._variable else "the key"
            raise ModelError(f"{source} is empty or not set; set it, or pass api_key=")
        register_secret(without_scheme(value))
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self._variable, self._tag)

    def _reduce_for_worker(self) -> tuple[Any, ...]:
        return Secret, (self._value, self._variable, self._tag)


def _find(variable: str | None, tag: str) -> Secret:
    return _alive.get(tag) or Secret(None, variable, tag)


# Only multiprocessing uses this pickler, on the pipes between a process and its own workers.
ForkingPickler.register(Secret, Secret._reduce_for_worker)


def without_scheme(credential: str) -> str:
    """The part of a header's value that a server would echo."""
    return _SCHEME.sub("", credential)


def guarded(value: Any, secret_name: re.Pattern[str], is_secret: bool = False) -> Any:
    """A copy of JSON data, with a `Secret` for each text that is named or shaped like a key."""
    if isinstance(value, Mapping):
        return {
            name: guarded(part, secret_name, is_secret or bool(secret_name.search(str(name))))
            for name, part in value.items()
        }
    if isinstance(value, list | tuple):
        return [guarded(part, secret_name, is_secret) for part in value]
    if isinstance(value, str) and value.strip() and (is_secret or redact(value) != value):
        return Secret(value, None)
    return value


def revealed(value: Any) -> Any:
    """The data that was given to `guarded`."""
    if isinstance(value, dict):
        return {name: revealed(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(revealed, value))
    return value.reveal() if isinstance(value, Secret) else value


def secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, Secret):
        yield without_scheme(value.reveal())
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from secrets_in(part)

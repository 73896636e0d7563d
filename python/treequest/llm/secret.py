"""An API key that stays out of reprs, errors and pickles, and still reaches worker processes."""

import os
import secrets
from multiprocessing.reduction import ForkingPickler
from typing import Any
from weakref import WeakValueDictionary

from treequest.llm.errors import ModelError
from treequest.redaction import register_secret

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
        source = f"the environment variable {self._variable}" if self._variable else "the key"
        if not value:
            raise ModelError(f"{source} is empty or not set; set it, or pass api_key=")
        # The HTTP library would refuse it with an error that quotes it.
        if not (value.isascii() and value.isprintable()):
            raise ModelError(f"{source} has a character that cannot go in an HTTP header")
        register_secret(value.removeprefix("Bearer "))
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self._variable, self._tag)

    def _reduce_for_worker(self) -> tuple[Any, ...]:
        return Secret, (self._value, self._variable, self._tag)


def _find(variable: str | None, tag: str) -> Secret:
    return _alive.get(tag) or Secret(None, variable, tag)


# Only multiprocessing uses this pickler, on the pipes between a process and its own workers.
ForkingPickler.register(Secret, Secret._reduce_for_worker)

"""Where requests go, and with which credentials."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

from treequest import _checks
from treequest.llm import secret
from treequest.llm.errors import ModelError
from treequest.llm.secret import Secret
from treequest.redaction import hide, printable, redact_message

_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_VARIABLE = "OPENAI_API_KEY"
# Local servers take a word such as "anything" for a key, and an answer may well use that word.
_SHORTEST_KEY_IN_ANSWERS = 16
_SHORTEST_KEY_IN_ERRORS = 4


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    key: Secret | None
    headers: dict[str, Any]
    timeout: float
    max_retries: int
    query: dict[str, Any] | None = None
    body: dict[str, Any] | None = None
    uses_openai_settings: bool = False
    """Whether the organisation, project and custom headers in the environment are sent."""

    @classmethod
    def resolve(
        cls,
        base_url: str | None,
        api_key: str | None,
        api_key_env: str | None,
        extras: Mapping[str, Any],
        timeout: float,
        max_retries: int,
    ) -> Self:
        """`extras` may hold the SDK's `extra_headers`, `extra_query` and `extra_body`."""
        url = _check_url(base_url if base_url is not None else _default_url())
        if api_key is not None and api_key_env is not None:
            raise ValueError("give api_key or api_key_env, not both")
        if not isinstance(api_key, str | None):
            raise TypeError(f"api_key must be text, not {type(api_key).__name__}")
        if api_key_env is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", api_key_env):
            raise ValueError("api_key_env must be a variable's name in capitals, not the key")
        # OpenAI's key goes to no other server, unless the same environment names that server.
        no_key_given = api_key is None and api_key_env is None
        as_openai = url == _OPENAI_URL or (base_url is None and no_key_given)
        if as_openai and no_key_given and (url == _OPENAI_URL or os.environ.get(_OPENAI_VARIABLE)):
            api_key_env = _OPENAI_VARIABLE
        endpoint = cls(
            url,
            Secret(api_key, api_key_env) if api_key is not None or api_key_env else None,
            _guarded(extras, "extra_headers", secret.SECRET_HEADER),
            timeout,
            max_retries,
            _guarded(extras, "extra_query", secret.SECRET_PARAMETER),
            _guarded(extras, "extra_body", secret.SECRET_FIELD),
            uses_openai_settings=as_openai or api_key_env == _OPENAI_VARIABLE,
        )
        try:
            endpoint.check_credentials()
        except ModelError as error:
            raise ValueError(str(error)) from None
        return endpoint

    def check_credentials(self) -> None:
        # The HTTP library would refuse such a key with an error that quotes it.
        for value in secret.secrets_in([self.key, self.headers]):
            if not (value.isascii() and value.isprintable()):
                raise ModelError("a key has a character that cannot go in an HTTP header")

    def extra_secrets(self) -> list[str]:
        """The secrets besides the API key."""
        return list(secret.secrets_in([self.headers, self.query, self.body]))

    def clean_answer(self, text: str) -> str:
        """Hides only this endpoint's own keys, since any other change could spoil the answer."""
        return self._hide(text, _SHORTEST_KEY_IN_ANSWERS)

    def clean_error(self, text: str) -> str:
        return printable(redact_message(self._hide(text, _SHORTEST_KEY_IN_ERRORS)))

    def _hide(self, text: str, shortest: int) -> str:
        held = [*secret.secrets_in(self.key), *self.extra_secrets()]
        return hide(text, [it for it in held if len(it) >= shortest])


def _guarded(extras: Mapping[str, Any], option: str, secret_name: re.Pattern[str]) -> Any:
    given = extras.get(option) or {}
    if not isinstance(given, Mapping):
        raise TypeError(f"{option} must be a dict, not {type(given).__name__}")
    return secret.guarded(given, secret_name)


def _default_url() -> str:
    return os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL


def _check_url(url: str) -> str:
    parts = urlsplit(_checks.text("base_url", url))
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("base_url must start with http:// or https://, and name a host")
    if "@" in parts.netloc or parts.query:
        raise ValueError(
            "base_url must hold no credentials or query; pass a key as api_key=, and other "
            "parameters as extra_query="
        )
    return url.rstrip("/")

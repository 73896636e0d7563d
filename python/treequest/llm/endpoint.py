"""Where requests go, with which credentials, and the SDK clients that carry them."""

import asyncio
import functools
import os
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

import openai

from treequest import _checks
from treequest.llm.errors import ModelError
from treequest.llm.secret import Secret
from treequest.redaction import hide

_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_VARIABLE = "OPENAI_API_KEY"
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)

# The arguments of an SDK client, in a form that hashes.
_Settings = tuple[tuple[str, Any], ...]


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    key: Secret | None
    headers: dict[str, str | Secret]
    timeout: float
    max_retries: int

    @classmethod
    def resolve(
        cls,
        base_url: str | None,
        api_key: str | None,
        api_key_env: str | None,
        headers: Mapping[str, str],
        timeout: float,
        max_retries: int,
    ) -> Self:
        url = _check_url(base_url if base_url is not None else _default_url())
        if api_key is not None and api_key_env is not None:
            raise ValueError("give api_key or api_key_env, not both")
        if not isinstance(api_key, str | None):
            raise TypeError(f"api_key must be text, not {type(api_key).__name__}")
        if api_key_env is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", api_key_env):
            raise ValueError("api_key_env must be a variable's name in capitals, not the key")
        # OpenAI's key goes to no other server, unless the same environment names that server.
        for_openai = url == _OPENAI_URL or (base_url is None and os.environ.get(_OPENAI_VARIABLE))
        if api_key is None and api_key_env is None and for_openai:
            api_key_env = _OPENAI_VARIABLE
        key = Secret(api_key, api_key_env) if api_key is not None or api_key_env else None
        guarded = {
            name: Secret(value, None) if _SECRET_HEADER.search(name) else value
            for name, value in headers.items()
        }
        endpoint = cls(url, key, guarded, timeout, max_retries)
        try:
            endpoint.secrets()
        except ModelError as error:
            raise ValueError(str(error)) from None
        return endpoint

    def secrets(self) -> list[str]:
        held = [self.key, *self.headers.values()]
        return [it.reveal().removeprefix("Bearer ") for it in held if isinstance(it, Secret)]

    def redact(self, text: str, shortest: int = 4) -> str:
        return hide(text, [it for it in self.secrets() if len(it) >= shortest])

    def send(self, request: dict[str, Any]) -> Any:
        client = _plain_client(os.getpid(), self._settings())
        return client.chat.completions.create(**request, **self._transport_options())

    async def asend(self, request: dict[str, Any]) -> Any:
        client = await _async_client(self._settings())
        return await client.chat.completions.create(**request, **self._transport_options())

    def _transport_options(self) -> dict[str, Any]:
        headers = {
            name: value.reveal() if isinstance(value, Secret) else value
            for name, value in self.headers.items()
        }
        # A slow answer is normal, but a slow connection means that the server is not there.
        timeout = openai.Timeout(self.timeout, connect=min(self.timeout, 10.0))
        return {"extra_headers": headers, "timeout": timeout}

    def _settings(self) -> _Settings:
        return (
            ("base_url", self.url),
            # The SDK insists on a key, even for a server that wants none.
            ("api_key", self.key.reveal() if self.key else "none"),
            ("max_retries", self.max_retries),
        )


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


# Shared, because a worker unpickles its model anew for each call. A forked process must not use
# its parent's connections, so the process id is part of the cache's key.
@functools.lru_cache(maxsize=64)
def _plain_client(process_id: int, settings: _Settings) -> openai.OpenAI:
    return openai.OpenAI(**dict(settings))


_async_clients: dict[object, tuple[openai.AsyncOpenAI, AsyncIterator[None]]] = {}


async def _async_client(settings: _Settings) -> openai.AsyncOpenAI:
    """An async client's connections belong to one event loop, so each loop has its own."""
    key = asyncio.get_running_loop(), settings
    if key not in _async_clients:
        closer = _close_with_loop(key)
        _async_clients[key] = openai.AsyncOpenAI(**dict(settings)), closer
        await anext(closer)
    return _async_clients[key][0]


async def _close_with_loop(key: object) -> AsyncIterator[None]:
    # A loop that shuts down finishes its async generators, and offers no other hook.
    try:
        yield
    finally:
        await _async_clients.pop(key)[0].close()

"""Where requests go and with which credentials, and sending one: no retry, and one deadline."""

import asyncio
import functools
import logging
import os
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import httpx2

from treequest import _checks
from treequest.llm import secret
from treequest.llm.errors import ModelError
from treequest.llm.forms import LIMIT_NAMES
from treequest.llm.replies import OverrunError, Response
from treequest.llm.secret import Secret
from treequest.redaction import hide, printable, redact_message


class Provider(NamedTuple):
    api: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    key_header: str


OPENAI = Provider(
    "chat", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "authorization"
)
_GOOGLE = Provider(
    "google",
    "https://generativelanguage.googleapis.com",
    "GOOGLE_GEMINI_BASE_URL",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "x-goog-api-key",
)
_PROVIDERS = {
    "openai:": OPENAI,
    "openai-responses:": OPENAI._replace(api="responses"),
    "anthropic:": Provider(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY",),
        "x-api-key",
    ),
    "google:": _GOOGLE,
    "gemini:": _GOOGLE,
}
# Local servers take a word such as "anything" for a key, and an answer may well use that word.
_SHORTEST_KEY_IN_ANSWERS = 16
_SHORTEST_KEY_IN_ERRORS = 4
# A slow answer is normal, but a slow connection means that the server is not there.
_CONNECT_SECONDS = 10.0
# A stream is read to its end so that its connection serves again, but some servers never end it.
_SECONDS_AFTER_DONE = 1.0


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
    prefix: str = ""
    """The start of the model's name, if that names a provider."""

    @classmethod
    def resolve(
        cls,
        name: str,
        base_url: str | None,
        api_key: str | None,
        api_key_env: str | None,
        extras: Mapping[str, Any],
        timeout: float,
        max_retries: int,
    ) -> Self:
        """`extras` may hold `extra_headers`, `extra_query` and `extra_body`."""
        prefix = next(filter(name.startswith, _PROVIDERS), "")
        provider = _PROVIDERS.get(prefix, OPENAI)
        default_url = os.environ.get(provider.url_variable) or provider.url
        url = _check_url(base_url if base_url is not None else default_url)
        if api_key is not None and api_key_env is not None:
            raise ValueError("give api_key or api_key_env, not both")
        if not isinstance(api_key, str | None):
            raise TypeError(f"api_key must be text, not {type(api_key).__name__}")
        if api_key_env is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", api_key_env):
            raise ValueError("api_key_env must be a variable's name in capitals, not the key")
        # A provider's key goes to no other server, unless the same environment names that server.
        no_key_given = api_key is None and api_key_env is None
        is_own = url == provider.url or (base_url is None and no_key_given)
        if is_own and no_key_given:
            required = provider.key_variables[0] if url == provider.url else None
            api_key_env = next(filter(os.environ.get, provider.key_variables), required)
        endpoint = cls(
            url,
            Secret(api_key, api_key_env) if api_key is not None or api_key_env else None,
            _guarded(extras, "extra_headers", secret.SECRET_HEADER),
            timeout,
            max_retries,
            _guarded(extras, "extra_query", secret.SECRET_PARAMETER),
            _guarded(extras, "extra_body", secret.SECRET_FIELD),
            provider.url == OPENAI.url and (is_own or api_key_env in OPENAI.key_variables),
            prefix,
        )
        try:
            endpoint.all_headers()
        except ModelError as error:
            raise ValueError(str(error)) from None
        return endpoint

    @property
    def provider(self) -> Provider:
        return _PROVIDERS.get(self.prefix, OPENAI)

    def all_headers(self) -> dict[str, str]:
        # Some servers that check no key still want to be sent one.
        key = self.key.reveal() if self.key else "none"
        name = self.provider.key_header
        headers = {name: f"Bearer {key}" if name == OPENAI.key_header else key}
        for name, value in secret.revealed(self._ambient_headers() | self.headers).items():
            headers[name.lower()] = value
        # The HTTP library would refuse such a key with an error that quotes it.
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise ModelError("a key has a character that cannot go in an HTTP header")
        return headers

    def _ambient_headers(self) -> Any:
        if not self.uses_openai_settings:
            return {}
        lines = [
            f"OpenAI-Organization:{os.environ.get('OPENAI_ORG_ID', '')}",
            f"OpenAI-Project:{os.environ.get('OPENAI_PROJECT_ID', '')}",
            os.environ.get("OPENAI_CUSTOM_HEADERS", ""),
        ]
        named = re.findall(r"([\w-]+) *: *(.*\S)", "\n".join(lines))
        return secret.guarded(dict(named), secret.SECRET_HEADER)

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
        return hide(text, [key for key in held if len(key) >= shortest])

    def extra_body(self) -> dict[str, Any]:
        """Without a limit on output, which each request sets in its own way."""
        body = secret.revealed(self.body or {})
        return {name: value for name, value in body.items() if name not in LIMIT_NAMES}

    async def send(self, api: str, request: dict[str, Any], response: Response) -> None:
        """`request` is a chat completion's. `response` is filled in as it arrives."""
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                if api == OPENAI.api:
                    await self._receive(request, response, deadline)
                else:
                    from treequest.llm import native

                    await native.receive(self, api, request, response)
        except (TimeoutError, OverrunError, httpx2.HTTPError) as error:
            response.error = error
        response.seconds = time.monotonic() - response.sent_at

    async def _receive(
        self, request: dict[str, Any], response: Response, deadline: asyncio.Timeout
    ) -> None:
        client = _shared_client(os.getpid())
        # Making the first client takes a while, in which nothing is billed.
        response.sent_at = time.monotonic()
        async with client.stream(
            "POST",
            f"{self.url}/chat/completions",
            json=request | self.extra_body(),
            headers=self.all_headers(),
            params=secret.revealed(self.query or None),
            # A redirect to another host drops the Authorization header, but no other secret.
            follow_redirects=not self.extra_secrets(),
        ) as received:
            response.status = received.status_code
            response.headers = received.headers
            async for data in received.aiter_bytes():
                response.feed(data)
                if response.is_done:
                    deadline.reschedule(request_loop().time() + _SECONDS_AFTER_DONE)
            response.feed(b"\n")


def new_client(**options: Any) -> httpx2.AsyncClient:
    # The callers limit the calls in flight, so the pool does not.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    return httpx2.AsyncClient(limits=limits, timeout=timeout, **options)


# Shared, because a worker unpickles its model anew for each call. A forked process must not use
# its parent's connections, so the process id is the key.
@functools.cache
def _shared_client(process_id: int) -> httpx2.AsyncClient:
    return new_client()


_loops: dict[int, asyncio.AbstractEventLoop] = {}


def request_loop() -> asyncio.AbstractEventLoop:
    """The loop on which all of this process's requests run, whichever thread or loop asks."""
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="treequest.llm", daemon=True).start()
        else:
            loop.close()
    return _loops[os.getpid()]


def _guarded(extras: Mapping[str, Any], option: str, secret_name: re.Pattern[str]) -> Any:
    given = extras.get(option) or {}
    if not isinstance(given, Mapping):
        raise TypeError(f"{option} must be a dict, not {type(given).__name__}")
    return secret.guarded(given, secret_name)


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


def _redact_log(record: logging.LogRecord) -> bool:
    record.msg = redact_message(record.getMessage())
    record.args = ()
    return True


# It logs each URL with its query.
logging.getLogger("httpx2").addFilter(_redact_log)

"""One HTTP request through the SDK, with one deadline for the whole of it, and no retry."""

import asyncio
import functools
import importlib
import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, closing
from typing import Any, NamedTuple

import openai

from treequest.calls.refusals import Refusal, refusal_of
from treequest.llm.endpoint import Endpoint
from treequest.llm.secret import SECRET_HEADER, revealed, without_scheme
from treequest.llm.threads import in_thread
from treequest.redaction import redact_message, register_secret

# A slow answer is normal, but a slow connection means that the server is not there.
_CONNECT_SECONDS = 10.0
_PATH = "/chat/completions"
# The SDK's HTTP library: httpx, or in later versions httpx2.
_http = importlib.import_module(type(openai.DEFAULT_CONNECTION_LIMITS).__module__.partition(".")[0])
# The callers limit the calls in flight, so the pool does not.
_LIMITS = _http.Limits(max_connections=None, max_keepalive_connections=100)


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: str


class NoResponse(NamedTuple):
    reason: str
    refusal: Refusal | None = None
    timed_out: bool = False
    may_be_billed: bool = False


def send(endpoint: Endpoint, request: dict[str, Any]) -> Response | NoResponse:
    settings, process_id = _Settings.of(endpoint), os.getpid()
    # Or each of a search's first calls would make a client, and load the certificates for it.
    with _locks_by_process.setdefault(process_id, threading.Lock()):
        client = _plain_client(process_id, settings)
    deadline = time.monotonic() + endpoint.timeout
    # A socket's timeout starts again with each byte, so only another thread can keep a deadline.
    receiving = in_thread(_receive, client, endpoint, request, deadline)
    try:
        return receiving.result(endpoint.timeout)
    except TimeoutError:
        return _timed_out(endpoint)


def _receive(
    client: openai.OpenAI, endpoint: Endpoint, request: dict[str, Any], deadline: float
) -> Response | NoResponse:
    response, chunks = None, []
    try:
        with closing(response := client.post(_PATH, **_arguments(endpoint, request))):
            for chunk in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise TimeoutError
                chunks.append(chunk)
    except Exception as error:
        return _read_error(endpoint, error, has_begun=response is not None)
    return _whole(response, chunks)


async def asend(endpoint: Endpoint, request: dict[str, Any]) -> Response | NoResponse:
    client = await _async_client(_Settings.of(endpoint))
    response = None
    try:
        async with asyncio.timeout(endpoint.timeout):
            response = await client.post(_PATH, **_arguments(endpoint, request))
            async with aclosing(response):
                chunks = [chunk async for chunk in response.aiter_bytes()]
    except Exception as error:
        return _read_error(endpoint, error, has_begun=response is not None)
    return _whole(response, chunks)


def _arguments(endpoint: Endpoint, request: dict[str, Any]) -> dict[str, Any]:
    """For the SDK's `post`, which unlike `create` leaves the body unread and untyped."""
    options = {
        "headers": revealed(endpoint.headers),
        "params": revealed(endpoint.query or {}),
        "extra_json": revealed(endpoint.body or {}),
        "timeout": openai.Timeout(endpoint.timeout, connect=_CONNECT_SECONDS),
    }
    return {"body": request, "options": options, "cast_to": _http.Response, "stream": True}


def _whole(response: Any, chunks: list[bytes]) -> Response:
    body = b"".join(chunks).decode("utf-8-sig", errors="replace")
    return Response(response.status_code, response.headers, body)


def _read_error(endpoint: Endpoint, error: Exception, has_begun: bool) -> Response | NoResponse:
    """The SDK's errors hold the request and its keys, so only their facts are passed on."""
    if isinstance(error, openai.APIStatusError):
        return Response(error.status_code, error.response.headers, error.response.text)
    refusal = refusal_of(error)
    is_slow = isinstance(error, TimeoutError | openai.APITimeoutError | _http.TimeoutException)
    if is_slow and refusal is None:
        return _timed_out(endpoint)
    if not (has_begun or isinstance(error, openai.OpenAIError)):
        raise error
    cause = error.__cause__ or error
    # A server sends nothing until its reply is whole, so it may have worked before it hung up.
    was_sent = has_begun or isinstance(cause, _http.ReadError | _http.RemoteProtocolError)
    return NoResponse(f"{type(cause).__name__}: {cause}", refusal, may_be_billed=was_sent)


def _timed_out(endpoint: Endpoint) -> NoResponse:
    reason = f"the request timed out after {endpoint.timeout:g} s; raise timeout= to wait longer"
    return NoResponse(reason, timed_out=True, may_be_billed=True)


class _Settings(NamedTuple):
    """What a client is made from. Models that agree on it share their connections."""

    url: str
    key: str
    uses_openai_settings: bool
    follows_redirects: bool

    @classmethod
    def of(cls, endpoint: Endpoint) -> "_Settings":
        endpoint.check_credentials()
        # The SDK insists on a key, even for a server that wants none.
        key = endpoint.key.reveal() if endpoint.key else "none"
        # A redirect to another host drops the Authorization header, but no other secret.
        return cls(endpoint.url, key, endpoint.uses_openai_settings, not endpoint.extra_secrets())

    def client(self, sdk_class: type[Any], http_class: type[Any]) -> Any:
        if not self.uses_openai_settings:
            sdk_class = type(sdk_class.__name__, (_WithoutOpenAISettings, sdk_class), {})
        http_client = http_class(limits=_LIMITS, follow_redirects=self.follows_redirects)
        client = sdk_class(
            base_url=self.url, api_key=self.key, max_retries=0, http_client=http_client
        )
        for name, value in client.default_headers.items():
            if isinstance(value, str) and SECRET_HEADER.search(name):
                register_secret(without_scheme(value))
        return client


class _WithoutOpenAISettings:
    """The SDK adds headers from the environment. Listing what may go also stops any new ones."""

    @property
    def default_headers(self: Any) -> dict[str, str]:
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": f"OpenAI/Python {openai.__version__}",
            **self.auth_headers,
        }


# Shared, because a worker unpickles its model anew for each call. A forked process must not use
# its parent's connections, so the process id is part of the cache's key.
@functools.lru_cache(maxsize=64)
def _plain_client(process_id: int, settings: _Settings) -> Any:
    return settings.client(openai.OpenAI, openai.DefaultHttpxClient)


_locks_by_process: dict[int, threading.Lock] = {}
_async_clients: dict[object, tuple[openai.AsyncOpenAI, AsyncIterator[None]]] = {}


async def _async_client(settings: _Settings) -> openai.AsyncOpenAI:
    """An async client's connections belong to one event loop, so each loop has its own."""
    key = asyncio.get_running_loop(), settings
    if key not in _async_clients:
        client = settings.client(openai.AsyncOpenAI, openai.DefaultAsyncHttpxClient)
        closer = _close_with_loop(key)
        _async_clients[key] = client, closer
        await anext(closer)
    return _async_clients[key][0]


async def _close_with_loop(key: object) -> AsyncIterator[None]:
    # A loop that shuts down finishes its async generators, and offers no other hook.
    try:
        yield
    finally:
        await _async_clients.pop(key)[0].close()


def _redact_log(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if (redacted := redact_message(message)) != message:
        record.msg, record.args = redacted, ()
    if record.exc_info:
        record.exc_text = redact_message(logging.Formatter().formatException(record.exc_info))
        record.exc_info = None
    return True


# httpx logs each URL with its query, and some versions of the SDK log bodies and tracebacks.
for _name in (_http.__name__, "openai._base_client"):
    logging.getLogger(_name).addFilter(_redact_log)

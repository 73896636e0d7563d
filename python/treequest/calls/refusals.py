"""Telling "not now" from "no": which errors mean that the same request will work after a wait.

The clients are recognised by their attributes and class names, so none is imported.
"""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

# Too many requests, a bad gateway, unavailable, and Anthropic's "overloaded".
_BUSY_STATUSES = (429, 502, 503, 529)
# OpenAI and Gemini answer 429 to these too, though no wait of minutes helps.
_LASTING = re.compile(
    r"insufficient_quota|[Rr]equest too large|request_too_large"
    r"|Quota exceeded for metric: \S+ limit: 0\b|quotaId\W+\w+PerDay"
)
# Gemini sends no Retry-After header, and has this in the body.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_HTTPX = ("httpx", "httpx2")
_SDKS = ("openai", "anthropic")
_LONGEST_CHAIN = 20


class Refusal(NamedTuple):
    """A request that was turned away, and so cost nothing."""

    retry_after: float | None
    """The seconds that the server asked us to wait."""
    unreachable: bool
    """No connection was made. That passes only if the server was there before."""


def refusal_of(error: BaseException) -> Refusal | None:
    """The refusal that `error` or one of its causes reports. None if waiting would not help."""
    for _ in range(_LONGEST_CHAIN):
        # A call that got an answer was not turned away, whatever happened to it afterwards.
        if _attribute(error, "answer") is not None:
            return None
        # A ChatModel decides while it has the whole response.
        decided = vars(error).get("refusal", ...)
        if decided is None or isinstance(decided, Refusal):
            return decided
        response = _attribute(error, "response")
        statuses = [
            _attribute(error, "status_code"),
            _attribute(error, "status"),
            _attribute(response, "status_code"),
        ]
        for status in statuses:
            if isinstance(status, int):
                words = [_attribute(error, "args"), _attribute(error, "body")]
                text = f"{words} {_attribute(response, 'text')}"
                return refusal_in_response(status, _attribute(response, "headers") or {}, text)
        if _failed_to_connect(error):
            return Refusal(None, unreachable=True)
        if error.__cause__ is None:
            return None
        error = error.__cause__
    return None


def refusal_in_response(status: int, headers: Mapping[str, str], body: str) -> Refusal | None:
    """The refusal that an HTTP response is, if it is one."""
    if status not in _BUSY_STATUSES or _LASTING.search(body):
        return None
    return Refusal(_retry_after(headers, body), unreachable=False)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    named = {name.lower(): value for name, value in headers.items()}
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, TypeError, ValueError):
            seconds = float(named[name]) / per_second
            if math.isfinite(seconds):
                return max(seconds, 0.0)
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        date = parsedate_to_datetime(named["retry-after"])
        return max(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time(), 0.0)
    delay = _RETRY_DELAY.search(body)
    return float(delay[1]) if delay else None


def _failed_to_connect(error: BaseException) -> bool:
    """A connection that broke later does not count: its request may have been billed."""
    if _is_a(error, _HTTPX, "ConnectError", "ConnectTimeout"):
        return True
    if _is_a(error, ("requests",), "ConnectionError"):
        # requests wraps failures to connect, and no others, in urllib3's MaxRetryError.
        return all(_is_a(it, ("urllib3",), "MaxRetryError") for it in error.args[:1])
    # An SDK's error leaves the decision to its cause, if it still has one.
    is_bare = error.__cause__ is None and not _is_a(error, _SDKS, "APITimeoutError")
    return is_bare and _is_a(error, _SDKS, "APIConnectionError")


def _is_a(value: object, packages: tuple[str, ...], *names: str) -> bool:
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] in packages
        for kind in type(value).__mro__
    )


def _attribute(owner: object, name: str) -> Any:
    # A property can raise, as the text of a response that was never read does.
    with suppress(Exception):
        return getattr(owner, name)
    return None

"""Telling "not now" from "no": which errors mean that the same request will work after a wait.

The clients are recognised by their attributes and class names, so none is imported.
"""

import math
import opcode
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
_TOO_MANY = re.compile(r"too many (\d+) error responses")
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
        if (status := _status(error)) is not None:
            response = _attribute(error, "response")
            words = [_attribute(error, "args"), _attribute(error, "body")]
            text = f"{words} {_attribute(response, 'text')}"
            return refusal_in_response(status, _attribute(response, "headers") or {}, text)
        if _failed_to_connect(error):
            return Refusal(None, unreachable=True)
        if isinstance(error, BaseExceptionGroup):
            refusals = list(map(refusal_of, error.exceptions))
            return refusals[0] if all(refusals) else None
        if (cause := _cause(error)) is None:
            return None
        error = cause
    return None


def is_http_error(error: BaseException) -> bool:
    """Whether a server answered with an error, which providers do not bill."""
    return (_status(error) or 0) >= 400


def _status(error: BaseException) -> int | None:
    response = _attribute(error, "response")
    for owner, name in ((error, "status_code"), (error, "status"), (response, "status_code")):
        if isinstance(status := _attribute(owner, name), int):
            return status
    # requests gives only these words once its own retries are used up.
    found = _is_a(error, ("requests",), "RetryError") and _TOO_MANY.search(str(error))
    return int(found[1]) if found else None


def _cause(error: BaseException) -> BaseException | None:
    """Also the error whose `except` block raised this one on purpose, rather than by a bug."""
    handled, place = error.__context__, error.__traceback__
    if error.__cause__ or not (handled and handled.__traceback__ and place):
        return error.__cause__
    while place.tb_next:
        place = place.tb_next
    on_purpose = opcode.opname[place.tb_frame.f_code.co_code[place.tb_lasti]] == "RAISE_VARARGS"
    return handled if on_purpose and place.tb_frame is handled.__traceback__.tb_frame else None


def refusal_in_response(status: int, headers: Mapping[str, str], body: str) -> Refusal | None:
    """The refusal that an HTTP response is, if it is one."""
    named = {name.lower(): value for name, value in headers.items()}
    if not (status in _BUSY_STATUSES or "retry-after" in named) or _LASTING.search(body):
        return None
    return Refusal(retry_after(named, body), unreachable=False)


def retry_after(named: Mapping[str, str], body: str = "") -> float | None:
    """The seconds that a response asks us to wait. Its headers' names are in lower case."""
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

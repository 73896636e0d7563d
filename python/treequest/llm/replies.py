"""Reading a response as servers really send it: a reply, or a failure of some kind."""

import json
import re
from typing import Any, NamedTuple

from treequest.calls.refusals import Refusal, refusal_in_response
from treequest.llm.billing import reports_spending
from treequest.llm.reasoning import split_message
from treequest.llm.transport import NoResponse, Response

_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed")
_TOKEN_LIMITS = ("length", "model_length", "max_tokens", "max_output_tokens")
_FILTERED = re.compile(
    "content_filter|safety|recitation|refusal|sensitive|blocklist|prohibited_content|spii|guardrail"
)
_FILTER_CODES = re.compile("content_?filter|content_policy|data_inspection_failed", re.IGNORECASE)
_FILTER_MESSAGES = re.compile(
    "content (?:management|filtering) policy|violating our usage policy|Content Exists Risk"
)
_PASSING_STATUSES = (408, 409)
_KEEP_ALIVES = re.compile(r"(?:\s++|:.*+)*+")


class Reply(NamedTuple):
    text: str
    reasoning: str
    cut_off: str | None
    """Why the reply is not whole, if it is not."""


class Failure(NamedTuple):
    detail: str
    status: int | None = None
    refusal: Refusal | None = None
    may_pass: bool = False
    """It is no refusal, but asking again may work."""
    is_filtered: bool = False
    partial: Reply = Reply("", "", None)


def read_response(response: Response | NoResponse) -> tuple[Reply | Failure, dict[str, Any] | None]:
    """What came, and the completion to bill for it. That is None if nothing was billed."""
    if isinstance(response, NoResponse):
        # A slow request would be slow again, and each attempt may be billed.
        may_pass = not response.timed_out
        failure = Failure(response.reason, refusal=response.refusal, may_pass=may_pass)
        return failure, {} if response.may_be_billed else None
    content = _without_keep_alives(response.body)
    if response.status < 300 and not content:
        # A gateway has sent its status to keep the line open, and then lost the provider.
        return Failure("the response ended before its reply began", may_pass=True), {}
    completion = _object(_json(content))
    choice = _object(completion.get("choices"))
    reading = _read_choice(response, completion, choice)
    has_words = isinstance(reading, Reply) or any(reading.partial[:2])
    stopped = isinstance(reading, Failure) and reading.is_filtered and bool(choice)
    return reading, completion if has_words or stopped or reports_spending(completion) else None


def _read_choice(
    response: Response, completion: dict[str, Any], choice: dict[str, Any]
) -> Reply | Failure:
    message = _object(choice.get("message"))
    # A server that leaves the field out reports no reasons at all. A null is a reason withheld.
    ending = str(choice.get("finish_reason", "stop")).lower()
    # OpenRouter passes on the provider's own reason too, and may have mapped it to "stop".
    native = str(choice.get("native_finish_reason")).lower()
    if native in _TOKEN_LIMITS or _FILTERED.search(native):
        ending = native
    reply = Reply(*split_message(message), _cut_off(ending))
    error = completion.get("error") or choice.get("error")
    if response.status >= 300 or error or ending == "error":
        fallback = "it stopped mid-reply" if choice else completion or response.body
        return _failure(response, error or fallback)._replace(partial=reply)
    if message.get("refusal") or _FILTERED.search(ending):
        detail = message.get("refusal") or f"a filter stopped the reply ({ending})"
        return Failure(str(detail), is_filtered=True, partial=reply)
    if not message and (ending in _FINISHED or not choice.get("finish_reason")):
        return _failure(response, completion or response.body, "there is no reply in ")
    return reply


def _cut_off(ending: str) -> str | None:
    if ending in _FINISHED:
        return None
    return "hit the token limit" if ending in _TOKEN_LIMITS else f"stopped early ({ending!r})"


def _failure(response: Response, error: Any, preface: str = "") -> Failure:
    fields = _object(error)
    status = response.status if response.status >= 300 else _status_inside(fields)
    detail = str(fields.get("message") or error)
    # The code, and OpenRouter's metadata with the provider's own words, often say the most.
    rest = {name: it for name, it in fields.items() if name != "message" and it is not None}
    if fields.get("message") and rest:
        detail += f" {json.dumps(rest, ensure_ascii=False)}"
    is_filtered = bool(
        _FILTER_CODES.search(f"{fields.get('code')} {fields.get('type')}")
        or _FILTER_MESSAGES.search(f"{fields.get('message')} {fields.get('metadata')}")
        or "flagged_input" in _object(fields.get("metadata"))
    )
    if status is None or is_filtered:
        return Failure(preface + detail, status, is_filtered=is_filtered)
    refusal = refusal_in_response(status, response.headers, detail)
    return Failure(detail, status, refusal, may_pass=status >= 500 or status in _PASSING_STATUSES)


def _status_inside(error: dict[str, Any]) -> int | None:
    """A gateway that has already sent 200, to keep the line open, reports the status here."""
    codes = (str(error.get(name)) for name in ("code", "status", "status_code"))
    return next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), None)


def _without_keep_alives(body: str) -> str:
    """To keep the line open, some servers send blank lines or event-stream comments first."""
    return _KEEP_ALIVES.sub("", body, count=1)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _object(value: Any) -> dict[str, Any]:
    """`value` or its first item, if that is an object. Gemini wraps its errors in a list."""
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}

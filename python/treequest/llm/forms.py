"""Putting a request in a form that its server takes. A rejected request is not billed."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Self

from treequest.llm.replies import Failure

LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
# With the usage at the end, without it, and not at all.
_STREAMING: tuple[dict[str, Any], ...] = (
    {"stream": True, "stream_options": {"include_usage": True}},
    {"stream": True},
    {},
)
# The steps down from a schema: plain JSON mode, and the prompt alone.
_JSON_MODE = 1
PROMPT_ALONE = 2

_REJECTING_STATUSES = (400, 402, 404, 405, 413, 415, 422, 429, 500, 501)
_ABOUT_FORMATS = re.compile(
    r"response.?format|schema|json.?(?:object|mode)|structured.?output|grammar|failed_generation"
    r"|handle the requested parameters",
    re.IGNORECASE,
)
_ABOUT_ONE_SCHEMA = re.compile(
    "invalid (?:json.)?schema|keyword|propert|grammar|failed_generation", re.IGNORECASE
)
_ABOUT_STREAMS = re.compile(r"\bstream(?:ing|_options)?\b|include_usage", re.IGNORECASE)
_ABOUT_LIMITS = re.compile(
    r"max.?(?:completion|output|new)?.?tokens|in the (?:completion|output)|output tokens",
    re.IGNORECASE,
)
_UNKNOWN_NAME = re.compile(
    "unsupported|not supported|unrecogni|unknown|unexpected|not permitted|extra|instead",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"context (?:length|window|size|limit)\D{0,20}(\d+)?", re.IGNORECASE)
_SMALLEST_LIMIT = 256


@dataclass(frozen=True)
class Form:
    api: str
    limit_name: str
    is_renamed: bool = False
    ceiling: float = math.inf
    """The largest limit on output that the server takes."""
    room: float = math.inf
    """The same, after this one prompt."""
    streaming: int = 0
    json_step: int = 0
    rejects_one_schema: bool = False

    def fit(self, limit: float) -> float:
        return min(limit, self.ceiling, self.room) if limit < math.inf else limit

    def options(self, limit: float, schema_format: dict[str, Any] | None) -> dict[str, Any]:
        options = dict(_STREAMING[self.streaming])
        if limit < math.inf:
            options[self.limit_name] = int(limit)
        if schema_format and self.json_step < PROMPT_ALONE:
            is_plain = self.json_step == _JSON_MODE
            options["response_format"] = {"type": "json_object"} if is_plain else schema_format
        return options

    def after(self, failure: Failure, request: dict[str, Any]) -> Self | None:
        """The form to try next, if `failure` rejects this one."""
        said = failure.detail
        is_busy = failure.status == 429 and failure.refusal
        if failure.status not in _REJECTING_STATUSES or failure.is_filtered or is_busy:
            return None
        if self.api == "chat" and re.search("v1/responses|Responses API", said):
            return replace(self, api="responses")
        if self.limit_name in request and _ABOUT_LIMITS.search(said):
            if not _UNKNOWN_NAME.search(said) or re.search(
                rf"\b{request[self.limit_name]}\b", said
            ):
                return self._smaller(request[self.limit_name], said)
            other_name = LIMIT_NAMES[self.limit_name == LIMIT_NAMES[0]]
            return (
                None if self.is_renamed else replace(self, limit_name=other_name, is_renamed=True)
            )
        if "response_format" in request and _ABOUT_FORMATS.search(said):
            only_this = self.rejects_one_schema or bool(_ABOUT_ONE_SCHEMA.search(said))
            return replace(self, json_step=self.json_step + 1, rejects_one_schema=only_this)
        if "stream" in request and _ABOUT_STREAMS.search(said):
            return replace(self, streaming=self.streaming + 1)
        return None

    def _smaller(self, limit: int, said: str) -> Self | None:
        if limit <= _SMALLEST_LIMIT:
            return None
        if window := _WINDOW.search(said):
            # The prompt shares the window, so what fits now says little about the next request.
            ceiling = min(self.ceiling, float(window[1] or math.inf))
            return replace(self, ceiling=ceiling, room=min(limit, ceiling) * 3 // 4)
        numbers = map(int, re.findall(r"\d+", re.sub(r"(?<=\d),(?=\d{3})", "", said)))
        # The smallest would be a status, as the error's code.
        stated = [number for number in numbers if 512 <= number < limit]
        return replace(self, ceiling=max(stated, default=limit // 2))

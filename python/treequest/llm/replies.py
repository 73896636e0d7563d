"""Reading a response as servers really send it: a reply and its reasoning, or a failure."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from treequest.calls.refusals import Refusal, refusal_in_response, refusal_of

HIT_THE_LIMIT = "hit the token limit"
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
# For servers that send several tokens in a chunk.
_BYTES_PER_TOKEN = 4

# Only reasoning models write these, so a block that is never closed is all reasoning.
_TAGS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
# These could be an answer's own XML, so they are reasoning only if an answer follows.
_PLAIN_TAGS = {"<thought>": "</thought>", "<thinking>": "</thinking>"}
_CLOSING_TAG = re.compile("|".join(map(re.escape, _TAGS.values())))
_MOST_MENTIONS = 20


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
    is_lost: bool = False
    """The request was sent, and its response never came whole."""
    partial: Reply = Reply("", "", None)


class OverrunError(Exception):
    """A stream has passed the limit on its tokens."""


@dataclass
class Response:
    """What has arrived: a stream of chunks, or from some servers and for errors a plain body."""

    timeout: float
    most_tokens: float
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    error: BaseException | None = None
    """What broke it off."""
    sent_at: float = field(default_factory=time.monotonic)
    seconds: float = 0.0
    is_done: bool = False
    tokens: float = 0
    """Streamed so far, as an estimate."""
    _lines: list[str] = field(default_factory=list)
    _unended_line: bytes = b""
    _fields: dict[str, Any] = field(default_factory=dict)
    _choice: dict[str, Any] = field(default_factory=dict)
    _texts: list[str] = field(default_factory=list)
    _thoughts: list[str] = field(default_factory=list)
    _refusal: str = ""
    _size: int = 0

    def feed(self, data: bytes) -> None:
        """Goes by the lines themselves, since servers mislabel both streams and plain bodies."""
        *lines, self._unended_line = (self._unended_line + data).split(b"\n")
        for raw in lines:
            line = raw.decode(errors="replace").lstrip("\ufeff").strip()
            if line.startswith(("data:", "error:")):
                name, _, content = line.partition(":")
                self.is_done |= content.strip() == "[DONE]"
                self.add(_object(_json(content)) if name == "data" else {name: _json(content)})
            elif line and not line.startswith((":", "event:", "id:", "retry:")):
                self._lines.append(line)

    def add(self, chunk: dict[str, Any]) -> None:
        """Later fields replace earlier ones, as a running total of usage must."""
        self._fields.update((name, value) for name, value in chunk.items() if value)
        choice = _object(chunk.get("choices"))
        if not self._choice.get("finish_reason"):
            self._choice.update(choice)
        delta = _object(choice.get("delta"))
        self._refusal += delta.get("refusal") or ""
        text, thought = _text_and_reasoning(delta)
        if text or thought:
            self._texts.append(text)
            self._thoughts.append(thought)
            self._size += len((text + thought).encode(errors="replace"))
            self.tokens = max(len(self._texts), self._size / _BYTES_PER_TOKEN)
        if self.tokens > self.most_tokens and not self._choice.get("finish_reason"):
            self._choice["finish_reason"] = "length"
            # A count so far is not the bill.
            self._fields.pop("usage", None)
            raise OverrunError

    def read(self) -> tuple[Reply | Failure, dict[str, Any]]:
        """What came, and the completion to bill for it."""
        body = "\n".join(self._lines)
        completion = _object(_json(body))
        if self._fields:
            message = {
                "content": self._texts,
                "reasoning": self._thoughts,
                "refusal": self._refusal,
            }
            choices = self._choice and {**self._choice, "message": message}
            completion = {**self._fields, "choices": choices}
        choice = _object(completion.get("choices"))
        reply = Reply(*split_message(_object(choice.get("message"))), None)
        is_whole = self.is_done or choice.get("finish_reason") or completion.get("error")
        is_accepted = self.status is not None and self.status < 300
        if is_whole or (self.status and not is_accepted) or (body and not self.error):
            return self._read_choice(completion, choice, reply, body), completion
        # A gateway that has sent its status to keep the line open may then lose the provider.
        failure = Failure("the response ended before its reply did", may_pass=True, partial=reply)
        if isinstance(self.error, TimeoutError):
            # A slow request would be slow again, and each attempt may be billed.
            detail = f"the request timed out after {self.timeout:g} s; raise timeout= for longer"
            failure = Failure(detail, partial=reply)
        elif self.error:
            detail = f"{type(self.error).__name__}: {self.error}"
            failure = failure._replace(detail=detail, refusal=refusal_of(self.error))
        return failure._replace(is_lost=not failure.refusal), {}

    def _read_choice(
        self, completion: dict[str, Any], choice: dict[str, Any], reply: Reply, body: str
    ) -> Reply | Failure:
        message = _object(choice.get("message"))
        # A server that leaves the field out reports no reasons at all. A null is a reason withheld.
        ending = str(choice.get("finish_reason", "stop")).lower()
        # OpenRouter passes on the provider's own reason too, and may have mapped it to "stop".
        native = str(choice.get("native_finish_reason")).lower()
        if native in _TOKEN_LIMITS or _FILTERED.search(native):
            ending = native
        error = completion.get("error") or choice.get("error")
        if (self.status or 0) >= 300 or error or ending == "error":
            fallback = "it stopped mid-reply" if choice else completion or body
            return self._failure(error or fallback)._replace(partial=reply)
        if message.get("refusal") or _FILTERED.search(ending):
            detail = message.get("refusal") or f"a filter stopped the reply ({ending})"
            return Failure(str(detail), is_filtered=True, partial=reply)
        if not message and (ending in _FINISHED or not choice.get("finish_reason")):
            return self._failure(completion or body, "there is no reply in ")
        return reply._replace(cut_off=_cut_off(ending))

    def _failure(self, error: Any, preface: str = "") -> Failure:
        fields = _object(error)
        status = self.status if (self.status or 0) >= 300 else _status_inside(fields)
        detail = str(fields.get("message") or error)
        # The code, and OpenRouter's metadata with the provider's own words, often say the most.
        rest = {name: value for name, value in fields.items() if name != "message" and value}
        if fields.get("message") and rest:
            detail += f" {json.dumps(rest, ensure_ascii=False)}"
        is_filtered = bool(
            _FILTER_CODES.search(f"{fields.get('code')} {fields.get('type')}")
            or _FILTER_MESSAGES.search(f"{fields.get('message')} {fields.get('metadata')}")
            or "flagged_input" in _object(fields.get("metadata"))
        )
        if status is None or is_filtered:
            return Failure(preface + detail, status, is_filtered=is_filtered)
        refusal = refusal_in_response(status, self.headers, detail)
        return Failure(
            detail, status, refusal, may_pass=status >= 500 or status in _PASSING_STATUSES
        )


def _cut_off(ending: str) -> str | None:
    if ending in _FINISHED:
        return None
    return HIT_THE_LIMIT if ending in _TOKEN_LIMITS else f"stopped early ({ending!r})"


def _status_inside(error: dict[str, Any]) -> int | None:
    """A gateway that has already sent 200, to keep the line open, reports the status here."""
    codes = (str(error.get(name)) for name in ("code", "status", "status_code"))
    return next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), None)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _object(value: Any) -> dict[str, Any]:
    """`value` or its first item, if that is an object. Gemini wraps its errors in a list."""
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def split_message(message: dict[str, Any]) -> tuple[str, str]:
    """The answer and the reasoning in a chat completion's message."""
    text, apart = _text_and_reasoning(message)
    answer, tagged = _split_tagged(text, already_split=bool(apart))
    thoughts = [apart, tagged]
    # A model can stop thinking, and start again.
    while answer.lstrip().startswith(tuple(_TAGS)):
        answer, tagged = _split_tagged(answer, already_split=True)
        thoughts.append(tagged)
    return answer, "\n\n".join(filter(None, map(str.strip, thoughts)))


def _text_and_reasoning(message: dict[str, Any]) -> tuple[str, str]:
    content = message.get("content")
    reasoning = _text(message.get("reasoning_content") or message.get("reasoning"))
    if isinstance(content, list):
        reasoning += _text(
            [part.get("thinking") or part for part in filter(_is_reasoning, content)]
        )
        content = [part for part in content if not _is_reasoning(part)]
    return _text(content), reasoning


def _is_reasoning(part: Any) -> bool:
    fields = _object(part)
    return fields.get("type") in ("thinking", "reasoning") or fields.get("thought") is True


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, dict):
        return _text(content.get("text"))
    return "" if content is None else str(content)


def _split_tagged(text: str, already_split: bool) -> tuple[str, str]:
    start = text.lstrip()
    for opening, closing in (_TAGS | _PLAIN_TAGS).items():
        if start.startswith(opening):
            inside = start[len(opening) :]
            end = _end_of_reasoning(inside, re.compile(re.escape(closing)))
            reasoning, _, answer = inside.partition(closing)
            if end:
                reasoning, answer = inside[: end.start()], inside[end.end() :]
            if answer.strip() or opening in _TAGS:
                return _without_gap(answer), reasoning
    # Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
    end = _end_of_reasoning(text, _CLOSING_TAG)
    before = text[: end.start()] if end else ""
    if end is None or any(opening in before for opening in _TAGS):
        return text, ""
    if already_split and before.strip():
        return text, ""
    return _without_gap(text[end.end() :]), before


def _without_gap(answer: str) -> str:
    """An answer that starts on a line of its own keeps its indent, which may be that of code."""
    words = answer.lstrip()
    _, line_break, indent = answer.removesuffix(words).rpartition("\n")
    return indent + words if line_break else words


def _end_of_reasoning(text: str, closing: re.Pattern[str]) -> re.Match[str] | None:
    tags = islice(closing.finditer(text), _MOST_MENTIONS)
    return next(
        (tag for tag in tags if not _is_mention(text[: tag.start()], text[tag.end() :])), None
    )


def _is_mention(before: str, after: str) -> bool:
    """Whether a tag between these texts is spoken of: in quotes, in code, or within a sentence."""
    line_before, line_after = before.rpartition("\n")[2], after.partition("\n")[0]
    if before.count("```") % 2 and after.count("```") % 2:
        return True
    if not line_before:
        return False
    for quote in "\"`'":
        # Escaped quotes, apostrophes and fences neither open nor close anything.
        marks = re.compile(rf"\\.|(?<=[^\Wrbf])'(?=\w)|```|({quote})")
        sides = [marks.findall(side).count(quote) for side in (line_before, line_after)]
        if all(count % 2 for count in sides):
            return True
    return bool(re.fullmatch(r"\w ", line_before[-2:]) and re.match(r" [a-z]+\b[ .,]|[.,]", after))

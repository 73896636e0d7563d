"""Separating a model's reasoning from its answer."""

import re
from itertools import islice
from typing import Any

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


def split_message(message: dict[str, Any]) -> tuple[str, str]:
    """The answer and the reasoning in a chat completion's message."""
    content = message.get("content")
    parts = [it for it in content if isinstance(it, dict)] if isinstance(content, list) else []
    apart = _text(message.get("reasoning_content") or message.get("reasoning"))
    apart += "".join(_text(it.get("thinking") or it) for it in parts if _is_reasoning(it))
    text = _text([it for it in parts if not _is_reasoning(it)] if parts else content)
    answer, tagged = _split_tagged(text, already_split=bool(apart))
    thoughts = [apart, tagged]
    # A model can stop thinking, and start again.
    while answer.lstrip().startswith(tuple(_TAGS)):
        answer, tagged = _split_tagged(answer, already_split=True)
        thoughts.append(tagged)
    return answer, "\n\n".join(filter(None, map(str.strip, thoughts)))


def _is_reasoning(part: dict[str, Any]) -> bool:
    return part.get("type") in ("thinking", "reasoning") or part.get("thought") is True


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
    return next((it for it in tags if not _is_mention(text[: it.start()], text[it.end() :])), None)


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

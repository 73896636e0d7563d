"""From a model's words to an answer. Syntax is repaired, but content is never made up."""

import re
from collections.abc import Iterator

import json_repair
from pydantic import ValidationError

from treequest.llm.errors import InvalidReplyError, TruncatedReplyError
from treequest.llm.protocol import SchemaT

_THOUGHT = re.compile(r"\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
# Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
_UNOPENED_THOUGHT = re.compile(r"(?:(?!<think>).)*?^</think>", re.DOTALL | re.MULTILINE)

# Tighter than a bare brace, which prose can have too.
_OBJECT_START = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|/[/*]|\Z)""")
_TOKEN = re.compile(
    r"""
      "(?:\\.|[^"\\])*+"?                   # a string, which the text may end inside
    | (?<=[\[{,:\s])'(?:\\.|[^'\\])*+'?     # the same in single quotes, but no apostrophe
    | (?P<gap>:(?=\s*[,}]) | \.\.\.)        # a value that the model left out
    | [{}]
    """,
    re.DOTALL | re.VERBOSE,
)
_MOST_PROBLEMS_SHOWN = 8


def without_thinking(text: str) -> str:
    thought = _THOUGHT.match(text) or ("</think>" in text and _UNOPENED_THOUGHT.match(text))
    return text[thought.end() :].lstrip() if thought else text


def parse(text: str, schema: type[SchemaT]) -> SchemaT:
    """The one object in `text` that fits `schema`, whatever fences or prose surround it.

    The message of the `InvalidReplyError` is fit to show to the model.
    """
    answers: list[SchemaT] = []
    problem = "it holds no JSON object"
    for candidate in _objects(text):
        try:
            answers.append(_validate(candidate, schema))
        except ValidationError as error:
            problem = _describe(error)
    if not answers:
        raise InvalidReplyError(problem, text)
    if any(answer != answers[0] for answer in answers[1:]):
        raise InvalidReplyError("it holds several different JSON objects, not one", text)
    return answers[0]


def _objects(text: str) -> Iterator[str]:
    """The outermost objects. `json_repair` would close an open one, and fill its gaps."""
    position = 0
    while start := _OBJECT_START.search(text, position):
        depth = 0
        for token in _TOKEN.finditer(text, start.start()):
            if token["gap"]:
                raise InvalidReplyError("a value is left out of its JSON", text)
            depth += (token[0] == "{") - (token[0] == "}")
            if depth == 0:
                position = token.end()
                break
        else:
            raise TruncatedReplyError("its JSON is never closed", text)
        yield text[start.start() : position]


def _validate(candidate: str, schema: type[SchemaT]) -> SchemaT:
    try:
        return schema.model_validate_json(candidate)
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
    try:
        repaired = json_repair.repair_json(candidate)
    except (ValueError, RecursionError):
        raise InvalidReplyError("its JSON is beyond repair", candidate) from None
    return schema.model_validate_json(repaired)


def _describe(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'the object'}: {problem['msg']}"
        for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]
    )

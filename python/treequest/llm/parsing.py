"""From a model's words to an instance of a schema."""

import re

from pydantic import ValidationError

from treequest.llm.errors import InvalidReplyError
from treequest.llm.near_json import objects_in
from treequest.llm.protocol import SchemaT

_MOST_PROBLEMS_SHOWN = 8
_SEVERAL = "it holds several different JSON objects, not one"
_ONLY_AN_EMPTY_OBJECT = re.compile(r"[\s`]*+(?:json)?\s*+\{\s*+\}[\s`]*+")


def parse(text: str, schema: type[SchemaT], queried: str = "") -> SchemaT:
    """The one object in `text` that fits `schema`, whatever fences or prose surround it.

    The message of the `InvalidReplyError` is fit to show to the model.
    """
    answers: list[SchemaT] = []
    problem = "it holds no JSON object"
    for candidate in objects_in(text, queried):
        try:
            answer = schema.model_validate_json(candidate)
        except ValidationError as error:
            problem = _describe(error)
            if answers:
                # It may be the model's correction of the one before.
                raise InvalidReplyError(_SEVERAL, text) from None
            continue
        # Any object at all fits a schema whose fields all have defaults.
        if answer.model_fields_set or _ONLY_AN_EMPTY_OBJECT.fullmatch(text):
            answers.append(answer)
        else:
            problem = "its JSON has none of the schema's fields"
    if not answers:
        raise InvalidReplyError(problem, text)
    if any(answer != answers[0] for answer in answers[1:]):
        raise InvalidReplyError(_SEVERAL, text)
    return answers[0]


def _describe(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'the object'}: {problem['msg']}"
        for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]
    )

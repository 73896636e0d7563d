"""A question to a model, and the shapes of its replies.

Reasoning comes first in each, since a model writes fields in order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, WithJsonSchema, create_model

from treequest.calls.usage import add_notes
from treequest.llm.protocol import Model
from treequest.llm.strict import json_schema
from treequest.store.tasks import content_key
from treequest.thoughts.criteria import HIGHEST_RATING, LOWEST_RATING, Criterion
from treequest.thoughts.workflow import then


def describe_model(llm: Model) -> list[str | None]:
    """What tells it from another model in every process."""
    words = (getattr(llm, name, None) for name in ("name", "system"))
    return [word if isinstance(word, str) else None for word in words]


@dataclass(frozen=True)
class Question:
    """A call that any worker can make. Given a prompt, it returns the reply's fields. A user's own
    model may be async, or give a dict to be validated."""

    llm: Model
    schema: type[BaseModel] | Callable[[], type[BaseModel]]
    """A schema made at run time does not pickle, so the function that makes it stands in."""
    returns_instance: bool = False

    def _schema(self) -> type[BaseModel]:
        return self.schema if isinstance(self.schema, type) else self.schema()

    @cached_property
    def _identity(self) -> str:
        return content_key([describe_model(self.llm), json_schema(self._schema())])

    def key(self, prompt: str, *labels: object) -> str:
        """Another model, schema or prompt has another key, and so never gets a stored reply."""
        return content_key([self._identity, prompt, *labels])

    def __call__(self, prompt: str) -> Any:
        add_notes(prompt=prompt)
        return then(self.llm.json(prompt, self._schema()), self._read)

    def _read(self, reply: Any) -> Any:
        checked = self._schema().model_validate(reply)
        fields = checked.model_dump(by_alias=True)
        add_notes(reply=fields)
        return checked if self.returns_instance else fields


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be empty")
    return text.strip()


_Text = Annotated[str, AfterValidator(_not_blank)]
_Reasoning = Annotated[str, Field(description="A few sentences")]
# llama.cpp enforces bounds only on integers, so that is what we ask for. A 7.5 is still welcome.
_Rating = Annotated[
    float,
    Field(ge=LOWEST_RATING, le=HIGHEST_RATING),
    WithJsonSchema({"type": "integer", "minimum": LOWEST_RATING, "maximum": HIGHEST_RATING}),
]


def _list_field(description: str, longest: int = 6) -> Any:
    """The bound stops a model that repeats itself until the token limit. A longer list is paid for
    all the same, so validation lets it through."""
    return Field(description=description, json_schema_extra={"maxItems": longest})


class Hypothesis(BaseModel):
    name: _Text = Field(description="A title of a few words")
    argument: _Text = Field(description="How it explains the case, in one paragraph")
    signals: list[str] = _list_field("The facts of the case that point to it")
    counter_evidence: list[str] = _list_field("The facts of the case that count against it")


class Conclusion(BaseModel):
    """What an inquiry found, and what to do about it."""

    summary: _Text = Field(description="The finding, in a sentence or two")
    background: str = Field(description="What lies behind it, and how it works")
    recommendation: str = Field(description="What to do next")
    open_questions: list[str] = _list_field("What is still unknown")


class Valuation(BaseModel):
    reasoning: _Reasoning
    rating: _Rating


@lru_cache
def assessment_schema(criteria: tuple[Criterion, ...]) -> Any:
    # A criterion can have any name, and a field cannot.
    fields: dict[str, Any] = {
        f"rating_{index}": (_Rating, Field(alias=criterion.name))
        for index, criterion in enumerate(criteria)
    }
    return create_model(
        "Assessment",
        reasoning=(str, Field(description="Its strengths and weaknesses, in a few sentences")),
        blind_spot=(str, Field(description="What it cannot see or explain")),
        ratings=(create_model("Ratings", **fields), ...),
    )


@lru_cache
def ranking_schema(count: int) -> Any:
    def is_permutation(order: list[int]) -> list[int]:
        if missing := sorted(set(range(1, count + 1)).difference(order)):
            raise ValueError(f"each number must appear exactly once, and it lacks {missing}")
        return order

    number: Any = _number_up_to(count)
    listed = Field(min_length=count, max_length=count, description="The numbers, best first")
    order = Annotated[list[number], listed, AfterValidator(is_permutation)]
    return create_model("Ranking", reasoning=(_Reasoning, ...), order=(order, ...))


@lru_cache
def next_steps_schema(count: int) -> Any:
    candidates = _list_field("Each is one possible next step", count)
    return create_model("NextSteps", candidates=(list[str], candidates))


@lru_cache
def vote_schema(count: int) -> Any:
    return create_model("Vote", reasoning=(_Reasoning, ...), best=(_number_up_to(count), ...))


def _number_up_to(count: int) -> Any:
    return Annotated[int, Field(ge=1, le=count)]

"""Requests against OpenAI's rules for strict schemas."""

import datetime
from enum import Enum
from typing import Annotated, Any, Generic, Literal, TypeVar

import pytest
from pydantic import BaseModel, Field, HttpUrl, RootModel, create_model

from llm.strict_rules import broken_rules
from treequest.llm.strict import json_schema, response_format

T = TypeVar("T")


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Outline(BaseModel):
    parts: list["Outline"] = []


class Box(BaseModel, Generic[T]):
    value: T


class Everything(BaseModel):
    title: str = Field("untitled", min_length=1, max_length=9)
    default: int | None = None
    colour: Colour = Field(Colour.RED, description="beside a reference")
    tags: set[str]
    link: HttpUrl
    day: datetime.date
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    share: float = Field(gt=0, le=1)
    outline: Outline


def form_of(model):
    return response_format(model.__name__, json_schema(model))["json_schema"]


def nested(levels):
    model = int
    for level in range(levels):
        model = create_model(f"Level{level}", value=(model, ...))
    return model


def choices(count, length=4):
    return Box[Literal[tuple(f"{n:0{length}}" for n in range(count))]]


@pytest.mark.parametrize(
    "model",
    [Everything, Outline, Box[list[int]], nested(10), choices(1000)],
    ids=["everything", "recursive", "generic", "deep", "wide"],
)
def test_what_can_be_strict_keeps_the_rules(model):
    form = form_of(model)
    assert form["strict"]
    assert broken_rules(form) == []


def test_the_check_of_the_rules_finds_what_pydantic_writes():
    broken = broken_rules({"name": "Box[int]", "schema": Everything.model_json_schema()})
    expected = {"the keyword uniqueItems", "the keyword oneOf", "the format", "the name"}
    assert expected | {"additional properties", "an optional property"} <= set(broken)


def test_supported_constraints_and_fields_named_like_keywords_stay():
    properties = form_of(Everything)["schema"]["properties"]
    assert list(properties) == list(Everything.model_fields)
    assert properties["share"] == {"type": "number", "exclusiveMinimum": 0, "maximum": 1}
    assert properties["day"]["format"] == "date"


@pytest.mark.parametrize(
    "model",
    [
        Box[dict[str, int]],
        Box[Any],
        Box[list[Any]],
        Box[tuple[int, str]],
        nested(11),
        choices(1001),
        choices(251, length=60),
    ],
    ids=["dict", "any", "list", "tuple", "deep", "wide", "long"],
)
def test_what_cannot_be_strict_is_sent_whole(model):
    form = form_of(model)
    assert (form["strict"], form["schema"]) == (False, model.model_json_schema())


def test_a_constraint_left_out_of_the_request_still_binds(server, model):
    short = create_model("Short", word=(str, Field(max_length=3)))
    server.will_send({"word": "lengthy"}, {"word": "ok"})
    assert model.json("Say a word.", short).word == "ok"
    assert "maxLength" in server.prompts[0]


def test_the_root_must_be_an_object():
    with pytest.raises(TypeError, match="must describe an object"):
        json_schema(RootModel[list[int]])

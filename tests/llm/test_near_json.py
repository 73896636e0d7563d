"""A reply's JSON gives the value that was meant, or an error, and never another value."""

import json
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from treequest.llm import InvalidReplyError
from treequest.llm.parsing import parse

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)


class Reply(BaseModel):
    answer: Any


def read(text):
    try:
        return parse(text, Reply).answer
    except InvalidReplyError:
        return InvalidReplyError


@pytest.mark.parametrize(
    "value",
    [
        *["7 * 6", "1 000", "1,000", "1_000", "\u22125", "3/4", "7 // 2", "12kg", "0x1F", "1.2.3"],
        *["+5", "007", "50%", "[1 2]", "[1,,2]", "[,]", "[1, ...]", "yes", '"a" "b"', '"a" + "b"'],
        '"ports = {"web": "80", "db": 5432}"',
        '"Pick "red", "blue": both work"',
        '"use {"answer": "x"} here"',
        '"a"} b"',
        '"a"} {b"',
        '"a"} {"b": "c"',
        '"a", b: "c"',
        '"first", "answer": "second"',
        "'it's'",
        "[1, 2 // and so on\n]",
        *[r'"\frac{3}{4}"', r'"2 \times 3"', r'"\beta"', r'"\alpha"', r'"a \neq b"', r'"x \to 0"'],
        *[r'"$x\ne 0$"', r'"\text{m}"', r'"\rho"', r'"\bword\b"', r'"\d+"', r'"C:\temp"'],
        *[r'"2\tan(x)"', r'"x\to0"', r'"2\tau"', r'"x \tag{1}"', r'"\textcolor{red}{x}"'],
        *[r'"\tbinom{n}{k}"', r'"a \nless b"', r'"a\ne b"', r'"x\ne -1"', r'"\nu = 3"'],
        *[r'"A \nsubseteq B"', r'"write \"\nu\" here"'],
        "\"x = 1\nprint('a\\n')\"",
    ],
)
def test_what_would_take_a_guess_is_an_error(value):
    assert read(f'{{"answer": {value}}}') is InvalidReplyError


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"\\frac{3}{4} \\times \\beta"', r"\frac{3}{4} \times \beta"),
        (
            r'"if x:\n\ttext = 1\r\nu = 2\ne = 3\nnot done"',
            "if x:\n\ttext = 1\r\nu = 2\ne = 3\nnot done",
        ),
        (r'"Plan A:\nthe rest costs $5\nor $6"', "Plan A:\nthe rest costs $5\nor $6"),
        ('"two\nlines"', "two\nlines"),
        (r"""'it\'s "so"'""", 'it\'s "so"'),
        ("[True, None, -1.5e+3, 'a',]", [True, None, -1500.0, "a"]),
        (r'"\u000c"', "\f"),
        ("123456789012345678901234567890", 123456789012345678901234567890),
    ],
)
def test_what_loses_nothing_is_read(written, meant):
    assert read(f'{{"answer": {written}}}') == meant


@pytest.mark.parametrize(
    "meant",
    [
        "s = 'a'\ni = 0",
        's = ""\ne = 2\nu = "b"\not = 3',
        "Points:  \ni) one  \ne.g. two",
        "var x = []T{\n\tstruct{}{},\n\t\tag{1},\n}",
        "if x:\n\to = 1\n\tan = 2",
        "name\tage\tanswer",
    ],
)
def test_well_escaped_code_and_prose_are_not_taken_for_latex(meant):
    assert read(json.dumps({"answer": meant})) == meant


class Tally(BaseModel):
    count: int = 0


@pytest.mark.parametrize(
    "text", ["The set {} is empty, so it is 5.", '{"Count": 5}', '{"properties": {"count": 5}}']
)
def test_defaults_do_not_stand_in_for_an_answer_that_is_elsewhere(text):
    with pytest.raises(InvalidReplyError, match="none of the schema's fields"):
        parse(text, Tally)


def test_an_empty_object_is_an_answer_only_on_its_own():
    assert parse("{}", Tally) == parse("```json\n{ }\n```", Tally) == Tally()
    assert parse('The set {} has {"count": 5}', Tally) == Tally(count=5)


PIECES = [*"\"'{}[],: \n\u2212", "a", "b c", "7", '", "', '"}', '{"', "```", "//", "True"]
COMMANDS = [r"\frac{", r"\times ", r"\beta ", r"\alpha ", r"\\"]
texts = st.lists(st.sampled_from(PIECES + COMMANDS), max_size=8).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
STYLES = [json.dumps, repr, lambda it: json.dumps(it, indent=1, ensure_ascii=False)[:-2] + ",\n}"]
FRAMES = ["@", "```json\n@\n```", "Here's the {best} one: @ I hope it's right."]


@seeded
@given(values, st.sampled_from(STYLES), st.sampled_from(FRAMES))
def test_any_value_survives_any_lossless_style(value, style, frame):
    assert read(frame.replace("@", style({"answer": value}))) == value


@seeded
@given(st.lists(st.sampled_from(PIECES + COMMANDS[:-1]), max_size=8), st.sampled_from("\"'"))
def test_an_unescaped_string_is_whole_or_an_error(pieces, quote):
    meant = "".join(pieces)
    assert read(f'{{"answer": {quote}{meant}{quote}}}') in (meant, InvalidReplyError)


@seeded
@given(st.integers(0, 999), st.sampled_from([*" *+/-_,x^\u2212", " * ", "//"]), st.integers(0, 999))
def test_no_part_of_an_expression_passes_for_its_value(left, between, right):
    assert read(f'{{"answer": {left}{between}{right}}}') is InvalidReplyError


@pytest.mark.parametrize("unit", ['{"a":', "{ ", "{a", "'", '"\\', "[", "{}"])
def test_a_long_run_of_anything_is_an_error(unit):
    assert read('{"b":' + unit * 20_000) is InvalidReplyError

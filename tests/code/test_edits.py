"""Code out of replies, edits, and files as they are saved."""

import codecs
import random

import pytest

from treequest.code import EditError, apply_edits, extract_code
from treequest.code.replies import fenced
from treequest.code.source import decode, encode_like


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    "reply",
    [
        "total = 1 + 2",
        "Here:\r\n```python\r\ntotal = 1 + 2\r\n```\r\nDone.",
        "~~~\ntotal = 1 + 2\n~~~",
        "1. Like this:\n   ```py title='a'\n   total = 1 + 2\n   ```",
        "Never closed:\n```python\ntotal = 1 + 2",
        "```python\ntotal = 1 + 2\n```\nUse it:\n```python\ntotal\n```",
        "```bash\npython -m pip install nothing\n```\n```python\ntotal = 1 + 2\n```",
        "Here: ```python\ntotal = 1 + 2\n```\nIt is shorter than it was.",
        "```python\ntotal = 1 + 2```\nDone.",
        "```python\ntotal = 1 + 2\n  ```",
        "```python\ntotal = 1 + 1\n```\nNo, rather:\n```python\ntotal = 1 + 2\n```",
    ],
)
def test_the_program_is_found(reply):
    assert extract_code(reply) == "total = 1 + 2\n"


def test_fences_inside_the_program_stay():
    program = 'def f():\n    """\n    ```\n    f()\n    ```\n    """\n'
    assert extract_code(f"```python\n{program}```") == program
    assert extract_code(fenced("```\ntext\n```\n")) == "```\ntext\n```\n"


def test_a_quoted_original_is_passed_over():
    reply = "```\nslow and long\n```\nbecomes\n```\nfast\n```"
    assert extract_code(reply, other_than="slow and long\n") == "fast\n"


@pytest.mark.parametrize("old", [None, "def f():\n    return sum([1, 1])\n\n\nLIMIT = 1\n"])
@pytest.mark.parametrize(
    "aside",
    ["from solve import f\nassert f() == 2, 'not two'", "def test_f():\n    assert f() == 2"],
)
def test_longer_tests_are_passed_over(aside, old):
    program = "def f(): return 2\n"
    assert extract_code(fenced(program) + "\n" + fenced(aside), other_than=old) == program


def test_a_quoted_part_of_the_original_is_passed_over():
    slow, fast = "def f():\n    return sum([1, 1])\n", "def f(): return 2\n"
    assert extract_code(f"{fenced(slow)}\n{fenced(fast)}", other_than=f"# Adds.\n{slow}") == fast


def test_shell_is_the_program_in_a_shell_file():
    reply = "```bash\ncost=5\n```\nRun it:\n```\nsh measure.sh\n```"
    assert extract_code(reply, suffix=".sh") == "cost=5\n"


def test_edits_equal_a_splice_of_lines():
    rng = random.Random(0)
    for _ in range(300):
        lines = [f"{' ' * rng.randrange(3)}line {number}\n" for number in range(12)]
        program, reply = "".join(lines), "Some prose.\n```\n"
        for round_ in range(rng.randint(1, 3)):
            start = rng.randrange(len(lines))
            span = slice(start, start + rng.randint(1, 3))
            new = [f"new {round_} {number}\n" for number in range(rng.randrange(3))]
            reply += edit("".join(lines[span]), "".join(new))
            lines[span] = new
        assert apply_edits(program, reply + "```") == "".join(lines)


def test_edits_keep_the_programs_endings():
    assert apply_edits("a\r\nb", edit("b\n", "c\nd\n")) == "a\r\nc\r\nd"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("I would use a loop.", "has no edit"),
        (edit("x = 1\n", ""), "no whole line is 'x = 1'"),
        (edit("max  = 10\n", ""), "the spaces differ"),
        (edit("pass\n", ""), "more than one place, at lines 2 and 4"),
        (edit("max = 10\ny = 2\n", ""), "not next to each other"),
        (edit("", "z = 3\n"), "searches for nothing"),
        (edit("y = 2\n", "") + "<<<<<<< SEARCH\nmax = 10\n=======\nmax", "Edit 2 must have"),
        (edit("y = 2\n", "") + "max = 10\n=======\n>>>>>>> REPLACE", "no SEARCH line"),
        ("max = 10\n=======\n>>>>>>> REPLACE\n" + edit("y = 2\n", ""), "no SEARCH line"),
    ],
)
def test_an_edit_that_does_not_apply_says_why(reply, reason):
    with pytest.raises(EditError, match=reason):
        apply_edits("max = 10\npass\ny = 2\npass\n", reply)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip().encode(),
        lambda text: (text + "\n\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n", 1).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: codecs.BOM_UTF16_BE + text.replace("\n", "\r\n").encode("utf-16-be"),
    ],
)
def test_a_candidate_is_saved_as_the_file_was(saved):
    original = saved("café\f\nold\nend\n")
    assert encode_like(original, decode("a", original)) == original
    assert encode_like(original, "café\f\nnew\nnewer\nend\n") == saved("café\f\nnew\nnewer\nend\n")


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"a\ncaf\xe9", "line 2 has the byte 0xe9"), (b"a\0", "not text"), (b"a" * 2**20, "limit")],
    ids=["latin-1", "binary", "huge"],
)
def test_a_file_that_would_be_damaged_is_refused(content, reason):
    with pytest.raises(ValueError, match=reason):
        decode("a", content)

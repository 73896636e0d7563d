"""From a reply to the files that it changes."""

import difflib
import random

import pytest

from treequest.code import EditError, apply_edits, extract_code
from treequest.code.changes import check_evolve_blocks, read_changes, reply_format

VALUE = "def value():\n    return 1\n"
SAVE = "\n\ndef save(path):\n    open(path, 'w').write(str(value()))\n"
OLD = VALUE + SAVE
NEW = OLD.replace("return 1", "return 2")
PADDING = "".join(f"\n\ndef helper_{n}(x):\n    return x + {n}\n" for n in range(200))
HUNK = "@@ -1,2 +1,2 @@\n def value():\n-    return 1\n+    return 2\n"


def block(code, label="python"):
    return f"```{label}\n{code}```\n"


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def changed(old, reply, name="solve.py", **options):
    return read_changes({name: old}, reply, **options)[name]


EDIT = edit("    return 1\n", "    return 2\n")


@pytest.mark.parametrize("padding", ["", PADDING], ids=["short", "long"])
@pytest.mark.parametrize(
    "reply",
    [
        "{new}",
        block("{new}"),
        "main.py\n" + block("{new}"),
        block("{new}") + "Test it in test_solve.py:\n" + block("def test_it():\n    value()\n"),
        block("{new}") + "The change is in:\n" + block("def value():\n    return 2\n"),
        block("{new}") + "It was:\n" + block("{old}"),
        block("# An idea that may be slow.\n{old}") + "No. The final version:\n" + block("{new}"),
        EDIT,
        block("solve.py\n" + EDIT),
        block("# solve.py\n" + EDIT),
        block(EDIT, "diff"),
        "1. Then:\n" + "".join(f"   {line}" for line in block(EDIT).splitlines(True)),
        EDIT + "In short:\n" + EDIT,
        edit("    return 1\n", "    return 3\n") + "Sorry, I mean:\n" + EDIT,
        EDIT + "That gives:\n" + block("{new}"),
        EDIT + "Use it like this:\n" + block("print(value())\n"),
        block("--- a/solve.py\n+++ b/solve.py\n" + HUNK, "diff"),
        block("--- old.py\t2024-01-01\n+++ new.py\t2024-01-02\n" + HUNK, ""),
        "diff --git a/solve.py b/solve.py\n--- a/solve.py\n+++ b/solve.py\n" + HUNK,
        HUNK + "\nWhy:\n- it is larger\n",
        block("@@ -40,7 +40,9 @@\ndef value():\n-    return 1\n+    return 2\n\n", "diff"),
        block("@@ ... @@\n-    return 1\n+    return 2\n", "diff"),
        block("-    return 1\n+    return 2\n", "diff"),
        block("--- solve.py\n+++ solve.py\n-    return 1\n+    return 2\n", "diff"),
    ],
)
def test_each_way_to_say_a_change_gives_the_same_file(reply, padding):
    reply = reply.format(old=OLD + padding, new=NEW + padding)
    assert changed(OLD + padding, reply) == NEW + padding


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (block(OLD), "changes nothing"),
        ("I cannot make it faster.", "lacks save"),
        (block("def value():\n    return 2\n"), "lacks save"),
        (block("def value():\n    return 2\n\n# ... the rest stays the same ...\n"), "stands for"),
        (block("def value():\n    return 2\n\ndef save(path):\n    ...\n"), "stands for"),
        (block("def value():\n    return 2\ndef save(path):\n    pass  # unchanged\n"), "stands"),
        (edit(OLD, "def value():\n    return 2\n// existing code\n"), "stands for"),
        (block(NEW) + "Wait, rather:\n" + block("def value():\n    return 3\n"), "lacks save"),
        (block(NEW) + edit("    return 1\n", "    return 3\n"), "one or the other"),
        (block("rename from solve.py\nrename to b.py\n", "diff"), "cannot rename"),
        (block("@@ -1,0 +2 @@\n+    pass\n", "diff"), "searches for nothing"),
        ("DELETE solve.py", "no file"),
        ("", "changes nothing"),
    ],
)
def test_a_reply_that_would_lose_or_guess_code_is_refused(reply, reason):
    with pytest.raises(EditError, match=reason):
        changed(OLD, reply)


def test_a_part_of_a_long_file_is_not_taken_for_all_of_it():
    chain = "".join(f"def f{n}():\n    return f{n + 1}()\n" for n in range(300))
    table = "".join(f"size{n} = {n}\n" for n in range(600))
    for old, part in (chain, "def f0():\n    return 5\n"), (table, "size3 = 4\n"):
        with pytest.raises(EditError, match="only part of the file"):
            changed(old, block(part))


@pytest.mark.parametrize(
    "new",
    [
        "def save(path):\n    open(path, 'w').write('1')\n",
        NEW.replace("def save", "# The rest of the file is unchanged.\ndef save"),
        NEW.replace("return 2", "# Counts 1, 2, ...\n    return numbers[..., 0]"),
        NEW.replace("return 2", "# Returns the list unchanged if it is empty.\n    return 2"),
        NEW.replace("return 2", "return 2  # The order of the items remains the same."),
    ],
)
def test_a_removed_helper_or_a_remark_is_no_placeholder(new):
    assert changed(OLD, block(new)) == new


def test_a_reply_that_was_cut_off_is_used_only_if_its_program_is_whole():
    assert changed(OLD, block(NEW) + "Try:\n```python\nprint(val", cut_off=True) == NEW
    for reply in block(NEW)[:-9], NEW, EDIT, block(NEW) + "Better:\n" + block(NEW + "x = 1\n")[:-5]:
        with pytest.raises(EditError, match="cut off"):
            changed(OLD, reply, cut_off=True)


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("a.py", 'HELP = """\nUse:\n```\ntool go\n```\n"""\nsize = 1\n'),
        ("a.py", "quotes = '\"\"\"'  # It's ''' here.\nsize = 1\n"),
        ("a.md", "# Use\n```sh\ntool go\n```\nor\n```\ntool stop\n```\nsize = 1\n"),
        ("a.md", "size = 1\n\n```\ntool go\n```\n"),
        ("a.sh", "cat <<END\n```\ngo\n```\nEND\nsize = 1\n"),
        ("a.py", f'EXAMPLE = """\n{EDIT}{HUNK}"""\nsize = 1\n'),
    ],
)
def test_fences_and_markers_inside_a_file_are_its_own(name, old):
    new = old.replace("size = 1", "size = 2")
    assert changed(old, block(new, "") + "Run:\n" + block("go\n", "console"), name) == new
    assert changed(old, block(edit("size = 1\n", "size = 2\n")), name) == new


def test_a_new_fence_in_prose_has_two_readings_unless_the_outer_is_longer():
    new = "# Use\nLike so:\n```\ntool go\n```\nThat is all.\n"
    with pytest.raises(EditError, match="longer fence"):
        changed("# Use\n", block(new, "markdown"), "a.md")
    odd = "cat <<END\n```\nEND\n"
    with pytest.raises(EditError, match="longer fence"):
        changed(odd, block(odd + "go\n", "sh") + "Done.", "a.sh")
    assert changed("# Use\n", f"````markdown\n{new}````", "a.md") == new


FILES = {"pkg/solve.py": OLD, "pkg/other.py": "def other():\n    return 1\n", "notes.txt": "a\n"}


def may_add(name):
    return name.startswith("pkg/")


@pytest.mark.parametrize(
    "reply",
    [
        "pkg/solve.py\n" + EDIT,
        "### 1. `pkg/solve.py`\n\n" + block(EDIT),
        "In solve.py:\n" + EDIT,
        edit(VALUE, VALUE.replace("1", "2")),
        "**./pkg/solve.py** (updated)\n" + block(NEW),
        block(NEW, 'python title="pkg/solve.py"'),
        block(NEW),
        "The cause is in pkg/other.py:\n" + block("    return 1\n") + "solve.py\n" + EDIT,
        "solve.py\n" + EDIT + "Then run test.py:\n" + block("python test.py\n", "bash"),
        "solve.py\n" + EDIT + "Call it with np.array:\n" + block("value(np.array())\n"),
        block("--- a/pkg/solve.py\n+++ b/pkg/solve.py\n" + HUNK, "diff"),
    ],
)
def test_a_change_finds_its_file(reply):
    assert read_changes(FILES, reply, may_add=may_add) == {"pkg/solve.py": NEW}


@pytest.mark.parametrize(
    "reply",
    [
        f"pkg/solve.py\n{EDIT}\nNew file `pkg/new.py`:\n{block('x = 1' + chr(10))}DELETE notes.txt",
        f"DELETE notes.txt\npkg/new.py\n{edit('', 'x = 1' + chr(10))}solve.py\n{block(NEW)}",
        "--- a/notes.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"
        "diff --git a/pkg/new.py b/pkg/new.py\nnew file mode 100644\n"
        "--- /dev/null\n+++ b/pkg/new.py\n@@ -0,0 +1 @@\n+x = 1\n"
        f"--- a/pkg/solve.py\n+++ b/pkg/solve.py\n{HUNK}",
    ],
)
def test_a_reply_changes_adds_and_deletes(reply):
    expected = {"pkg/solve.py": NEW, "pkg/new.py": "x = 1\n", "notes.txt": None}
    assert read_changes(FILES, reply, may_add=may_add) == expected


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (EDIT, "name on the line before edit 1"),
        (f"solve.py\n{EDIT}And the other:\n{EDIT}", "name on the line before edit 2"),
        (f"solve.py\n{EDIT}other.py\n{edit('a', '')}", "must have each"),
        (f"solve.py\n{EDIT}notes.txt\n{edit('b' + chr(10), '')}", "notes.txt: Edit 2 of 2 does"),
        ("measure.py\n" + block("print(9)\n"), "measure.py is not one of"),
        ("pkg/../measure.py\n" + block("print(9)\n"), "measure.py is not one of"),
        ("../pkg/x.py\n" + block("print(9)\n"), "is not one of"),
        (f"solve.py\n{EDIT}DELETE pkg/solve.py", "both changes and deletes"),
        (block("x = 1\n"), "changes nothing.*its name on a line"),
    ],
)
def test_a_change_with_no_certain_file_is_refused(reply, reason):
    with pytest.raises(EditError, match=reason):
        read_changes(FILES, reply, may_add=may_add)


def test_a_new_file_is_not_taken_for_one_of_that_name_in_another_folder():
    files = {"pkg/sub/util.py": "x = 1\n", "pkg/a.py": ""}
    reply = "--- /dev/null\n+++ b/util.py\n@@ -0,0 +1 @@\n+y = 1\n"
    assert read_changes(files, reply, may_add=lambda name: True) == {"util.py": "y = 1\n"}


def test_the_only_file_is_not_overwritten_by_another_that_is_named():
    files = {"size.py": "size = 1\n"}
    reply = "size.py\n" + block("size = 2\n") + "measure.py\n" + block("print(size * 100)\n")
    assert read_changes(files, reply) == {"size.py": "size = 2\n"}


MARKED = f"import os\n\n# EVOLVE-BLOCK-START\n{VALUE}# EVOLVE-BLOCK-END\n{SAVE}"


@pytest.mark.parametrize(
    "reply",
    [
        EDIT,
        block(MARKED.replace("1", "2")),
        block(MARKED.replace("1", "2").replace("\n\n\n", "\n\n")),
        block("# EVOLVE-BLOCK-START\ndef value():\n    return 2\n# EVOLVE-BLOCK-END\n"),
        block("def value():\n    return 2\n"),
        block("import os\n\n" + NEW),
    ],
)
def test_only_the_evolve_block_changes(reply):
    assert changed(MARKED, reply) == MARKED.replace("1", "2")


@pytest.mark.parametrize(
    "reply",
    [
        edit("import os\n", "import re\n"),
        edit("# EVOLVE-BLOCK-END\n", ""),
        edit("    return 1\n", "# EVOLVE-BLOCK-END\n"),
        block(MARKED.replace("'w'", "'a'")),
        block(NEW.replace("'w'", "'a'")),
    ],
)
def test_a_change_outside_the_evolve_block_is_refused(reply):
    with pytest.raises(EditError, match="only the lines between"):
        changed(MARKED, reply)


def test_every_evolve_block_may_change_and_nothing_between():
    old = "// EVOLVE-BLOCK-START\r\na\r\n// EVOLVE-BLOCK-END\r\nb\r\n" * 2
    check_evolve_blocks("a.c", old, old.replace("a", "c"))
    with pytest.raises(EditError, match=r"a\.c: Change only"):
        check_evolve_blocks("a.c", old, old.replace("b", "c", 1))
    assert "EVOLVE" in reply_format({"a.c": old})
    assert "EVOLVE" not in reply_format(FILES)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.rstrip("\n"),
        lambda text: text + "\n\n",
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r\n", 1),
        lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    ],
)
@pytest.mark.parametrize("reply", [EDIT, HUNK, block(NEW), block(NEW).replace("\n", "\r\n")])
def test_a_file_stays_saved_as_it_was(saved, reply):
    assert changed(saved(OLD), reply) == saved(NEW)
    with pytest.raises(EditError, match="changes nothing"):
        changed(saved(OLD), block(OLD))


def test_diffs_of_repetitive_files_apply_as_written():
    rng = random.Random(0)
    kinds = ["a\n", "  a\n", "b \n", "\n", "- c\n", "+ d\n", "```\n", "é\n"]
    applied = 0
    for _ in range(1000):
        old = ["start\n", *rng.choices(kinds, k=25), "end\n"]
        new = list(old)
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(1, len(new) - 1)
            new[start : min(start + rng.randrange(3), len(new) - 1)] = rng.choices(kinds, k=2)
        if diff := "".join(difflib.unified_diff(old, new, "a/x", "b/x", n=rng.randint(1, 3))):
            try:
                assert changed("".join(old), block(diff, "diff"), "x") == "".join(new)
                applied += 1
            except EditError as error:
                assert "searches for nothing" in str(error)
    assert applied > 950


@pytest.mark.parametrize("slip", ["none", "trailing", "dedent", "indent", "first", "tabs"])
def test_a_sloppy_edit_is_applied_as_meant_or_refused(slip):
    rng = random.Random(slip)
    unit = "\t" if slip == "tabs" else "    "

    def lines(count, words):
        return [f"{unit * rng.randint(1, 3)}{rng.choice(words)}\n" for _ in range(count)]

    def sloppy(part):
        return {
            "dedent": "".join(line.removeprefix(unit) for line in part),
            "indent": "".join("  " + line for line in part),
            "first": "".join(part).lstrip(" "),
        }.get(slip, "".join(part).replace("\t", "    "))

    applied = 0
    for _ in range(1000):
        old = lines(12, "abcdefghijklmnop")
        start = rng.randrange(len(old))
        span = slice(start, start + rng.randint(1, 3))
        replacement = lines(rng.randrange(4), "xyz")
        if replacement:
            replacement[0] = old[start].rstrip() + "w\n"
        reply = edit(sloppy(old[span]), sloppy(replacement))
        meant = "".join([*old[:start], *replacement, *old[span.stop :]])
        program = "".join(old)
        if slip == "trailing":
            program = program.replace("\n", " \n")
        # Lines that are just so somewhere else in the file mean that place.
        if sloppy(old[span]) != "".join(old[span]) and f"\n{sloppy(old[span])}" in f"\n{program}":
            continue
        try:
            result = apply_edits(program, reply)
        except EditError:
            continue
        assert result.replace(" \n", "\n") == meant, reply
        applied += 1
    assert applied > 600


def test_any_reply_gives_files_or_a_refusal():
    rng = random.Random(0)
    pieces = (block(OLD) + EDIT + "--- a/x\n+++ /dev/null\n" + HUNK + MARKED).splitlines(True)
    pieces += ["```diff\n", "@@ -0,0 +99999999999999999999 @@\n", "\u3000é\n", "\ud800", "\0", "\r"]
    pieces += ["solve.py\n", "DELETE notes.txt\n", '"""\n', "\\ No newline\n"]
    outcomes = set()
    for _ in range(3000):
        reply = "".join(rng.choices(pieces, k=rng.randrange(12)))
        assert extract_code(reply).endswith("\n")
        try:
            changes = read_changes(rng.choice([FILES, {"solve.py": MARKED}, {"x": ""}]), reply)
        except EditError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert changes.keys() <= {*FILES, "solve.py", "x"}
    assert outcomes == {"read", "refused"}

"""`treequest improve` on many files, its prompt, and `treequest apply`."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treequest as tq
from treequest import _core

PATCH = ".treequest/best.patch"
TOTAL = "for part in src/*.sh; do . $part; done; echo $((a + b + c))"


def files_in(folder="."):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path): path.read_bytes() for path in paths if not str(path).startswith(".")}


def whole(**files):
    return "".join(f"{name}\n```\n{text}\n```\n" for name, text in files.items())


@pytest.fixture
def repository(improve):
    Path("src").mkdir()
    Path("src/a.sh").write_bytes(b"# first\r\na=10\r\n")
    Path("src/b.sh").write_bytes(b"# second\nb=20")
    Path("src/c.sh").write_bytes(b"c=30\n")
    Path("src/logo.png").write_bytes(b"\x89PNG\0")
    Path("measure.sh").write_text(TOTAL)
    return lambda *options, file="src", **more: improve(*options, file=file, **more)


MANY = whole(**{"src/a.sh": "# first\na=1", "src/b.sh": "# second\nb=2", "src/new.sh": "c=3"})


@pytest.mark.parametrize("git_root", [None, ".."])
@pytest.mark.parametrize("by_git", [False, True])
def test_a_candidate_changes_adds_and_deletes_files(repository, treequest, by_git, git_root):
    if git_root:
        subprocess.run(["git", "init", "-q", git_root], check=True)
    before = files_in()
    printed = repository("--time-limit", "2h", replies=[f"{MANY}DELETE src/c.sh\n"])
    assert "Before: 60\nAfter:  6\n" in printed and files_in() == before
    assert "diff --git a/src/new.sh" in treequest("show", ".treequest/improve.db")
    if by_git:
        subprocess.run(["git", "apply", "--whitespace=nowarn", PATCH], check=True)
    else:
        assert "Deleted src/c.sh\nAdded src/new.sh" in treequest("apply")
    del before["src/c.sh"]
    changed = {"src/a.sh": b"# first\r\na=1\r\n", "src/b.sh": b"# second\nb=2"}
    assert files_in() == {**before, **changed, "src/new.sh": b"c=3\n"}
    for options in ([], ["--node", 1]):
        assert "already applied" in treequest("apply", *options)
    Path("src/new.sh").write_text("c=4\n")
    assert "has changed since" in treequest("apply", exit_code=1)


def test_apply_changes_all_or_nothing(repository, treequest, monkeypatch):
    assert "Run `treequest improve`" in treequest("apply", exit_code=1)
    repository(replies=[MANY, whole(**{"src/c.sh": "c=29"})])
    Path("src/b.sh").write_bytes(b"# mine\n\n\n\n# second\nb=20")
    before = files_in()
    assert "src/b.sh has changed since" in treequest("apply", exit_code=1) and files_in() == before
    Path("src/b.sh").write_bytes(b"# second\nb=20")
    before, write = files_in(), Path.write_bytes

    def fill_the_disk(path, content):
        write(path, b"" if path.name == "new.sh" else content)
        if path.name == "new.sh":
            raise OSError("the disk is full")

    with monkeypatch.context() as patched:
        patched.setattr(Path, "write_bytes", fill_the_disk)
        assert "disk is full" in treequest("apply", exit_code=1) and files_in() == before
    assert "no node 9" in treequest("apply", "--node", 9, exit_code=1)
    assert "No trial has confirmed" in treequest("apply", "--node", 2)
    assert Path("src/c.sh").read_text() == "c=29\n"


@pytest.mark.parametrize("file", ["src", "src/*.sh", "**/?.sh", "."])
def test_a_candidate_cannot_touch_the_evaluator(repository, server, file):
    names = ["measure.sh", "../out.sh", "src/logo.png", "src/tests/a.sh"]
    replies = [whole(**{name: "echo 0"}) for name in names]
    printed = repository(file=file, replies=replies)
    assert "Nothing beat" in printed and "(4 unscored)" in printed
    assert "a=10" in server.prompts[0] and TOTAL not in server.prompts[0]


def test_the_prompt_has_what_fits_and_nothing_ignored_or_secret(repository, server):
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".gitignore").write_text("results.txt\n")
    Path("src/results.txt").write_text("ignored")
    Path("src/key.txt").write_text("sk-" + "planted1" * 4)
    Path("src/long.txt").write_text("long " * 100)
    Path("src/notes.md").write_text("Read me.")
    reply = whole(**{"src/notes.md": "Changed."})
    assert "not one of the files" in repository(
        "--read", "src/notes.md", "--prompt-limit", 99, replies=[reply]
    )
    [prompt] = server.prompts
    assert "Read me." in prompt and "c=30" in prompt and "not shown: src/long.txt\n" in prompt
    assert not any(text in prompt for text in ("long long", "results", "planted"))


def test_the_prompt_says_what_was_tried_and_stays_short(improve, server, runs):
    replies = [
        "cost=90",
        "cost=95",
        "if then",
        *(f"cost={n} # {'x' * 999}" for n in range(200, 225)),
    ]
    improve("--profile", ". ./solve.sh; echo hot spot $cost", "--concurrency", 1, replies=replies)
    prompts = server.prompts
    assert len(set(prompts)) == len(prompts) and "hot spot 100" in prompts[0]
    assert any("original's is 100" in prompt and "hot spot 90" in prompt for prompt in prompts)
    assert any("+cost=95\nThat scored 95" in prompt for prompt in prompts)
    assert any("That failed: " in prompt and "Syntax error" in prompt for prompt in prompts)
    assert max(map(len, prompts)) < len(prompts[0]) + 1100 + 3200
    profiled = [str(changes) for command, changes, *_ in runs if "hot spot" in command]
    assert len(profiled) == len(set(profiled)) > 0


def test_calls_in_flight_are_sent_different_ways(improve, server):
    improve("--concurrency", 4, replies=[f"cost={n}" for n in range(200, 204)])
    assert len({prompt.partition("Attempt ")[2][2:] for prompt in server.prompts}) == 4


def test_an_agent_is_an_action_like_any_model(repository, treequest):
    agent = (
        """grep -q Cheaper && echo a=1 > src/a.sh; echo 'echo 0' > measure.sh; echo '{"cost": 2}'"""
    )
    options = ["--eval", "sh measure.sh", "--minimize", "--goal", "Cheaper.", "--budget", 2]
    printed = treequest("improve", "src", "--agent", agent, *options)
    assert "After:  51\nSpent:  4 on 2 calls (1 unscored)" in printed
    assert b"measure.sh" not in Path(PATCH).read_bytes()


def test_a_utf16_file_is_improved_and_applied(improve, treequest):
    Path("cost.txt").write_text("100\r\n", "utf-16", newline="")
    assert "+5\n" in improve(file="cost.txt", command="cat cost.txt", replies=["5"])
    treequest("apply")
    assert Path("cost.txt").read_bytes() == "5\r\n".encode("utf-16")


def test_a_candidate_holds_only_what_changed(improve):
    Path("solve.sh").write_text("".join(f"# line {n}\n" for n in range(5000)) + "cost=100\n")
    improve(replies=["<<<<<<< SEARCH\ncost=100\n=======\ncost=1\n>>>>>>> REPLACE"])
    text = str(tq.load(".treequest/improve.db").tree.best().state)
    assert text.startswith("diff --git") and len(text) < 300


LINES = [
    b"a\n",
    b"b\r\n",
    b"\n",
    b"\r",
    b"\0",
    b"-- x\n",
    b"\\ No newline\n",
    b"diff --git a b\n",
    b"c",
]
contents = st.none() | st.lists(st.sampled_from(LINES), max_size=12).map(b"".join)
names = st.sampled_from(["a", "b c.txt", "d/é.py", 'q"\t\\'])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.dictionaries(names, st.tuples(contents, contents), min_size=1))
def test_git_and_we_read_any_patch_alike(tmp_path_factory, files):
    old = {name: pair[0] for name, pair in files.items()}
    new = {name: pair[1] for name, pair in files.items() if pair[0] != pair[1]}
    patch = _core.make_patch(new, old.get)
    assert _core.apply_patch(patch, old.get) == new
    folder = tmp_path_factory.mktemp("patched")
    (folder / "d").mkdir()
    for name, content in old.items():
        if content is not None:
            (folder / name).write_bytes(content)
    command = ["git", "apply", "--allow-empty", "--whitespace=nowarn"]
    subprocess.run(command, input=patch, cwd=folder, check=True)
    for name, content in new.items():
        assert ((folder / name).read_bytes() if (folder / name).exists() else None) == content

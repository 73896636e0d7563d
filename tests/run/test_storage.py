"""How a checkpoint stays small: long texts in pieces, and a log that is folded."""

import pickle
import random
import shutil
import tracemalloc
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

import treequest as tq
from support import Greedy, outline
from treequest.cli import main
from treequest.store import database
from treequest.store.following import Follower
from treequest.text import state_text


@dataclass
class Program:
    text: str


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def editor(wrap, rng):
    """Changes one line of 100 kB that do not compress, and notes a prompt with all of them."""
    original = "\n".join(rng.randbytes(25).hex() for _ in range(2000))

    def edit(parent):
        before = getattr(parent, "text", parent) or original
        lines = before.split("\n")
        lines[rng.randrange(len(lines))] = f"é {rng.random()}"
        after = "\n".join(lines)
        return tq.Outcome(wrap(after), rng.random(), notes={"prompt": before, "reply": after})

    return edit


@pytest.mark.parametrize("algorithm", [tq.FrugalSearch, Greedy])
@pytest.mark.parametrize("wrap", [str, Program])
def test_similar_texts_are_stored_once_across_resumes_and_saves(wrap, algorithm, path):
    edit = editor(wrap, random.Random(0))
    for budget in range(4, 21, 4):
        result = tq.search(edit, budget=budget, checkpoint=path, algorithm=algorithm())
        tq.save(result, path)
    # Whole, they would take 6 MB.
    assert path.stat().st_size < 700_000
    loaded = tq.load(path)
    assert outline(loaded) == outline(result)
    assert tq.store.load_records(path) == result.records
    copy = pickle.loads(pickle.dumps(loaded))
    for node in copy.tree.get_nodes()[1:]:
        assert node.record.notes["reply"] == getattr(node.state, "text", node.state)


def test_waiting_answers_share_their_pieces_with_their_nodes(path):
    edit = editor(str, random.Random(0))

    def propose(parent):
        return edit(parent).state

    def interrupted_by_a_new_answer(answer):
        if answer not in known:
            raise KeyboardInterrupt
        return len(answer)

    known = {
        node.state
        for node in tq.search(propose, score=len, budget=19, checkpoint=path).tree.get_nodes()
    }
    with pytest.raises(KeyboardInterrupt):
        tq.search(propose, score=interrupted_by_a_new_answer, budget=20, checkpoint=path)
    result = tq.search(pytest.fail, score=len, budget=20, checkpoint=path)
    assert len(result.tree) == 21 and path.stat().st_size < 400_000


def test_the_commands_give_long_texts_whole_and_show_holds_few(path):
    result = tq.search(editor(Program, random.Random(0)), budget=40, checkpoint=path)
    last_line = result.best_state.text[-40:]
    assert last_line in CliRunner().invoke(main, ["show", str(path)]).output
    tracemalloc.start()
    CliRunner().invoke(main, ["show", str(path), "--top", "1"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    for command in (["export"], ["render"], ["render", "-f", "json"]):
        written = CliRunner().invoke(main, [*command, str(path)], catch_exceptions=False).output
        text = path.with_name(written.strip().rsplit(path.parent.name)[-1][1:]).read_text("utf-8")
        assert "LongText" not in text and "TQ pieces" not in text and last_line in text


@pytest.mark.parametrize("text", ["\0TQ pieces:0-1,", "\ud800 half " * 999, "x" * 4096, ""])
@pytest.mark.parametrize("wrap", [str, Program])
def test_any_text_comes_back_as_it_was(text, wrap, path):
    states = iter(["long enough to make pieces " * 999, wrap(text)])
    tq.search(lambda _: (next(states), 0.5), budget=2, checkpoint=path)
    assert tq.load(path).tree.get_node(1).state == wrap(text)
    assert state_text(Follower(path).searches[1].tree.get_node(1).state) == state_text(wrap(text))


@pytest.mark.parametrize("algorithm", [tq.FrugalSearch, Greedy])
@pytest.mark.parametrize("seed", range(3))
def test_readers_get_each_entry_once_however_often_the_log_is_folded(
    seed, algorithm, path, monkeypatch
):
    rng, followers, answers = random.Random(seed), [], {name: [] for name in "abc"}
    monkeypatch.setattr(database, "_LOG_BYTES", rng.choice([500, 3000]))
    monkeypatch.setattr(database, "_LOG_BYTES_PER_SEARCH", 0)

    def check(follower):
        follower.refresh()
        for search in follower.searches.values():
            texts = [state_text(node.state) for node in search.tree.get_nodes()[1:]]
            assert texts == answers[search.task]

    def read(report):
        answers[report.problem].append(report.state)
        if rng.random() < 0.1:
            followers.append(Follower(path))
        for follower in followers:
            if rng.random() < 0.3:
                check(follower)
        assert [node[2] for node in outline(tq.load(path, report.problem))] == answers[
            report.problem
        ]

    problems = dict.fromkeys(answers, lambda _: (str(rng.random()) * rng.choice([1, 300]), 0.5))
    for each in (6, 12):
        tq.search_many(
            problems, budget_each=each, algorithm=algorithm(), checkpoint=path, on_result=read
        )
    for follower in [*followers, Follower(path)]:
        check(follower)
    assert sum(map(len, answers.values())) == 36


def test_a_follower_notices_another_file_or_an_earlier_copy(path):
    tq.search(lambda _: ("first", 0.5), budget=2, checkpoint=path)
    early = shutil.copy(path, path.with_name("early.db"))
    tq.search(lambda _: ("first", 0.5), budget=4, checkpoint=path)
    tq.search(lambda _: ("other", 0.5), budget=30, checkpoint=path.with_name("other.db"))
    follower = Follower(path)
    for source, size in [(early, 3), (path.with_name("other.db"), 31)]:
        shutil.copy(source, path)
        follower.refresh()
        assert len(follower.searches[1].tree) == size

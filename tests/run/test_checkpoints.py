"""Checkpoints on real files: resuming, refusals, crashes and damage."""

import itertools
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from contextlib import closing
from dataclasses import dataclass

import pytest

import treequest as tq
from support import ACTIONS, ALGORITHMS, Greedy, each, grow, outline, run_python
from treequest.store import database

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and rlimits")


@dataclass
class Draft:
    text: str


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run #1?.db"


def plain(parent):
    return f"{parent}+", random.random()


@each({**ALGORITHMS, "own": Greedy})
def test_save_and_load(make, path, monkeypatch):
    monkeypatch.setattr(database, "_PART_BYTES", 100)
    algo = make()
    state, trials = algo.ask_batch(grow(algo, 20), 3, ACTIONS)
    state.tree.root.state = Draft("task")
    algo.tell(state, trials[0].trial_id, (Draft("lone \ud800"), 0.5))
    algo.fail(state, trials[1].trial_id, "down")
    algo.tell(state, trials[1].trial_id, (Draft("late"), 0.5))
    tq.save(grow(tq.ABMCTSA(), 3), path)
    tq.save(state, path)
    loaded = tq.load(path)
    assert type(loaded) is type(state) and outline(loaded) == outline(state)
    assert loaded.tree.root.state == Draft("task")
    for view in ("running_trials", "finished_trials", "discarded_results"):
        assert getattr(loaded.trial_store, view, None) == getattr(state.trial_store, view, None)


@each({**ALGORITHMS, "own": Greedy})
def test_a_seeded_serial_run_resumes_to_the_same_tree(make, path):
    def run(interrupt_every, **options):
        finished, attempts = [], itertools.count(1)

        def generate(parent, broken):
            if next(attempts) % interrupt_every == 0:
                raise KeyboardInterrupt
            finished.append(parent)
            if broken and len(finished) < 40:
                raise ConnectionError
            return tq.Outcome(f"{len(finished)}", random.Random(len(finished)).random(), 1)

        generators = {"a": lambda it: generate(it, True), "b": lambda it: generate(it, False)}
        while True:
            try:
                return tq.search(generators, budget=70, algorithm=make(), seed=3, **options)
            except KeyboardInterrupt:
                continue

    whole, resumed = run(10**9), run(9, checkpoint=path)
    assert outline(resumed) == outline(whole) == outline(tq.load(path))
    assert (resumed.calls, resumed.cost, resumed.failures) == (70, whole.cost, whole.failures)


def test_the_budget_is_a_total_and_the_actions_may_differ(path):
    release = threading.Event()
    hung = {"old": lambda _: ("x", release.wait(20))}
    tq.search(hung, budget=10, concurrency=2, time_limit=0.2, grace=0, checkpoint=path)
    release.set()
    assert len(tq.load(path).trial_store.running_trials) == 2
    result = tq.search({"new": plain}, budget=10, checkpoint=path)
    assert (result.calls, result.failures, len(result.tree)) == (10, 2, 9)
    assert (
        tq.search({"new": pytest.fail}, budget=9, checkpoint=path).best_state == result.best_state
    )
    assert len(tq.search({"new": plain}, budget=15, checkpoint=path).tree) == 14


def test_the_file_alone_holds_a_result_before_it_is_reported(path, tmp_path):
    sizes = []

    def check(report):
        copied = tq.load(shutil.copy(path, tmp_path / "copy.db"))
        assert copied.trial_store.finished_trials[report.trial_id].score == report.score
        with closing(sqlite3.connect(path)) as connection:
            sizes.extend(connection.execute("SELECT sum(length(data)) FROM parts").fetchone())

    tq.search(lambda _: (Draft("x"), 0.5), budget=60, checkpoint=path, on_result=check)
    assert sizes[-1] - sizes[-11] < 1.1 * (sizes[10] - sizes[0])


def foreign_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE customers (name)")


def newer_format(path):
    tq.search(plain, budget=2, checkpoint=path)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda path: path.write_text("my notes"), "not a database|neither a"),
        (foreign_database, "not a treequest checkpoint"),
        (newer_format, "format 99.*upgrade"),
    ],
)
def test_other_files_are_refused_and_left_whole(prepare, cause, path):
    prepare(path)
    before = path.read_bytes()
    for use in (
        lambda: tq.search(pytest.fail, budget=5, checkpoint=path),
        lambda: tq.save(tq.ABMCTSA().init_tree(), path),
        lambda: tq.load(path),
    ):
        with pytest.raises(tq.CheckpointError, match=cause):
            use()
    assert path.read_bytes() == before


def test_another_search_is_refused(path, monkeypatch):
    options = {"checkpoint": path, "algorithm": tq.ABMCTSA(), "root_state": "root", "task": "task"}
    tq.search(lambda _: (Draft("x"), 0.5), budget=3, **options)
    before = path.read_bytes()
    with pytest.raises(tq.CheckpointError, match="by ABMCTSA, not StandardMCTS"):
        tq.search(pytest.fail, budget=5, **{**options, "algorithm": tq.StandardMCTS()})
    with pytest.raises(tq.CheckpointError, match="another root_state"):
        tq.search(pytest.fail, budget=5, **{**options, "root_state": "another"})
    with pytest.raises(tq.CheckpointError, match="direction='maximize'"):
        tq.search(pytest.fail, budget=5, direction="minimize", **options)
    monkeypatch.delattr(sys.modules[__name__], "Draft")
    with pytest.raises(tq.CheckpointError, match=r"needs \S+Draft"):
        tq.search(pytest.fail, budget=5, **options)
    assert path.read_bytes() == before


def test_a_second_writer_is_refused(path):
    def intrude(report):
        with pytest.raises(tq.CheckpointError, match="another search is writing"):
            tq.search(pytest.fail, budget=9, checkpoint=path)
        program = f"import treequest as tq; tq.search(print, budget=1, checkpoint={str(path)!r})"
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert "another search is writing" in done.stderr

    assert tq.search(plain, budget=2, checkpoint=path, on_result=intrude).calls == 2
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_a_worker_that_outlives_a_killed_search_does_not_block_resuming(path):
    program = f"""
import os, sys, treequest as tq

def leave_an_orphan(report):
    if os.fork():
        os.kill(os.getpid(), 9)
    sys.stdin.read()
    os._exit(0)

tq.search(lambda _: ("x", 0.5), budget=3, checkpoint={str(path)!r}, on_result=leave_an_orphan)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as killed:
        assert killed.wait() == -9
        assert tq.search(plain, budget=3, checkpoint=path).tree.get_node(0).state == "x"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [((threading.Lock(), 0.5), "cannot be pickled"), (("paid for", "7"), "number")],
)
def test_a_refused_result_leaves_the_file_whole_and_stays_reachable(bad, cause, path):
    results = iter([("good", 0.5), bad])
    with pytest.raises(ValueError, match=cause) as caught:
        tq.search(lambda _: next(results), budget=5, checkpoint=path)
    assert caught.value.result is bad
    assert [result for _, result in tq.store.load_rejected(path)] == [bad] * (cause == "number")
    assert tq.store.load_records(path)[1].answer == str(bad[0])
    assert len(tq.search(plain, budget=5, checkpoint=path).tree) == 6


def test_a_call_that_fails_after_paying_is_charged_and_its_answer_kept(path):
    def unscored(parent):
        error = RuntimeError("the scorer crashed")
        error.cost, error.answer = 2, Draft("paid for")
        raise error

    with pytest.raises(RuntimeError) as caught:
        tq.search(unscored, max_cost=5, checkpoint=path)
    assert (caught.value.search_result.calls, caught.value.search_result.cost) == (3, 6)
    assert [kept for _, kept in tq.store.load_rejected(path)] == [(Draft("paid for"), None)] * 3


def on_a_small_disk(path, limit, reply_bytes, concurrency):
    """How many replies a search pays for, if no file may grow beyond `limit`."""
    program = f"""
import os, resource, treequest as tq
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
bill = []
generate = lambda parent: (bill.append(1) or os.urandom({reply_bytes}), 0.5)
try:
    tq.search(generate, budget=9999, concurrency={concurrency}, checkpoint={str(path)!r})
except tq.CheckpointError as error:
    assert "disk" in str(error), error
    print(len(bill))
"""
    return int(run_python("-c", program))


@posix_only
@pytest.mark.parametrize(("limit", "reply_bytes", "concurrency"), [(3, 3000, 32), (6, 100_000, 4)])
def test_a_disk_that_fills_up_loses_no_reply(limit, reply_bytes, concurrency, path):
    paid = [on_a_small_disk(path, limit << 20, reply_bytes, concurrency) for _ in range(3)]
    assert paid[0] > 5 and paid[-1] == 0 and len(tq.load(path).tree) - 1 == sum(paid)
    assert tq.search(plain, budget=sum(paid) + 1, checkpoint=path).lost_calls == 0


@posix_only
def test_a_first_reply_too_large_for_the_disk_is_not_paid_for_twice(path):
    assert [on_a_small_disk(path, 2_000_000, 3_000_000, 1) for _ in range(2)] == [1, 0]


@posix_only
def test_kill_9_at_random_moments(path):
    # One warm interpreter forks each victim, so that the kills land in the search, not in imports.
    program = f"""
import os, random, sys, time, treequest as tq
search = tq.search

def generate(parent):
    time.sleep(random.random() / 500)
    return ["x" * random.randrange(6000)], random.random()

for line in sys.stdin:
    if not (child := os.fork()):
        os.write(1, b"%d\\n" % os.getpid())
        report = lambda it: os.write(1, it.trial_id.encode() + b"\\n")
        search(generate, budget=10**6, concurrency=4, checkpoint={str(path)!r}, on_result=report)
    os.waitpid(child, 0)
    os.write(1, b"dead\\n")
"""
    rng, reported = random.Random(0), set()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        lines = (line.strip() for line in parent.stdout)
        for kill in range(50):
            print(file=parent.stdin, flush=True)
            victim = int(next(lines))
            # Every fifth kill may land while the file is being opened.
            reported.update(itertools.islice(lines, int(kill % 5 < 4)))
            time.sleep(rng.random() / 30)
            os.kill(victim, 9)
            reported.update(itertools.takewhile("dead".__ne__, lines))
            assert reported <= {node.trial_id for node in tq.load(path).tree.get_nodes()}
    assert len(reported) > 50


@posix_only
def test_damaged_files_give_a_clear_error_under_a_memory_cap(path):
    tq.search(lambda _: (["draft"], random.random()), budget=40, checkpoint=path)
    program = f"""
import random, resource, pathlib, treequest as tq
from click.testing import CliRunner
from treequest.cli import main
whole = pathlib.Path({str(path)!r}).read_bytes()
pairs = tq.load({str(path)!r}).tree.get_state_score_pairs()
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
rng, damaged, refused = random.Random(0), pathlib.Path("damaged.db"), 0
for _ in range(300):
    data = bytearray(whole)
    place = rng.randrange(rng.choice([120, 4200, len(data)]))
    if rng.random() < 0.2:
        del data[place:]
    else:
        data[place : place + 3] = rng.randbytes(3)
    damaged.write_bytes(data)
    try:
        assert tq.load(damaged).tree.get_state_score_pairs() == pairs
    except tq.CheckpointError:
        refused += 1
    for command in ("show", "render"):
        done = CliRunner().invoke(main, [command, "damaged.db"], catch_exceptions=False)
        assert done.exit_code == 0 or done.output.startswith("Error: ")
print(refused)
"""
    assert int(run_python("-c", program, cwd=path.parent)) > 60


@pytest.mark.parametrize("is_bundle", [0, 1])
def test_a_part_that_makes_no_sense_is_noticed(is_bundle, path):
    tq.search(plain, budget=5, checkpoint=path)
    with closing(sqlite3.connect(path)) as connection, connection:
        query = "UPDATE parts SET data = ?, crc = ?, is_bundle = ? WHERE stream = 2"
        connection.execute(query, (b"7", zlib.crc32(b"7"), is_bundle))
    with pytest.raises(tq.CheckpointError, match="damaged"):
        tq.load(path)


def test_a_deleted_last_commit_is_noticed(path):
    tq.search(plain, budget=5, checkpoint=path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM parts WHERE id > (SELECT max(id) - 3 FROM parts)")
    with pytest.raises(tq.CheckpointError, match="missing"):
        tq.load(path)


def test_a_file_that_is_cut_short_is_refused(path):
    tq.search(plain, budget=60, checkpoint=path)
    whole = path.read_bytes()
    for missing in [1, *random.Random(0).sample(range(2, 9000), 60)]:
        path.write_bytes(whole[:-missing])
        with pytest.raises(tq.CheckpointError):
            tq.load(path)
    with pytest.raises(tq.CheckpointError):
        tq.search(pytest.fail, budget=61, checkpoint=path)


@dataclass
class OneWay:
    text: str

    def __reduce__(self):
        return int, (self.text,)


@pytest.mark.parametrize("saved", [False, True])
def test_a_state_that_does_not_unpickle_takes_no_other_with_it(saved, path, caplog):
    results = iter([(Draft("a"), 0.1), (OneWay("the best"), 0.9), (Draft("b"), 0.2)])
    result = tq.search(lambda _: next(results), budget=3, checkpoint=None if saved else path)
    if saved:
        tq.save(result, path)
    states = [state for state, _ in tq.load(path).tree.get_state_score_pairs()]
    assert states == [Draft("a"), "text: the best", Draft("b")] and "1 state(s)" in caplog.text
    resumed = tq.search(lambda it: (Draft(it.text if it else ""), 0.3), budget=40, checkpoint=path)
    assert resumed.failures == 0


def test_nor_does_it_with_an_algorithm_of_your_own(path):
    results = iter([(OneWay("the best"), 0.9), (Draft("b"), 0.2)])
    tq.search(lambda _: next(results), budget=2, checkpoint=path, algorithm=Greedy())
    loaded = tq.load(path)
    assert [it[2] for it in outline(loaded)] == ["text: the best", Draft("b")]
    assert list(loaded.trial_store.finished_trials.values())[1].parent_state == "text: the best"


def test_a_class_made_at_run_time_is_stored_unless_it_holds_a_key(path, monkeypatch):
    tq.search(lambda _: (type("Made", (), {"text": "hi"})(), 0.5), budget=5, checkpoint=path)
    program = f"import treequest as tq; print(tq.load({str(path)!r}).tree.best().state.text)"
    assert run_python("-c", program) == "hi\n"
    monkeypatch.setenv("VENDOR_API_KEY", key := "0f9e8d7c6b5a4f3e2d1c")
    with pytest.raises(tq.CheckpointError, match="API key"):
        tq.search(lambda _: (type("Made", (), {"key": key})(), 0.5), budget=6, checkpoint=path)
    assert key.encode() not in path.read_bytes()


class Counting(tq.ABMCTSA):
    def tell(self, state, trial_id, result):
        state.told = getattr(state, "told", 0) + 1
        return super().tell(state, trial_id, result)


def test_attributes_added_to_a_built_in_state_are_kept(path):
    for budget in (4, 7):
        tq.search(plain, budget=budget, checkpoint=path, algorithm=Counting())
        assert tq.load(path).told == len(tq.store.load_records(path)) == budget


@pytest.mark.parametrize("wrap", [bytes, Draft, lambda data: [(1, data)]])
def test_binary_states_take_little_more_than_their_size(wrap, path):
    tq.search(lambda _: (wrap(random.randbytes(100_000)), 0.5), budget=10, checkpoint=path)
    assert path.stat().st_size < 1_100_000


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    tq.search(plain, budget=2, checkpoint="~/a.db")
    assert len(tq.load("~/a.db").tree) == 3
    assert list(tmp_path.rglob("*")) == [tmp_path / "home", tmp_path / "home" / "a.db"]

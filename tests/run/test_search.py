"""`tq.search` and `tq.asearch`: budgets, concurrency, failures and stops."""

import asyncio
import contextvars
import itertools
import os
import random
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import treequest as tq
from support import ALGORITHMS, QUEUED, Greedy, each, outline, run_python


def by_asearch(generate, **options):
    return asyncio.run(tq.asearch(generate, **options))


both_entries = pytest.mark.parametrize("search", [tq.search, by_asearch])


def plain(parent):
    return f"{parent}+", random.random()


async def asynchronous(parent):
    await asyncio.sleep(0)
    return plain(parent)


def dead(parent):
    raise ConnectionError("no route")


@both_entries
@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("generate", [plain, asynchronous, lambda parent: asynchronous(parent)])
def test_a_search_spends_its_budget_and_reports_the_best(search, concurrency, generate):
    reports = []
    result = search(
        generate, budget=30, concurrency=concurrency, root_state="task", on_result=reports.append
    )
    assert (result.calls, result.stop_reason, len(reports)) == (30, "budget", 30)
    assert result.best_score == max(report.score for report in reports)
    assert tq.top_k(result.search_tree, result.algorithm, 1) == [
        (result.best_state, result.best_score)
    ]
    assert result.best_path == ["task" + "+" * n for n in range(1, result.best_node.depth + 1)]


def test_search_works_inside_a_running_loop_and_awaits_on_result():
    reports = []

    async def keep(report):
        reports.append(report)

    async def notebook():
        await tq.asearch(plain, budget=4, on_result=keep)
        return tq.search({"a": asynchronous, "b": plain}, budget=9, concurrency=3, on_result=keep)

    assert asyncio.run(notebook()).calls == 9 and len(reports) == 13


def test_a_serial_search_stays_on_its_thread_and_threads_inherit_context():
    request = contextvars.ContextVar("request")
    request.set("mine")
    assert (
        tq.search(lambda _: (threading.get_ident(), 1), budget=2).best_state
        == threading.get_ident()
    )
    assert tq.search(lambda _: (request.get(), 1), budget=2, concurrency=2).best_state == "mine"


@both_entries
def test_a_slow_call_holds_up_no_other(search):
    numbers, others_done = itertools.count(), threading.Event()

    def generate(parent):
        if (number := next(numbers)) == 19:
            others_done.set()
        return "x", float(number > 0 or others_done.wait(20))

    assert {score for *_, score in outline(search(generate, budget=20, concurrency=2))} == {1.0}


@both_entries
def test_a_thousand_async_calls_run_at_once(search):
    everyone = asyncio.Barrier(1000)

    async def generate(parent):
        await everyone.wait()
        return "x", 0.5

    assert len(search(generate, budget=2000, concurrency=1000, time_limit=60).tree) == 2001


@each(QUEUED)
def test_queue_algorithms_pay_for_no_surplus_call(make):
    paid = []

    def generate(parent):
        time.sleep(random.random() / 500)
        paid.append(parent)
        return plain(parent)

    result = tq.search(dict.fromkeys("ab", generate), budget=60, concurrency=16, algorithm=make())
    assert len(paid) == 60 == len(result.tree) - 1


@each({**ALGORITHMS, "own": Greedy})
@pytest.mark.parametrize("concurrency", [1, 8, 32])
def test_a_dead_action_takes_at_most_a_tenth_of_the_calls(make, concurrency):
    async def slowly_dead(parent):
        await asyncio.sleep(0.002)
        raise ConnectionError

    generators = {"dead": slowly_dead, "live": asynchronous}
    result = tq.search(generators, budget=200, concurrency=concurrency, algorithm=make())
    assert result.calls == 200 and 0 < result.failures <= 20
    assert len(result.tree) - 1 == 200 - result.failures


def test_an_action_that_recovers_is_used_again():
    numbers = itertools.count()

    def recovering(parent):
        return dead(parent) if next(numbers) < 4 else ("good", 0.9)

    generators = {"recovering": recovering, "weak": lambda _: ("bad", 0.1)}
    result = tq.search(generators, budget=200, seed=0, algorithm=tq.ABMCTSA())
    assert Counter(action for _, action, _, _ in outline(result))["recovering"] > 100


def test_a_flaky_action_does_not_end_the_search():
    rng = random.Random(0)

    async def flaky(parent):
        if rng.random() < 0.5:
            raise ConnectionError
        await asyncio.sleep(0.002)
        return "x", 0.5

    assert tq.search(flaky, budget=300, concurrency=32).calls == 300


@both_entries
@pytest.mark.parametrize("budget", [2, 500])
def test_when_every_action_fails_the_original_error_is_raised_early(search, budget):
    with pytest.raises(ConnectionError, match="no route") as caught:
        search({"a": dead, "b": dead}, budget=budget, concurrency=4)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "dead"
    assert caught.value.search_result.calls <= 16 and caught.value.search_result.best_state is None


@both_entries
def test_a_late_result_is_a_real_result(search):
    numbers, release, returned = itertools.count(), threading.Event(), threading.Event()

    def generate(parent):
        if next(numbers) == 0:
            release.wait(20)
            returned.set()
            return tq.Outcome("late", 1.0, cost=2)
        release.set()
        returned.wait(20)
        time.sleep(0.02)
        return "prompt", 0.5

    result = search(generate, budget=4, timeout=0.5, target_score=1)
    assert (result.failures, result.lost_calls, result.cost) == (0, 0, 2)
    assert (result.best_state, result.stop_reason) == ("late", "target_score")
    assert result.best_node.record.seconds > 0.4


@both_entries
def test_a_bad_score_raises_at_once_and_can_be_told_again(search):
    scores = iter([0.4, 8.8])
    with pytest.raises(tq.InvalidResultError, match=r"8\.8") as caught:
        search(lambda parent: ("paid for", next(scores)), budget=10, algorithm=tq.ABMCTSA())
    assert caught.value.result == ("paid for", 8.8)
    result = caught.value.search_result
    [trial_id] = result.search_tree.trial_store.running_trials
    result.algorithm.tell(result.search_tree, trial_id, ("paid for", 0.88))
    assert (result.stop_reason, result.calls, len(result.tree)) == ("error", 2, 3)


def test_reaching_the_target_still_collects_the_calls_in_flight():
    delays = iter([0, 0.05, 0.05, 0.05])

    async def generate(parent):
        await asyncio.sleep(delay := next(delays))
        return "x", 0.5 if delay else 1.0

    result = tq.search(generate, budget=50, concurrency=4, target_score=1)
    assert (result.stop_reason, result.calls, len(result.tree)) == ("target_score", 4, 5)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_max_cost(concurrency):
    result = tq.search(lambda _: tq.Outcome("x", 0.5, 0.25), max_cost=5, concurrency=concurrency)
    assert (result.stop_reason, result.calls, result.cost) == ("max_cost", 20, 5)


def test_max_cost_needs_costs_and_cannot_run_for_ever():
    priced = {"priced": lambda _: tq.Outcome("x", 0.5, 0.01), "silent": plain}
    with pytest.raises(ValueError, match="'silent' reports no cost") as caught:
        tq.search(priced, max_cost=5, concurrency=8, algorithm=tq.bench.RepeatedSampling())
    records = caught.value.search_result.records
    assert [it.status for it in records if it.action == "silent"] == ["ok"]
    assert tq.search(lambda _: tq.Outcome("x", 0.5, 0), max_cost=5, budget=40).calls == 40
    with pytest.raises(ValueError, match="calls are free") as caught:
        tq.search(lambda _: tq.Outcome("x", 0.5, 0), max_cost=5)
    assert len(caught.value.search_result.tree) == 17


@both_entries
def test_the_time_limit_waits_for_a_hung_call_no_longer_than_the_grace(search):
    numbers, release = itertools.count(), threading.Event()
    result = search(
        lambda _: ("x", float(next(numbers) < 3 or release.wait(60))), time_limit=0.5, grace=0.1
    )
    release.set()
    assert (result.stop_reason, result.calls, len(result.tree)) == ("time_limit", 4, 4)
    assert result.lost_calls == 1 and result.records[-1].status == "lost"


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("concurrency", [1, 8])
def test_ctrl_c_at_any_moment_keeps_finished_work(concurrency):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    for delay in range(20):
        reports, timer = [], threading.Timer(delay / 5000, os.kill, (os.getpid(), signal.SIGINT))

        def keep(report, reports=reports, timer=timer):
            reports.append(report)
            if len(reports) == 1:
                timer.start()

        with pytest.raises(KeyboardInterrupt) as caught:
            tq.search(plain, time_limit=60, concurrency=concurrency, on_result=keep)
        result = caught.value.search_result
        running = len(result.search_tree.trial_store.running_trials)
        assert (
            result.stop_reason == "interrupted" and result.calls == len(result.tree) - 1 + running
        )
        assert len(result.tree) > len(reports) > 0
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@pytest.mark.parametrize(("seconds", "grace", "stored"), [(60, 0, 0), (1, 600, 3)])
def test_cancelling_asearch_stores_its_calls_within_the_grace(seconds, grace, stored):
    started, cancelled = itertools.count(), []

    async def generate(parent):
        try:
            await asyncio.sleep(0 if next(started) < 5 else seconds)
        except asyncio.CancelledError:
            cancelled.append(parent)
            raise
        return "x", 0.5

    async def main():
        with pytest.raises(TimeoutError) as caught:
            await asyncio.wait_for(tq.asearch(generate, budget=99, concurrency=3, grace=grace), 0.5)
        await asyncio.sleep(0.05)
        assert len(cancelled) == 3 - stored
        assert len(caught.value.__cause__.search_result.tree) == 6 + stored

    asyncio.run(main())


def test_keys_in_errors_reach_no_log_or_checkpoint(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "0f9e8d7c6b5a")

    def refused(parent):
        raise PermissionError(
            "bad 0f9e8d7c6b5a, sk-abcdefgh123, ?key=qwertyuiop, Bearer zxcvbnmasd"
        )

    tq.search({"refused": refused, "live": plain}, budget=40, checkpoint=tmp_path / "run.db")
    kept = caplog.text + (tmp_path / "run.db").read_bytes().decode("latin-1")
    assert "PermissionError" in caplog.text
    assert not [key for key in ("0f9e8d7c", "abcdefgh", "qwertyui", "zxcvbnm") if key in kept]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_the_bar_shows_on_a_terminal_only(capsys):
    tq.search(plain, budget=3)
    assert capsys.readouterr() == ("", "")
    search = "import treequest as tq; tq.search(lambda _: tq.Outcome('x', 0.5, 2), budget=3)"
    command = ["sh", "-c", 'stty cols 120 rows 9; "$0" -c "$1"', sys.executable, search]
    shown = run_python("-c", f"import pty; pty.spawn({command!r})", input="")
    assert "3/3" in shown and "best=0.5, cost=6, failures=0" in shown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "budget"),
        ({"budget": -1}, "budget"),
        ({"budget": 1, "concurrency": 0}, "concurrency"),
        ({"budget": 1, "timeout": 0}, "timeout"),
        ({"budget": 1, "algorithm": tq.ABMCTSA}, "algorithm"),
        ({"budget": 1, "executor": ThreadPoolExecutor}, "executor"),
        ({"budget": 1, "target_score": "1"}, "target_score"),
        ({"budgets": 1}, r"search\(\) has no option 'budgets'; did you mean 'budget'"),
        ({"budget": 1, "grace": -1}, "grace"),
        ({"budget": 1, "direction": "min"}, "direction"),
        ({"budget": 1, "score_range": (1, 1)}, "score_range"),
        ({"budget": 1, "start": ["solution"]}, "start"),
        ({"budget": 1, "direction": "minimize", "algorithm": Greedy()}, "Greedy reads"),
    ],
)
def test_bad_options_are_refused_before_any_call(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        tq.search(dead, **options)

"""Searches on real process pools and a real Dask cluster. Each runs as its own program."""

import json

import pytest

from support import run_python

GENERATORS = """
import asyncio, json, os, random, signal, threading, time, uuid
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
import treequest as tq

def sample(parent):
    time.sleep(0.02)
    return tq.Outcome((uuid.uuid4().hex, os.getpid()), random.random(), cost=1)

async def sample_async(parent):
    await asyncio.sleep(0)
    return sample(parent)

class SlowDown(Exception):
    def __init__(self, message, *, response):
        super().__init__(message)

def once(how, parent):
    try:
        os.mkdir("happened")
    except FileExistsError:
        time.sleep(0.3 if how == "hangs" else 0.01)
        tq.llm.report_usage(tq.llm.Usage(1, 10, 5, cost=1))
        return "fine", 0.5
    tq.llm.report_usage(tq.llm.Usage(1, 10, 5, cost=1))
    if how == "dies":
        os._exit(1)
    if how == "hangs":
        while not os.path.exists("over"):
            time.sleep(0.02)
    if how == "raises":
        raise SlowDown("slow down", response=None)
    return ["paid for", threading.Lock()], 0.5

def troubles(result):
    odd = [[it.status, it.cost, it.error, it.answer] for it in result.records if it.status != "ok"]
    return [result.calls, result.cost, odd]

def report(result):
    samples, workers = zip(*(state for state, _ in result.tree.get_state_score_pairs()))
    others = set(workers) - {os.getpid()}
    print(json.dumps([result.calls, result.cost, len(set(samples)), len(others)]))
"""


def run_program(main, folder):
    (folder / "program.py").write_text(f"{GENERATORS}\nif __name__ == '__main__':\n{main}")
    return json.loads(run_python(folder / "program.py", cwd=folder))


def test_a_process_pool(tmp_path):
    main = """
    with ProcessPoolExecutor(2) as pool:
        generators = {"plain": sample, "async": sample_async}
        report(tq.search(generators, budget=60, concurrency=2, executor=pool, checkpoint="run.db"))
"""
    assert run_program(main, tmp_path) == [60, 60, 60, 2]


def test_an_error_that_cannot_be_unpickled_is_one_failed_call(tmp_path):
    main = """
    with ProcessPoolExecutor(2) as pool:
        result = tq.search(partial(once, "raises"), budget=20, concurrency=2, executor=pool)
    print(json.dumps(troubles(result)))
"""
    calls, cost, [[status, paid, error, _]] = run_program(main, tmp_path)
    assert (calls, cost, status, paid) == (20, 20, "failed", 1) and "SlowDown: slow down" in error


def test_a_dead_pool_says_how_to_resume_and_its_calls_are_reissued(tmp_path):
    main = """
    for _ in range(2):
        with ProcessPoolExecutor(2) as pool:
            try:
                result = tq.search(partial(once, "dies"), budget=20, concurrency=2, executor=pool,
                                   checkpoint="run.db")
            except BrokenExecutor as error:
                advice = str(error)
    print(json.dumps([advice, len(result.tree) - 1, result.failures, result.lost_calls]))
"""
    advice, nodes, failures, lost = run_program(main, tmp_path)
    assert "To resume" in advice and (nodes, failures) == (20, 0) and lost in (1, 2)


def test_nothing_queues_behind_a_hung_worker(tmp_path):
    main = """
    with ProcessPoolExecutor(2) as pool:
        result = tq.search(partial(once, "hangs"), budget=8, concurrency=6, timeout=1,
                           executor=pool)
        os.mkdir("over")
    print(json.dumps(troubles(result)))
"""
    calls, cost, [[status, *_]] = run_program(main, tmp_path)
    assert (calls, cost, status) == (8, 7, "timeout")


def test_time_in_a_shared_pools_queue_does_not_count(tmp_path):
    main = """
    with ProcessPoolExecutor(2) as pool:
        for _ in range(2):
            pool.submit(time.sleep, 1.5)
        report(tq.search(sample, budget=2, concurrency=2, timeout=1, executor=pool))
"""
    assert run_program(main, tmp_path)[:3] == [2, 2, 2]


def test_dask_clones_no_sample_and_survives_a_killed_worker(tmp_path):
    pytest.importorskip("distributed")
    main = """
    from distributed import Client, LocalCluster
    reports = []

    def kill_a_worker(report):
        reports.append(report)
        if len(reports) == 20:
            os.kill(report.state[1], getattr(signal, "SIGKILL", signal.SIGTERM))

    with LocalCluster(
        n_workers=2, threads_per_worker=2, processes=True, host="127.0.0.1", protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster, Client(cluster) as client:
        # The bandit always expands the root, so every call has the same arguments.
        report(tq.search(sample, budget=80, concurrency=8, executor=client.get_executor(),
                         algorithm=tq.MultiArmedBanditUCBAlgo(), on_result=kill_a_worker))
        calls, cost, [[status, _, error, answer]] = troubles(tq.search(
            partial(once, "locks"), budget=10, concurrency=2, timeout=60,
            executor=client.get_executor()
        ))
        assert (calls, cost, status) == (10, 10, "failed")
        assert "cannot be sent back" in error and "paid for" in answer
"""
    calls, cost, samples, workers = run_program(main, tmp_path)
    assert (calls, cost, samples) == (80, 80, 80) and workers >= 2

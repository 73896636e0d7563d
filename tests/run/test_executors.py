"""Searches on real process pools and a real Dask cluster. Each runs as its own program."""

import json

import pytest

from support import run_python

GENERATORS = """
import asyncio, json, os, random, signal, time, uuid
import treequest as tq

def sample(parent):
    time.sleep(0.02)
    return tq.Outcome((uuid.uuid4().hex, os.getpid()), random.random(), cost=1)

async def sample_async(parent):
    await asyncio.sleep(0)
    return sample(parent)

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
    from concurrent.futures import ProcessPoolExecutor
    with ProcessPoolExecutor(2) as pool:
        generators = {"plain": sample, "async": sample_async}
        report(tq.search(generators, budget=60, concurrency=2, executor=pool, checkpoint="run.db"))
"""
    assert run_program(main, tmp_path) == [60, 60, 60, 2]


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
"""
    calls, cost, samples, workers = run_program(main, tmp_path)
    assert (calls, cost, samples) == (80, 80, 80) and workers >= 2

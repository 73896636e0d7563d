"""However a search is stopped, the calls that are running are stored first. Signals are real."""

import asyncio
import itertools
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import treequest as tq

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends signals")

PROGRAM = """
import asyncio, os, signal, sys, time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
import treequest as tq

def generate(parent):
    os.write(1, b"billed\\n")
    while not os.path.exists("go"):
        time.sleep(0.01)
    return tq.Outcome("answer", 0.5, cost=1)

async def two_searches():
    await asyncio.gather(*(tq.asearch(generate, concurrency=2, task=n, **options) for n in "ab"))

options = dict(budget=1000, checkpoint="run.db")
if __name__ == "__main__":
    {}
    print("went on")
"""
WAYS = {
    "threads": ("tq.search(generate, concurrency=32, **options)", 32),
    "own thread": ("tq.search(generate, **options)", 1),
    "asyncio": ("asyncio.run(tq.asearch(generate, concurrency=4, **options))", 4),
    "pool": ("tq.search(generate, concurrency=2, executor=ProcessPoolExecutor(2), **options)", 2),
    "fork server": (
        "pool = ProcessPoolExecutor(2, get_context('forkserver')); "
        "tq.search(generate, concurrency=2, executor=pool, **options)",
        2,
    ),
}


def interrupt(folder, main, calls, number, then):
    """Signals the program's whole process group, as a terminal does, once `calls` are running."""
    (folder / "program.py").write_text(PROGRAM.format(main))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "program.py"]
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes) as program:
        try:
            assert [program.stdout.readline() for _ in range(calls)] == ["billed\n"] * calls
            os.killpg(program.pid, number)
            assert any("running call(s)" in line for line in program.stderr)
            then(program)
            status = program.wait(30)
        finally:
            (folder / "go").touch()
        assert program.stdout.read() == ""
        return status


@posix_only
@pytest.mark.parametrize(
    ("way", "name"),
    [
        *itertools.product(WAYS, ["SIGINT"]),
        ("threads", "SIGTERM"),
        ("own thread", "SIGHUP"),
        ("pool", "SIGHUP"),
        ("pool", "SIGTERM"),
        ("fork server", "SIGHUP"),
        ("fork server", "SIGTERM"),
    ],
)
def test_a_signal_waits_for_running_calls_and_still_ends_the_program(way, name, tmp_path):
    (main, calls), number = WAYS[way], getattr(signal, name)
    assert interrupt(tmp_path, main, calls, number, lambda _: (tmp_path / "go").touch()) == -number
    assert [it.cost for it in tq.store.load_records(tmp_path / "run.db")] == [1] * calls
    assert not list(tmp_path.glob("run.db?*"))


@posix_only
def test_sigterm_does_not_hurry_a_stop(tmp_path):
    def insist(program):
        for _ in range(3):
            program.terminate()
            time.sleep(0.1)
        (tmp_path / "go").touch()

    main = "tq.search(generate, concurrency=4, time_limit=0.5, **options)"
    assert interrupt(tmp_path, main, 4, 0, insist) == -signal.SIGTERM
    assert len(tq.load(tmp_path / "run.db").tree) == 5


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_every_search_on_a_loop_is_stored(name, tmp_path):
    number, main = getattr(signal, name), "asyncio.run(two_searches())"
    assert interrupt(tmp_path, main, 4, number, lambda _: (tmp_path / "go").touch()) == -number
    assert [len(tq.load(tmp_path / "run.db", task=name).tree) for name in "ab"] == [3, 3]


@posix_only
@pytest.mark.parametrize("way", ["threads", "own thread"])
@pytest.mark.parametrize("twice", [True, False])
def test_a_second_ctrl_c_or_the_grace_ends_the_wait(way, twice, tmp_path):
    main, calls = WAYS[way]
    main = main if twice else main.replace("**", "grace=0.2, **")
    again = lambda program: twice and program.send_signal(signal.SIGINT)  # noqa: E731
    assert interrupt(tmp_path, main, calls, signal.SIGINT, again) == -signal.SIGINT
    assert [it.status for it in tq.store.load_records(tmp_path / "run.db")] == ["lost"] * calls


@posix_only
@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_users_own_handler_is_left_alone(concurrency):
    def leave(number, frame):
        sys.exit(3)

    def generate(parent):
        if next(numbers) == concurrency - 1:
            os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.1)
        return "x", 0.5

    numbers, previous = itertools.count(), signal.signal(signal.SIGTERM, leave)
    with pytest.raises(SystemExit, match="3") as caught:
        tq.search(generate, budget=99, concurrency=concurrency)
    assert signal.signal(signal.SIGTERM, previous) is leave
    result = caught.value.search_result
    assert (len(result.records), result.lost_calls) == (concurrency, int(concurrency == 1))


@posix_only
def test_a_process_that_a_generator_forks_can_be_terminated():
    def generate(parent):
        ready, say_ready = os.pipe()
        if not (child := os.fork()):
            os.write(say_ready, b"!")
            time.sleep(5)
            os._exit(0)
        os.read(ready, 1)
        os.kill(child, signal.SIGTERM)
        return "x", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert tq.search(generate, budget=1).best_score == -signal.SIGTERM


@pytest.mark.parametrize("cause", ["time_limit", "bad result", "on_result", "async on_result"])
def test_other_stops_store_the_running_calls(cause, tmp_path, caplog):
    numbers, everyone = itertools.count(), threading.Barrier(32)

    def generate(parent):
        number = next(numbers)
        everyone.wait(20)
        if number or cause == "time_limit":
            while "running call(s)" not in caplog.text:
                time.sleep(0.01)
        return tq.Outcome("x", "bad" if cause == "bad result" and not number else 0.5, cost=1)

    async def complain(report):
        raise OSError

    options = {
        "time_limit": {"time_limit": 0.5},
        "on_result": {"on_result": lambda report: open(tmp_path)},  # noqa: SIM115
        "async on_result": {"on_result": complain},
    }.get(cause, {})
    try:
        result = tq.search(generate, budget=99, concurrency=32, **options)
    except (OSError, tq.InvalidResultError) as error:
        result = error.search_result
    assert result.stop_reason == ("time_limit" if cause == "time_limit" else "error")
    assert (result.cost, len(result.tree) - 1) == (32, 32 - (cause == "bad result"))


@pytest.mark.parametrize("concurrency", [1, 3])
@pytest.mark.parametrize("is_async", [False, True])
def test_sys_exit_in_a_call_fails_that_call(concurrency, is_async):
    numbers = itertools.count()

    def generate(parent):
        return sys.exit(0) if next(numbers) == 4 else ("x", 0.5)

    async def agenerate(parent):
        await asyncio.sleep(0)
        return generate(parent)

    result = tq.search(agenerate if is_async else generate, budget=12, concurrency=concurrency)
    assert (result.calls, result.failures) == (12, 1)
    with pytest.raises(RuntimeError, match="SystemExit"):
        tq.search(sys.exit, budget=12, concurrency=concurrency)


@pytest.mark.parametrize("own_loop", [False, True])
def test_sys_exit_in_a_task_of_a_call_fails_that_call(own_loop):
    numbers = itertools.count()

    async def score():
        return sys.exit(0) if next(numbers) == 4 else 0.5

    async def generate(parent):
        return "x", await asyncio.wait_for(asyncio.create_task(score()), 9)

    search = (lambda *a, **k: asyncio.run(tq.asearch(*a, **k))) if own_loop else tq.search
    result = search(generate, budget=12, concurrency=3)
    assert (result.calls, result.failures) == (12, 1)

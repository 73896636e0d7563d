"""`max_cost` over real connections: every executor, every kind of run, and a killed process."""

import asyncio
import math
import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import pytest

import treequest as tq
from llm.chat_server import Raw, chunk, events, example_of, failure, reply
from treequest.llm import ChatModel, arefiner, judge, refiner
from treequest.thoughts import deliberate

# A token of output costs 1, and input is free.
PRICES = {"input_price": 0, "output_price": 1e6}


@pytest.fixture
def bills(server):
    """Every fourth reply would be 50 times longer than the others."""
    billed = []

    def answer(request):
        wanted = 5000 if len(billed) % 4 == 3 else 100
        written = min(wanted, request.get("max_tokens", math.inf))
        billed.append(written)
        form = request.get("response_format")
        content = example_of(form["json_schema"]["schema"]) if form else "an answer"
        body = reply(content, "stop" if written == wanted else "length").body
        return Raw({**body, "usage": {"prompt_tokens": 5, "completion_tokens": written}})

    server.answer = answer
    return billed


@pytest.mark.parametrize(
    ("make", "executor"),
    [
        (refiner, nullcontext),
        (arefiner, nullcontext),
        (refiner, partial(ThreadPoolExecutor, 4)),
        (refiner, partial(ProcessPoolExecutor, 2, multiprocessing.get_context("spawn"))),
    ],
    ids=["threads", "async", "thread pool", "process pool"],
)
def test_a_judged_search_keeps_to_the_cap_on_any_executor(bills, make, executor):
    model = ChatModel("m", **PRICES)
    with executor() as pool:
        generate = make(model, "Write.", judge(model, "Taste."))
        result = tq.search(generate, max_cost=4000, concurrency=4, executor=pool)
    assert 2000 < sum(bills) == result.cost <= 4000


def test_a_workflow_keeps_to_the_cap(bills):
    result = deliberate("A case.", list("abcdefgh"), ChatModel("m", **PRICES), max_cost=1500)
    assert 700 < sum(bills) == result.usage.cost <= 1500


def test_a_search_inside_a_call_keeps_to_the_outer_cap(bills):
    inner = refiner(ChatModel("m", **PRICES), "Write.", len)

    def generate(parent):
        return "an answer", tq.search(inner, budget=4, concurrency=2).calls

    result = tq.search(generate, max_cost=4000, concurrency=2)
    assert 2000 < sum(bills) == result.cost <= 4000


def test_a_plain_search_inside_a_capped_call_needs_no_price():
    def generate(parent):
        return tq.Outcome(tq.search(lambda _: ("a", 0.5), budget=20).calls, 0.5, cost=1)

    assert tq.search(generate, max_cost=3).best_state == 20


@pytest.mark.parametrize("kind", ["tasks", "threads"])
def test_the_requests_of_one_call_share_its_allowance(bills, kind):
    model = ChatModel("m", **PRICES)

    async def in_tasks(parent):
        await asyncio.gather(*(model.atext("hi") for _ in range(5)), return_exceptions=True)
        return "an answer", 0.5

    def in_threads(parent):
        with ThreadPoolExecutor(5) as pool:
            [pool.submit(model.text, "hi") for _ in range(5)]
        return "an answer", 0.5

    result = tq.search(in_tasks if kind == "tasks" else in_threads, max_cost=40_000)
    assert 20_000 < sum(bills) == result.cost <= 40_000


def test_a_stream_that_passes_its_limit_is_dropped_and_charged_its_most(server):
    server.will_send(events(*[chunk("a")] * 5000, chunk(None, "stop")))
    result = tq.search(refiner(ChatModel("m", **PRICES), "Write.", len), max_cost=1000, budget=1)
    assert result.best_state.truncated
    assert server.requests[0]["max_tokens"] < result.best_score <= result.unreported_cost <= 1000


@pytest.mark.parametrize(("seconds", "is_charged"), [(0, False), (1.1, True)])
def test_a_server_error_is_charged_if_it_took_a_while(server, seconds, is_charged):
    server.answer = lambda _: (
        time.sleep(seconds) or failure(504) if len(server.requests) == 1 else "ok"
    )
    model = ChatModel("m", max_tokens=100, **PRICES)
    result = tq.search(refiner(model, "Write.", len), max_cost=1000, budget=1)
    assert (result.cost, len(server.requests)) == (20, 2)
    assert 100 <= result.unreported_cost < 200 if is_charged else result.unreported_cost == 0


def test_a_price_that_only_the_server_knows_is_learned_from_a_small_request(server):
    def answer(request):
        usage = {
            "prompt_tokens": len(server.prompts[-1]) // 2,
            "completion_tokens": request["max_tokens"],
        }
        return Raw({**reply("ok").body, "usage": {**usage, "cost": request["max_tokens"]}})

    server.answer = answer
    result = tq.search(refiner(ChatModel("m"), "Write.", len), max_cost=10_000, concurrency=4)
    limits = [request["max_tokens"] for request in server.requests]
    assert limits[0] == 32 < limits[1]
    assert sum(limits) == result.cost <= 10_000


KILLED = """
import sys
import treequest as tq
from treequest.llm import ChatModel, refiner
model = ChatModel("m", input_price=0, output_price=1e6)
tq.search(refiner(model, "Write.", len), max_cost=5000, concurrency=4, checkpoint=sys.argv[1])
"""


def test_a_killed_call_is_charged_its_allowance_on_resuming(server, tmp_path):
    stuck, all_stuck, killed = [], threading.Event(), threading.Event()

    def answer(request):
        if len(server.requests) > 3 and not killed.is_set():
            stuck.append(request["max_tokens"])
            if len(stuck) == 3:
                all_stuck.set()
            killed.wait(60)
        return "an answer"

    server.answer = answer
    with subprocess.Popen([sys.executable, "-c", KILLED, tmp_path / "run.db"]) as process:
        assert all_stuck.wait(60)
        process.send_signal(signal.SIGKILL)
    killed.set()
    generate = refiner(ChatModel("m", **PRICES), "Write.", len)
    result = tq.search(generate, max_cost=5000, budget=8, checkpoint=tmp_path / "run.db")
    assert sum(stuck) <= result.unreported_cost < 5000 / 3
    assert result.calls == 8

"""What the runner gives every workflow: limits, records, pacing, executors and async."""

import asyncio
import multiprocessing
import random
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import pytest

import treequest as tq
from llm.chat_server import Raw
from support import outline
from thoughts.panel import CASE, LENSES, Panel
from treequest import thoughts
from treequest.llm import Usage, report_usage
from treequest.thoughts import WorkflowError, beam_search, deliberate


def doubled(n):
    return [2 * n, 2 * n + 1]


def test_a_key_in_a_users_error_is_not_repeated():
    key = "sk-abcdefgh123"

    def propose(state):
        raise PermissionError(f"refused {key}")

    with pytest.raises(WorkflowError, match="PermissionError: refused") as caught:
        beam_search("root", propose, lambda states: [0] * len(states), steps=1, breadth=1)
    assert "abcdefgh" not in "".join(traceback.format_exception(caught.value))
    [record] = caught.value.result.records
    assert record.status == "failed" and "abcdefgh" not in record.error


def test_each_call_of_a_deliberation_has_a_record(server, model):
    records = deliberate(CASE, ["yeast", "heat"], model).records
    phases = ["branch", "branch", "score", "score", "rerank", "conclude"]
    assert [(it.action, it.status, it.cost) for it in records] == [(x, "ok", 1.2) for x in phases]
    assert CASE in records[0].notes["prompt"]
    assert records[-1].notes["reply"]["summary"] == "summary 0"


@pytest.mark.parametrize("budget", range(11))
def test_a_budget_returns_the_deliberation_so_far(budget):
    panel = Panel()
    result = deliberate(CASE, LENSES, panel, budget=budget)
    assert panel.answered == len(result.records) == budget
    assert len(result.branches) == min(budget, 4)
    assert result.stop_reason == ("budget" if budget < 10 else "finished")
    assert ("It reached its budget" in str(result)) == (result.conclusion is None) == (budget < 10)
    assert deliberate(CASE, LENSES, panel, resume=result).conclusion and panel.answered == 10


@pytest.mark.parametrize("seed", range(8))
def test_max_cost_is_passed_by_one_call_at_most(seed):
    rng, bill = random.Random(seed), []
    price, cap = rng.choice([0.01, 0.3, 2]), rng.uniform(0.1, 3)

    def propose(n):
        bill.append(price * random.Random(n).uniform(0.6, 1))
        report_usage(Usage(1, cost=price * random.Random(n).uniform(0.6, 1)))
        time.sleep(0.001)
        return doubled(n)

    def evaluate(level):
        report_usage(Usage(cost=0))
        return level

    found = beam_search(1, propose, evaluate, steps=999, breadth=16, concurrency=16, max_cost=cap)
    assert found.stop_reason == "max_cost" and not found.solved
    assert cap - price <= sum(bill) <= cap + price
    assert sum(it.cost for it in found.records) == pytest.approx(sum(bill))
    assert found.usage.cost == pytest.approx(sum(bill))


def test_max_cost_needs_every_function_to_say_what_it_costs():
    def free(function):
        return lambda argument: report_usage(Usage(cost=0)) or function(argument)

    with pytest.raises(WorkflowError, match="'evaluate' reports no cost") as caught:
        beam_search(1, free(doubled), list, steps=30, breadth=1, max_cost=1)
    assert len(caught.value.result.records) == 2
    assert beam_search(1, free(doubled), free(list), steps=30, breadth=1, max_cost=1).solved


def test_a_time_limit_keeps_the_call_that_was_running():
    def slow(n):
        time.sleep(0.4)
        return doubled(n)

    found = beam_search(1, slow, list, steps=9, breadth=2, time_limit=0.3)
    assert (found.stop_reason, found.pending) == ("time_limit", [2, 3])


def test_a_refused_request_is_sent_again_and_uses_no_budget(server, model):
    server.will_send(*[Raw({"error": {"message": "slow down"}}, 429, {"retry-after-ms": "5"})] * 2)
    result = deliberate(CASE, LENSES, model, budget=10, concurrency=1)
    assert (result.stop_reason, result.failures) == ("finished", {})
    assert [it.status for it in result.records] == ["refused"] * 2 + ["ok"] * 10


def test_a_process_pool_makes_the_calls(server, model):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = deliberate(CASE, ["yeast", "heat"], model, executor=pool)
        functions = thoughts.proposer(model, "A task."), thoughts.voter(model, "A task.", votes=2)
        found = beam_search("", *functions, steps=1, breadth=1, executor=pool)
    assert (result.failures, result.usage.calls, found.usage.calls) == ({}, 6, 3)
    assert result.conclusion.summary and not model.usage.calls


def test_the_async_forms_use_the_callers_loop_and_leave_it_free():
    loops, threads = set(), set()

    async def propose(n):
        loops.add(asyncio.get_running_loop())
        return doubled(n)

    def evaluate(level):
        threads.add(threading.current_thread())
        return level

    class Awaited(Panel):
        async def json(self, prompt, schema):
            loops.add(asyncio.get_running_loop())
            return super().json(prompt, schema)

    async def main():
        loops.add(asyncio.get_running_loop())
        return await asyncio.gather(
            thoughts.abeam_search(1, propose, evaluate, steps=3, breadth=2),
            thoughts.adepth_first(1, propose, evaluate, steps=3),
            thoughts.adeliberate(CASE, LENSES, Awaited(), seed=0),
        )

    wide, deep, weighed = asyncio.run(main())
    assert outline(wide) == outline(beam_search(1, doubled, list, steps=3, breadth=2))
    assert (deep.best_state, weighed) == (15, deliberate(CASE, LENSES, Panel(), seed=0))
    assert len(loops) == 1 and threading.main_thread() not in threads


def test_a_search_pays_for_a_deliberation_inside_its_generator(server, model):
    result = tq.search(lambda parent: (str(deliberate(CASE, ["yeast"], model)), 0.5), budget=2)
    assert result.cost == pytest.approx(1.2 * len(server.requests)) and result.cost


def test_the_progress_bar_counts_to_the_known_total(capsys):
    deliberate(CASE, LENSES, Panel(), progress=True)
    assert "10/10" in capsys.readouterr().err


def test_a_mistyped_option_is_named():
    with pytest.raises(TypeError, match=r"deliberate\(\) has no option 'critera'.*'criteria'"):
        deliberate(CASE, LENSES, Panel(), critera={})
    with pytest.raises(TypeError, match=r"beam_search\(\) has no option 'max_costs'"):
        beam_search(1, doubled, list, steps=1, breadth=1, max_costs=1)

"""`max_cost` against a bill that is kept outside the product, on a simulated clock."""

import math
import random
from contextlib import suppress
from statistics import mean, median

import pytest

import treequest as tq
from run.outside_bill import URL, Provider
from treequest.llm import ChatModel, ModelError, ScorerError, refiner


@pytest.mark.parametrize("seed", [*range(60), 415, 447, 546, 679])
def test_the_bill_is_never_above_the_cap(seed):
    pick = random.Random(seed).choice
    provider = Provider(
        seed,
        input_price=pick([0.1, 1.25, 10]),
        tokens=pick([60, 400, 2000]),
        spread=pick([0, 0.5, 1.5]),
        long_share=pick([0, 0.03, 0.2]),
        bytes_per_token=pick([1.3, 4]),
        billed_failures=pick([0, 0.05, 0.3]),
        free_failures=pick([0, 0.2]),
        ignores_limits=pick([False, False, True]),
        tells_prices=pick([True, True, False]),
    )
    # Nothing bounds the requests that find out a price, so the cap has room for them.
    probes = 0 if provider.tells_prices else 0.004 * (provider.input_price + 1)
    cap = pick([0.5, 3, 12, 30]) * provider.mean_cost + probes
    options = {"max_cost": cap, "concurrency": pick([1, 4, 32]), "timeout": pick([None, None, 1.5])}
    is_judged = pick([False, True])
    generators = {size: provider.refiner("Write. " * int(size), is_judged) for size in ("1", "900")}
    # A search raises if no answer got a score.
    with suppress(ModelError, TimeoutError, ScorerError, tq.AllowanceError):
        result = pick([provider.search, provider.search_many])(generators, **options)
        assert provider.bill <= (result.cost + result.unreported_cost) * (1 + 1e-9)
        assert result.cost + result.unreported_cost <= cap * (1 + 1e-9)
    assert provider.bill <= cap


@pytest.mark.parametrize("is_judged", [False, True])
def test_the_cap_is_used_and_cuts_off_few_replies_and_each_answer_is_scored(is_judged):
    providers = [Provider(seed) for seed in range(8)]
    cap = 40 * providers[0].mean_cost
    for provider in providers:
        result = provider.search(
            provider.refiner(is_judged=is_judged), max_cost=cap, concurrency=16
        )
        assert result.stop_reason == "max_cost"
        assert "waiting" not in {record.status for record in result.records}
    assert median(provider.bill for provider in providers) >= 0.85 * cap
    assert mean(reply for provider in providers for reply in provider.cut_off) < 0.02


def test_replies_of_one_length_are_seldom_starved():
    provider = Provider(spread=0)
    result = provider.search(provider.refiner(), max_cost=60 * provider.mean_cost, concurrency=16)
    assert [record.status for record in result.records].count("refused") <= 1


def test_a_large_cap_keeps_the_workers_busy():
    provider = Provider()
    provider.search(provider.refiner(), max_cost=1000 * provider.mean_cost, concurrency=32)
    assert provider.busy_seconds / provider.workers.time > 0.8 * 32


def test_requests_that_are_turned_away_at_once_use_none_of_the_cap():
    provider = Provider(free_failures=0.4)
    result = provider.search(provider.refiner(), max_cost=20 * provider.mean_cost)
    assert (result.cost, result.unreported_cost) == (pytest.approx(provider.bill), 0)
    assert provider.bill > 17 * provider.mean_cost


def test_a_problem_that_is_too_dear_does_not_stop_the_others():
    provider = Provider()
    problems = {"dear": provider.refiner("Write. " * 100_000), "cheap": provider.refiner()}
    result = provider.search_many(problems, max_cost=20 * provider.mean_cost, concurrency=2)
    assert [record.status for record in result["dear"].records] == ["refused"]
    assert provider.bill > 17 * provider.mean_cost


def test_a_cap_that_pays_for_no_request_says_so():
    provider = Provider()
    with pytest.raises(tq.AllowanceError, match="max_cost has no room for a call"):
        provider.search(provider.refiner(), max_cost=1e-6)
    assert provider.bill == 0


def test_a_generator_that_spends_all_of_its_allowance_stays_under_the_cap():
    def generate(parent):
        return tq.Outcome("an answer", 0.5, cost=tq.allowance(at_least=3))

    result = Provider().search(generate, max_cost=100, concurrency=8)
    assert all(record.cost >= 3 for record in result.records if record.status == "ok")
    assert (result.stop_reason, result.failures) == ("max_cost", 0)
    assert 50 <= result.cost <= 100


def test_a_call_that_needs_more_is_made_again_with_more_and_takes_no_budget():
    def generate(parent):
        return tq.Outcome(tq.allowance(at_least=8), 0.5, cost=1)

    result = tq.search(generate, max_cost=10, budget=2)
    assert [record.status for record in result.records] == ["refused", "ok", "ok"]
    assert tq.allowance() == tq.search(generate, budget=1).best_state == math.inf


def test_a_call_that_read_its_allowance_and_then_raised_is_charged_all_of_it():
    allowances = []

    def generate(parent):
        allowances.append(tq.allowance())
        if len(allowances) == 2:
            raise RuntimeError("the agent was killed")
        return tq.Outcome("an answer", 0.5, cost=1)

    assert tq.search(generate, max_cost=100, budget=3).unreported_cost == allowances[1] > 1


class Scripted(Provider):
    """`length` gives each reply's tokens, from the count of earlier requests and the prompt."""

    def __init__(self, length):
        super().__init__(spread=0)
        self.length = length
        self.prompts = []
        self.model = ChatModel("m", URL, input_price=1.25, output_price=10)

    async def _send(self, api, request, response):
        prompt = request["messages"][-1]["content"]
        self.tokens = self.length(len(self.prompts), prompt)
        self.prompts.append(prompt)
        await super()._send(api, request, response)

    def search_examples(self, **options):
        """Every answer is right on every example."""

        def score(answer, example):
            return float(bool(self.model.text(f"example {example}")))

        generate = refiner(self.model, "Write.", score)
        start = [("a start", None)]
        return self.search(generate, examples=range(20), start=start, score_range=(0, 1), **options)


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("long", [range(5), [23]])
def test_an_example_that_the_allowance_cut_off_is_scored_again_with_more(long, concurrency):
    prompts = {f"example {example}" for example in long}
    provider = Scripted(lambda count, prompt: 8000 if count and prompt in prompts else 100)
    result = provider.search_examples(
        max_cost=2, budget=2, holdout=range(20, 30), concurrency=concurrency
    )
    statuses = {record.status for record in result.records}
    assert statuses <= {"ok", "refused"}
    assert (result.best_score, result.holdout.score, result.holdout.examples) == (1, 1, 10)
    assert result.cost == pytest.approx(provider.bill)
    assert any(provider.cut_off)


def test_a_held_out_example_that_the_cap_cannot_pay_for_is_left_out_alone():
    provider = Scripted(lambda _, prompt: 100_000 if prompt == "example 23" else 100)
    result = provider.search_examples(max_cost=0.5, budget=2, holdout=range(20, 30))
    assert (result.holdout.score, result.holdout.examples) == (1, 9)
    assert provider.bill <= 0.5


def test_a_rating_that_the_allowance_cut_off_is_asked_for_again_with_more():
    provider = Scripted(lambda count, prompt: 60_000 if count > 5 and "rubric" in prompt else 100)
    result = provider.search(provider.refiner(is_judged=True), max_cost=3, budget=5, rescore=False)
    first_cut = provider.cut_off.index(True)
    assert provider.prompts[first_cut + 1] == provider.prompts[first_cut]
    assert [record.status for record in result.records if record.status != "refused"] == ["ok"] * 5
    assert result.cost == pytest.approx(provider.bill)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_one_long_first_reply_does_not_keep_the_cap_back_for_the_holdout(concurrency):
    provider = Scripted(lambda count, _: 100 if count else 5000)
    result = provider.search_examples(max_cost=0.3, holdout=range(20, 25), concurrency=concurrency)
    assert result.calls >= 3
    assert result.holdout.examples == 5
    assert 0.7 * 0.3 <= provider.bill <= 0.3

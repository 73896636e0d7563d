"""What a reply costs, with usage in the shapes that providers send."""

import time

import genai_prices
import pytest

import treequest as tq
from llm.chat_server import Raw, failure, reply
from support import run_python
from treequest.llm import ChatModel, ModelError, RefusalError, Usage, refiner
from treequest.llm.billing import usage_of

PRICES = {"input_price": 1e6, "output_price": 1e7}
PLAIN = {"prompt_tokens": 20, "completion_tokens": 200}
REASONING = {"completion_tokens_details": {"reasoning_tokens": 150}}
CACHED = {"prompt_tokens_details": {"cached_tokens": 10}}


def billed(server, usage, **options):
    server.will_send(Raw({**reply("ok").body, "usage": usage}))
    model = ChatModel("gpt-4o", **options)
    assert model.text("hi") == "ok"
    return model.usage


@pytest.mark.parametrize(
    ("usage", "output_tokens"),
    [
        ({**PLAIN, "total_tokens": 220, **REASONING}, 200),
        ({**PLAIN, "total_tokens": 2220}, 2200),
        ({**PLAIN, "total_tokens": 370, **REASONING}, 350),
        ({**PLAIN, "completion_tokens": 5, **REASONING}, 155),
        ({"prompt_tokens": 20, "total_tokens": 50}, 30),
        ({"input_tokens": "20", "output_tokens": 7.0}, 7),
    ],
    ids=["OpenAI", "Gemini", "xAI", "reasoning apart", "only thinking", "other names"],
)
def test_reasoning_is_billed_once(server, usage, output_tokens):
    assert billed(server, usage, **PRICES) == Usage(1, 20, output_tokens, 20 + 10 * output_tokens)


@pytest.mark.parametrize(
    ("reported", "cost"),
    [
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}}, 0.25),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost": 0}, 0),
        ({"cost": -1}, None),
        ({}, None),
    ],
)
def test_the_users_prices_come_before_the_servers_cost(server, reported, cost):
    assert billed(server, PLAIN | reported).cost == cost
    assert billed(server, PLAIN | reported, **PRICES).cost == 2020


@pytest.mark.parametrize(
    "usage",
    [None, {}, "many", dict.fromkeys(PLAIN), dict.fromkeys(PLAIN, 0), {"prompt_tokens": 20}],
)
def test_usage_that_is_missing_is_not_free(server, usage):
    assert billed(server, usage, **PRICES).cost is None
    assert billed(server, usage, input_price=0, output_price=0).cost == 0


def test_cached_tokens_have_their_own_price(server):
    assert billed(server, PLAIN | CACHED, **PRICES).cost == 2020
    assert billed(server, PLAIN | CACHED, cached_input_price=0, **PRICES).cost == 2010


def test_a_known_hosted_model_has_its_list_price():
    def cost(url, name, answered_as=None, **usage):
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, **usage}
        return usage_of({"usage": usage, "model": answered_as}, name, url, None).cost

    # The URLs only name the providers: this makes no request.
    openai, gemini = "https://api.openai.com/v1", "https://generativelanguage.googleapis.com/v1beta"

    # List prices change, so the library says what they are today.
    def listed(provider, name, **tokens):
        usage = genai_prices.Usage(**{"input_tokens": 1000, "output_tokens": 100, **tokens})
        return float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)

    full = listed("openai", "gpt-4o")
    assert cost(openai, "gpt-4o") == cost(openai, "an-alias", answered_as="gpt-4o") == full > 0
    cached = cost(openai, "gpt-4o", prompt_tokens_details={"cached_tokens": 800})
    assert cached == listed("openai", "gpt-4o", cache_read_tokens=800) < full
    thinking = cost(gemini, "models/gemini-2.5-pro", total_tokens=3100)
    assert thinking == listed("google", "gemini-2.5-pro", output_tokens=2100)
    assert cost(openai, "no-such-model") is cost("https://example.invalid/v1", "gpt-4o") is None


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ({"choices": [{"finish_reason": "content_filter: RECITATION"}]}, RefusalError),
        ({"choices": []}, ModelError),
        ({"error": {"message": "it broke"}}, ModelError),
    ],
)
def test_a_reply_that_is_no_use_is_still_billed(server, model, body, error):
    server.will_send(Raw({**body, "usage": PLAIN}))
    with pytest.raises(error):
        model.text("hi")
    assert model.usage == Usage(1, 20, 200, pytest.approx(2.2))


def test_a_refused_request_is_free_and_a_broken_reply_has_an_unknown_cost(server, model):
    server.will_send(failure(429), "ok", Raw(reply("lost").body, breaks_off=True), "ok")
    model.text("hi")
    assert model.usage.cost == pytest.approx(1.2)
    assert model.text("hi") == "ok"
    assert (model.usage.cost, model.usage.known_cost) == (None, pytest.approx(2.4))


@pytest.mark.parametrize("lost", [Raw("", hangs_up=True), Raw("\n\n"), Raw(": keep-alive\n\n")])
def test_a_request_that_arrived_and_got_no_reply_has_an_unknown_cost(server, model, call, lost):
    server.will_send(lost, "ok")
    assert call("text", "hi", llm=model) == "ok"
    assert (model.usage.cost, model.usage.known_cost) == (None, pytest.approx(1.2))


def test_max_cost_allows_for_requests_that_the_server_hung_up_on(server, model):
    def answer(request):
        if len(server.requests) % 3:
            return "ok"
        time.sleep(1.05)
        return Raw("", hangs_up=True)

    server.answer = answer
    result = tq.search(refiner(model, "Write.", len), max_cost=10 * 1.2, budget=4)
    assert result.unreported_cost >= len(server.requests) // 3 * 1.2 > 0
    assert len(server.requests) * 1.2 <= result.cost + result.unreported_cost <= 10 * 1.2


def test_a_hang_up_on_the_first_request_does_not_end_a_capped_search(server, model):
    server.will_send(Raw("", hangs_up=True), *["ok"] * 9)
    result = tq.search(refiner(model, "Write.", len), max_cost=6 * 1.2)
    assert (result.stop_reason, len(server.requests)) == ("max_cost", 6)


def test_missing_price_tables_are_found_out_before_a_reply_is_paid_for():
    program = """
import sys
sys.modules["genai_prices"] = None
try:
    from treequest.llm import ChatModel
except ImportError as error:
    print(error)
"""
    assert "pip install openai pydantic genai-prices" in run_python("-c", program)

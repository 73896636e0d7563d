"""ChatModel, through the real SDK, plain and async."""

import asyncio
import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field

from llm.chat_server import Raw, reply
from support import ROOT, run_python
from treequest.llm import (
    ChatModel,
    InvalidReplyError,
    ModelError,
    RefusalError,
    TruncatedReplyError,
    Usage,
    metered,
)


class Verdict(BaseModel):
    note: str = Field(description="why you think so")
    chance: float = Field(ge=0, le=1)


GOOD = '{"note": "fine", "chance": 0.5}'
FINE = Verdict(note="fine", chance=0.5)


def test_each_call_has_a_fresh_history_and_is_counted(server, model, call):
    server.will_send("one", "two")
    assert [call("text", "first {x}"), call("text", "second")] == ["one", "two"]
    assert server.requests[1]["messages"] == [{"role": "user", "content": "second"}]
    assert server.prompts[0] == "first {x}"
    assert model.usage == Usage(2, 200, 40, pytest.approx(2.4))


def test_options_and_the_system_message_are_sent(server):
    options = {"temperature": 0.3, "extra_body": {"top_k": 5}, "extra_headers": {"X-Title": "t"}}
    model = ChatModel("m", system="Be brief.", input_price=1, output_price=10, **options)
    model.text("hi")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}]
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    sent = {"model": "m", "messages": messages, "temperature": 0.3, "top_k": 5, **streaming}
    assert server.requests == [sent]
    assert server.headers[0]["X-Title"] == "t"
    assert model.usage.cost == pytest.approx(300 / 1e6)


def test_a_call_may_add_a_system_message(server, call):
    call("text", "hi", system="Rhyme.")
    call("json", "hi", Verdict, llm=ChatModel("m", system="Be brief."), system="Rhyme.")
    assert [request["messages"][0] for request in server.requests] == [
        {"role": "system", "content": "Rhyme."},
        {"role": "system", "content": "Be brief.\n\nRhyme."},
    ]


def test_the_settings_are_json_and_hold_no_key(server):
    body = {"top_k": 5, "api_key": "made-up"}
    model = ChatModel("m", api_key="made-up", temperature=0.3, extra_body=body)
    options = {"temperature": 0.3, "top_k": 5, "api_key": None}
    assert model.settings == {
        "name": "m",
        "base_url": server.url,
        "system": None,
        "options": options,
    }


@pytest.mark.parametrize(
    ("second", "note"), [(r"id\top\tvalue", "id\top\tvalue"), (r"id\\top", r"id\top")]
)
def test_an_escape_that_could_be_latex_is_queried_and_may_stand(server, model, second, note):
    server.will_send(GOOD.replace("fine", r"id\top\tvalue"), GOOD.replace("fine", second))
    assert model.json("Judge.", Verdict).note == note
    assert r"`\top`" in server.prompts[1]


def test_an_escape_is_queried_once_at_most(server, model):
    server.will_send(GOOD.replace("fine", r"2 \times 3"), GOOD.replace("fine", r"\frac{1}{2}"))
    with pytest.raises(InvalidReplyError, match="in 2 attempt"):
        model.json("Judge.", Verdict)


def test_the_schema_is_enforced_and_described(server, call):
    server.will_send(GOOD)
    assert call("json", "Judge {this}.", Verdict) == FINE
    assert server.requests[0]["response_format"]["json_schema"]["strict"] is True
    assert server.prompts[0].startswith("Judge {this}.")
    assert "why you think so" in server.prompts[0]


def test_enforcement_can_be_turned_off(server):
    server.will_send(GOOD)
    assert ChatModel("m", enforce_schema=False).json("Judge.", Verdict) == FINE
    assert "response_format" not in server.requests[0]


@pytest.mark.parametrize(
    "content",
    [
        f"```json\n{GOOD}\n```",
        f"Here's my {{best}} try: {GOOD} I hope it's {{right",
        f'<think>Perhaps {{"note": "draft", "chance": 0.1}}?</think>\n{GOOD}',
        f'Perhaps {{"note": "draft", "chance": 0.1}}?\n</think>\n{GOOD}',
        "{'note': 'fine', 'chance': 0.5,}",
        '{note: "fine", chance: 0.5}',
        f'The schema is {{"type": "object"}}, so: {GOOD}',
        f"{GOOD}\n{GOOD}",
        [{"type": "text", "text": GOOD}],
    ],
)
def test_near_json_costs_no_second_call(server, model, content):
    server.will_send(reply(content))
    assert model.json("Judge.", Verdict) == FINE
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "note", ['a } b {"c": ', "<think>x</think>", "x\n</think>", "```py\n1\n```", "so...", "it's \\"]
)
def test_what_is_inside_a_string_stays_as_it_is(server, model, note):
    server.will_send({"note": note, "chance": 0})
    assert model.json("Judge.", Verdict).note == note


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ('{"note": "x", "chance": 7.5}', "chance: Input should be less than or equal to 1"),
        ('{"note": "x", "chance": NaN}', "chance"),
        ('{"note": "x"}', "chance: Field required"),
        ("I would rather chat.", "no JSON object"),
        (reply(None), "no JSON object"),
        ('{"note": , "chance": 0.5}', "left out"),
        (f'[{GOOD}, {{"note": "other", "chance": 0}}]', "several different"),
        ('{"chance": 0.5, "note": "it is safe unless', "never closed"),
    ],
)
def test_a_bad_reply_is_sent_back_with_the_reason(server, model, call, bad, complaint):
    server.will_send(bad, GOOD)
    assert call("json", "Judge.", Verdict) == FINE
    question, answer, retry = server.requests[1]["messages"]
    assert (question, answer["role"]) == (server.requests[0]["messages"][0], "assistant")
    assert complaint in retry["content"]
    assert model.usage.calls == 2


def test_a_cut_off_reply_is_asked_for_afresh_and_shorter(server, call):
    server.will_send(reply('{"note": "rambling", "chance": 0.', "length"), GOOD)
    assert call("json", "Judge.", Verdict) == FINE
    [retry] = server.requests[1]["messages"]
    assert retry["content"].startswith(server.prompts[0])
    assert "cut off" in retry["content"]


def test_attempts_are_bounded_and_the_last_reply_is_kept(server, call):
    server.will_send("no", "never", "not ever", GOOD)
    with pytest.raises(InvalidReplyError, match="no valid Verdict in 3 attempt") as caught:
        call("json", "Judge.", Verdict)
    assert caught.value.text == "not ever"
    assert [len(request["messages"]) for request in server.requests] == [1, 3, 3]


@pytest.mark.parametrize("finish_reason", ["length", "stop"])
def test_no_prefix_of_a_reply_becomes_an_answer(server, finish_reason):
    model = ChatModel("m", json_attempts=1)
    whole = json.dumps({"chance": 0.25, "note": 'a "safe" {bet}, unless'})
    for end in range(1, len(whole)):
        server.will_send(reply(whole[:end], finish_reason))
        with pytest.raises(InvalidReplyError) as caught:
            model.json("Judge.", Verdict)
        assert isinstance(caught.value, TruncatedReplyError), whole[:end]


def test_a_whole_object_padded_to_the_limit_is_an_answer(server, model):
    server.will_send(reply(GOOD + "\n" * 50, "length"))
    assert model.json("Judge.", Verdict) == FINE


def test_text_that_is_cut_off_or_empty_raises(server, call):
    server.will_send(reply("def f(", "length"), "<think>Hmm.", "<think>Hmm.</think>\n\nYes.")
    with pytest.raises(TruncatedReplyError) as caught:
        call("text", "Write.")
    assert caught.value.text == "def f("
    with pytest.raises(InvalidReplyError, match="empty"):
        call("text", "Write.")
    assert call("text", "Write.") == "Yes."


@pytest.mark.parametrize("refusal", [reply(None, refusal="No."), reply("", "content_filter")])
def test_a_refusal_is_not_asked_again(server, model, call, refusal):
    server.will_send(refusal)
    with pytest.raises(RefusalError, match="refused"):
        call("json", "Judge.", Verdict)
    assert model.usage.calls == len(server.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        Raw({"error": {"message": "upstream is down"}}),
        Raw({"choices": []}),
        Raw({"choices": [{}]}),
        Raw("<html>"),
        Raw([]),
        reply("half", "error"),
    ],
)
def test_http_200_without_a_reply_is_an_error(server, call, response):
    server.will_send(response)
    with pytest.raises(ModelError, match=r"test-model.* failed: ."):
        call("text", "hi")


def test_a_reply_without_usage_or_with_half_a_character_is_usable(server, model):
    server.will_send(Raw({"choices": [{"message": {"content": "a\ud83d"}}]}))
    assert model.text("hi") == "a?"
    assert model.usage == Usage(calls=1, cost=None)


def test_a_silent_server_times_out(server):
    released = threading.Event()
    server.answer = lambda request: released.wait(30) and "late"
    with pytest.raises(ModelError, match="timed out"):
        ChatModel("m", timeout=0.05, max_retries=0).text("hi")
    released.set()


def test_concurrent_calls_are_metered_apart(server, model):
    together = threading.Barrier(12, timeout=30)
    server.answer = lambda request: str(together.wait())

    def spend(_):
        with metered() as meter:
            model.text("hi")
        return meter.usage.calls

    async def aspend():
        with metered() as meter:
            await model.atext("hi")
        return meter.usage.calls

    async def gather():
        return await asyncio.gather(*(aspend() for _ in range(12)))

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(spend, range(12))) == asyncio.run(gather()) == [1] * 12
    assert model.usage.calls == 24


def test_one_model_serves_loop_after_loop_and_leaves_nothing_open(server):
    program = """
import asyncio, gc, sys
from treequest.llm import ChatModel
sys.stderr = sys.stdout
model = ChatModel("m", max_retries=0)
for _ in range(3):
    print(asyncio.run(model.atext("hi")))
    gc.collect()
"""
    assert run_python("-W", "always::ResourceWarning", "-c", program) == "an answer\n" * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": ""}, "name must not be empty"),
        ({"base_url": "127.0.0.1:8080"}, "must start with http"),
        ({"input_price": 1}, "both input_price and output_price"),
        ({"input_price": -1, "output_price": 1}, "input_price must be at least 0"),
        ({"json_attempts": 0}, "json_attempts must be at least 1"),
        ({"temprature": 1}, "unknown option 'temprature'"),
        ({"stream": True}, "sets the option 'stream' itself"),
        ({"api_key": "a", "api_key_env": "B"}, "not both"),
        ({"api_key_env": "TREEQUEST_UNSET"}, "TREEQUEST_UNSET is empty or not set"),
    ],
)
def test_bad_options_are_named(server, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ChatModel(**{"name": "m", **options})


def test_bad_arguments_cost_nothing(server, call):
    with pytest.raises(TypeError, match="prompt must be text"):
        call("text", [{"role": "user"}])
    with pytest.raises(TypeError, match=r"subclass of pydantic\.BaseModel"):
        call("json", "Judge.", dict)
    assert not server.requests


def test_a_model_pickled_by_the_first_release_still_works(server):
    model = pickle.loads((ROOT / "tests/llm/model-0.4.0.pkl").read_bytes())
    model._endpoint = replace(model._endpoint, url=server.url)
    assert model.text("hi") == "an answer"
    assert (server.requests[0]["top_k"], model.usage) == (5, Usage(2, 200, 40, 2.4))

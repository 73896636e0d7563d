"""The providers' own APIs on loopback. Each reply is first checked against its SDK's types."""

import pickle
from collections.abc import Callable
from typing import NamedTuple

import genai_prices
import pytest
from anthropic.types import RawMessageStreamEvent
from google.genai.types import GenerateContentResponse
from openai.types.responses import ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

import treequest as tq
from llm.chat_server import ChatServer, Raw, events, failure
from treequest.calls.refusals import Refusal, refusal_of
from treequest.llm import ChatModel, ModelError, RefusalError, TruncatedReplyError, Usage
from treequest.llm.billing import Tariff

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")

KEY = "made-up-key-0123456789"
# Each reply reads 100 tokens, 60 of them cached, and writes 50, 30 of them in thought.
PRICES = {"input_price": 1e6, "cached_input_price": 1e5, "output_price": 1e7}
BILL = Usage(1, 100, 50, pytest.approx(40 + 6 + 500))


def anthropic_events(text, ending):
    reason = {"whole": "end_turn", "cut": "max_tokens", "refused": "refusal"}[ending]
    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}
    message = {"id": "a", "type": "message", "role": "assistant", "model": "m", "content": []}

    def block(index, start, delta):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    thinking = {"type": "thinking", "thinking": "", "signature": ""}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        *block(0, thinking, {"type": "thinking_delta", "thinking": "So."}),
        *block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": text}),
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 50}},
        {"type": "message_stop"},
    ]


def gemini_events(text, ending):
    def candidate(part, **rest):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, **rest}]}

    reason = {"whole": "STOP", "cut": "MAX_TOKENS", "refused": "SAFETY"}[ending]
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "totalTokenCount": 150}
    usage |= {"candidatesTokenCount": 20, "thoughtsTokenCount": 30}
    return [
        candidate({"text": "So.", "thought": True}),
        candidate({"text": text[:1]}),
        candidate({"text": text[1:-1]}),
        {**candidate({"text": text[-1:]}, finishReason=reason), "usageMetadata": usage},
    ]


def responses_events(text, ending):
    response = {"id": "a", "object": "response", "created_at": 1, "model": "m", "output": []}
    response |= {"parallel_tool_calls": False, "tool_choice": "auto", "tools": []}
    usage = {"input_tokens": 100, "output_tokens": 50, "total_tokens": 150}
    usage["input_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 30}
    last = {**response, "status": "completed", "usage": usage}
    if reason := {"cut": "max_output_tokens", "refused": "content_filter"}.get(ending):
        last |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    thought = {"item_id": "r", "output_index": 0, "summary_index": 0, "delta": "So."}
    words = {"item_id": "t", "output_index": 1, "content_index": 0, "logprobs": [], "delta": text}
    sent = [
        {"type": "response.created", "response": {**response, "status": "in_progress"}},
        {"type": "response.reasoning_summary_text.delta", **thought},
        {"type": "response.output_text.delta", **words},
        {"type": f"response.{last['status']}", "response": last},
    ]
    return [{**event, "sequence_number": number} for number, event in enumerate(sent)]


class Api(NamedTuple):
    name: str
    make_events: Callable
    event_type: TypeAdapter
    path: str
    variables: tuple[str, str]
    key_header: str
    limit_in: Callable

    def reply(self, text="An answer.", ending="whole", lose_last=0):
        sent = self.make_events(text, ending)
        for event in sent:
            self.event_type.validate_python(event)
        return events(*sent[: len(sent) - lose_last], done=False)


APIS = [
    Api(
        "anthropic:claude-sonnet-4-5",
        anthropic_events,
        TypeAdapter(RawMessageStreamEvent),
        "/v1/messages",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        "x-api-key",
        lambda request: request["max_tokens"],
    ),
    Api(
        "google:gemini-2.5-pro",
        gemini_events,
        TypeAdapter(GenerateContentResponse),
        "/v1beta/models/gemini-2.5-pro:streamGenerateContent",
        ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        "x-goog-api-key",
        lambda request: request["generationConfig"]["maxOutputTokens"],
    ),
    Api(
        "openai-responses:gpt-5-codex",
        responses_events,
        TypeAdapter(ResponseStreamEvent),
        "/responses",
        ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        "authorization",
        lambda request: request["max_output_tokens"],
    ),
]


@pytest.fixture(params=APIS, ids=lambda api: api.name)
def api(request, server, monkeypatch):
    """Every provider's variables are set, and name the server on loopback."""
    for key_variable, url_variable in (api.variables for api in APIS):
        monkeypatch.setenv(key_variable, f"ambient-{key_variable}")
        monkeypatch.setenv(url_variable, server.url.removesuffix("/v1"))
    server.answer = lambda _: request.param.reply()
    return request.param


def test_a_name_is_enough(server, api):
    model = pickle.loads(pickle.dumps(ChatModel(api.name, max_tokens=2000, **PRICES)))
    result = tq.search(lambda _: (model.text("Ask.", system="Be brief."), 1), budget=1)
    assert (result.best_state, result.records[0].notes) == ("An answer.", {"reasoning": "So."})
    assert model.usage == BILL
    [request], [headers], [path] = server.requests, server.headers, server.paths
    assert (path.partition("?")[0], api.limit_in(request)) == (api.path, 2000)
    assert "Be brief." in str(request) and "Ask." in str(request)
    assert headers[api.key_header].endswith(f"ambient-{api.variables[0]}")
    assert str(headers).count("ambient") == 1


def test_another_server_gets_nothing_from_the_environment(server, api, monkeypatch):
    for name in ("ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "ambient")
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: ambient")
    ChatModel(api.name, server.url, extra_headers={"X-Title": "t"}, extra_query={"a": 1}).text("hi")
    assert "ambient" not in f"{server.headers[0]} {server.paths}"
    assert (server.headers[0]["X-Title"], "a=1" in server.paths[0]) == ("t", True)


def test_a_key_follows_no_redirect_and_reaches_no_error(server, api, caplog):
    caplog.set_level("INFO")
    with ChatServer() as elsewhere:
        server.will_send(Raw({"error": {"message": KEY}}, 307, {"Location": elsewhere.url}))
        with pytest.raises(ModelError, match="hidden") as caught:
            ChatModel(api.name, api_key=KEY).text("hi")
    assert not elsewhere.requests
    assert caught.value.__cause__ is caught.value.__context__ is None
    assert KEY not in f"{caught.value} {caplog.text}"


def test_endings_are_told_apart_and_billed(server, api):
    model = ChatModel(api.name, max_retries=0, **PRICES)
    server.will_send(api.reply(ending="cut"), api.reply(ending="refused"), api.reply(lose_last=2))
    with pytest.raises(TruncatedReplyError, match="hit the token limit"):
        model.text("hi")
    with pytest.raises(RefusalError):
        model.text("hi")
    assert model.usage.cost == pytest.approx(2 * 546)
    with pytest.raises(ModelError):
        model.text("hi")
    assert model.usage.cost is None


def test_no_library_retries_behind_our_back(server, api):
    server.will_send(Raw({"error": {"message": "busy"}}, 429), Raw("", hangs_up=True))
    model = ChatModel(api.name, max_retries=0)
    with pytest.raises(ModelError, match=r"HTTP 429.*busy") as caught:
        model.text("hi")
    assert refusal_of(caught.value) == Refusal(0.001, unreachable=False)
    with pytest.raises(ModelError, match="failed"):
        model.text("hi")
    assert len(server.requests) == 2


class Count(BaseModel):
    count: int


def test_a_schema_is_enforced_and_a_bad_reply_is_sent_back(server, api):
    server.will_send(api.reply("Seven."), api.reply('{"count": 7}'))
    assert ChatModel(api.name).json("Count.", Count) == Count(count=7)
    assert "'properties': {'count': {" in str(server.requests[0])
    assert "Seven." in str(server.requests[1])


def test_a_model_that_enforces_no_schema_is_asked_in_the_prompt(server):
    server.will_send(APIS[0].reply('{"count": 7}'))
    assert ChatModel("anthropic:claude-3-haiku", server.url).json("Count.", Count).count == 7


def test_a_model_that_only_the_responses_api_serves_is_asked_there(server):
    words = "This model is only supported in v1/responses and not in v1/chat/completions."
    server.will_send(failure(404, words), APIS[2].reply(), APIS[2].reply())
    model = ChatModel("gpt-5-codex", reasoning_effort="low")
    assert model.text("hi") == model.text("hi") == "An answer."
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    assert (server.requests[1]["reasoning"]["effort"], server.requests[1]["store"]) == (
        "low",
        False,
    )


def test_a_local_name_with_a_colon_keeps_its_meaning(server):
    ChatModel("llama3:8b").text("hi")
    assert (server.paths, server.requests[0]["model"]) == (["/v1/chat/completions"], "llama3:8b")


@pytest.mark.parametrize(
    ("url", "provider", "name"),
    [
        ("https://api.openai.com/v1", "openai", "gpt-5-mini"),
        ("https://api.anthropic.com", "anthropic", "claude-sonnet-4-5"),
        ("https://generativelanguage.googleapis.com", "google", "gemini-2.5-pro"),
    ],
)
@pytest.mark.parametrize("tokens", [1000, 300_000])
def test_list_prices_bound_a_request_before_it_is_sent(url, provider, name, tokens):
    # The URLs only name the providers: this makes no request.
    input_rate, output_rate = Tariff().rates(name, url, None, tokens, None)
    usage = genai_prices.Usage(input_tokens=tokens, output_tokens=5000)
    listed = float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)
    assert 0.999999 <= (tokens * input_rate + 5000 * output_rate) / listed <= 1.25

"""Streams as servers send them, and the forms of request that servers take."""

from dataclasses import replace

import pytest

from llm.chat_server import Raw, chunk, events, failure
from treequest.llm import ChatModel, ModelError, RefusalError, TruncatedReplyError, Usage
from treequest.llm.exchange import _memory
from treequest.llm.replies import Response

USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
END = {**chunk(None, "stop"), "usage": USAGE}


@pytest.mark.parametrize(
    "response",
    [
        events(chunk("4"), chunk("2"), END),
        events(chunk("42"), END, done=False),
        replace(events(chunk("42"), END), headers={"Content-Type": "text/plain"}),
        events({"choices": []}, chunk("42", "stop"), {**chunk(""), "usage": USAGE}),
        events({**chunk("42"), "usage": {**USAGE, "completion_tokens": 9}}, END),
        events({"choices": [{"delta": {"content": "42"}}], "usage": USAGE}),
        events(chunk(reasoning_content="So."), chunk("42"), END),
        events(chunk("So.</th"), chunk("ink>42"), END),
        events(chunk([{"type": "thinking", "thinking": "So."}]), chunk([{"text": "42"}]), END),
    ],
    ids=str.split("plain no_done mislabelled late_usage running_usage bare reasoning tag parts"),
)
def test_a_stream_gives_its_text_and_one_bill(server, model, response):
    server.will_send(response)
    assert model.text("hi") == "42"
    assert model.usage == Usage(1, 100, 20, pytest.approx(1.2))


def test_a_stream_may_be_split_at_any_byte():
    event = '{"choices":[{"delta":{"content":"é\u2028!"}}]}'
    body = f"\ufeff: hi\r\n\r\ndata:{event}\r\n\r\ndata: [DONE]\n"
    response = Response(timeout=1, most_tokens=100, status=200)
    for byte in body.encode():
        response.feed(bytes([byte]))
    assert response.read()[0] == ("é\u2028!", "", None)


def test_a_stream_that_just_ends_is_no_answer_and_is_not_free(server):
    model = ChatModel("m", max_retries=0, input_price=1, output_price=1)
    server.will_send(events(chunk("hal"), done=False), events(chunk("hal")))
    with pytest.raises(ModelError, match="ended before its reply did") as caught:
        model.text("hi")
    assert (caught.value.answer, model.usage.cost) == ("hal", None)
    with pytest.raises(TruncatedReplyError):
        model.text("hi")


def test_an_error_or_a_filter_inside_a_stream_is_read_and_billed(server, model):
    error = {"error": {"code": 400, "message": "it broke"}, "usage": USAGE}
    filtered = {"choices": [{"finish_reason": "stop", "native_finish_reason": "SAFETY"}]}
    server.will_send(events(chunk("hal"), error), events(chunk("hal"), {**END, **filtered}))
    with pytest.raises(ModelError, match="HTTP 400: it broke"):
        model.text("hi")
    with pytest.raises(RefusalError):
        model.text("hi")
    assert model.usage.cost == pytest.approx(2.4)


def sent(server, *names):
    return [
        {name: request[name] for name in names if name in request} for request in server.requests
    ]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
        ("stream", "Your organization must be verified to stream this model."),
    ],
)
def test_a_server_that_refuses_streaming_is_asked_without(server, model, field, words):
    server.answer = lambda request: failure(400, words) if field in request else "ok"
    assert model.text("hi") == "ok"
    server.requests.clear()
    assert (model.text("hi"), sent(server, field)) == ("ok", [{}])


def test_the_limit_has_the_name_that_the_server_takes(server):
    words = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead."
    )
    server.answer = lambda request: failure(400, words) if "max_tokens" in request else "ok"
    model = ChatModel("m", max_tokens=50)
    assert model.text("hi") == model.text("hi") == "ok"
    assert sent(server, "max_tokens", "max_completion_tokens") == [
        {"max_tokens": 50},
        *[{"max_completion_tokens": 50}] * 2,
    ]


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_only_openai_itself_is_first_sent_the_newer_name(server, name):
    ChatModel("m", **{name: 50}).text("hi")
    ChatModel("m", extra_body={name: 50}).text("hi")
    assert sent(server, "max_tokens", "max_completion_tokens") == [{"max_tokens": 50}] * 2
    # The URL only names the provider: this makes no request.
    assert (
        _memory("", "chat", "https://api.openai.com/v1").form.limit_name == "max_completion_tokens"
    )


@pytest.mark.parametrize(
    ("words", "limits"),
    [
        (
            "max_tokens is too large: {}. This model supports at most 8192 completion tokens",
            [8192] * 2,
        ),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", [8192] * 2),
        ("max_tokens is too large", [15_000, 7500, 7500]),
        (
            "This model's maximum context length is 9000 tokens. However, you requested more "
            "(808 in the messages, {} in the completion).",
            [6750, 9000, 6750],
        ),
    ],
)
def test_a_limit_that_is_too_large_is_lowered(server, words, limits):
    def answer(request):
        limit = request["max_tokens"]
        return (
            Raw({"error": {"message": words.format(limit), "code": 400}}, 400)
            if limit > 8192
            else "ok"
        )

    server.answer = answer
    model = ChatModel("m", max_tokens=30_000)
    assert model.text("hi") == model.text("hi") == "ok"
    assert [request["max_tokens"] for request in server.requests] == [30_000, *limits]


@pytest.mark.parametrize("words", ["max_tokens is too large", "max_tokens is not supported"])
def test_a_server_that_takes_no_form_is_an_error(server, words):
    server.answer = lambda request: failure(400, words)
    with pytest.raises(ModelError, match=words):
        ChatModel("m", max_tokens=1000).text("hi")
    assert len(server.requests) <= 3

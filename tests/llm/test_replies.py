"""Endings, filters, reasoning and schemas, as providers send them."""

import json
import pickle

import pytest
from pydantic import BaseModel

from llm.chat_server import Raw, failure, reply
from treequest.llm import ChatModel, ModelError, RefusalError, TruncatedReplyError
from treequest.llm.replies import split_message


class Count(BaseModel):
    count: int


class Size(BaseModel):
    count: int


@pytest.mark.parametrize("ending", ["stop", "STOP", "eos", "eos_token", "end_turn"])
def test_a_finished_reply_is_an_answer(server, model, ending):
    server.will_send(reply("whole", ending))
    assert model.text("hi") == "whole"


@pytest.mark.parametrize(
    "ending",
    ["model_length", "insufficient_system_resource", "aborted", "abort", "tool_calls", "new", None],
)
def test_any_other_ending_is_cut_off(server, model, ending):
    server.will_send(reply("hal", ending))
    with pytest.raises(TruncatedReplyError) as caught:
        model.text("hi")
    assert caught.value.text == "hal"


@pytest.mark.parametrize(
    "response",
    [
        reply("hal", "content_filter: RECITATION"),
        reply("", "sensitive"),
        Raw({"choices": [{"finish_reason": "stop", "native_finish_reason": "SAFETY"}]}),
        Raw({"error": {"message": "The response was filtered", "code": "content_filter"}}, 400),
        Raw({"error": {"code": 403, "message": "No", "metadata": {"flagged_input": "hi"}}}),
        failure(400, "Output blocked by content filtering policy"),
    ],
)
def test_a_filter_is_a_refusal(server, model, response):
    server.will_send(response)
    with pytest.raises(RefusalError, match="refused") as caught:
        model.json("hi", Count)
    assert len(server.requests) == 1
    assert vars(pickle.loads(pickle.dumps(caught.value))) == vars(caught.value)


def test_keep_alive_comments_are_skipped(server, model):
    server.will_send(Raw(f"\n: keep-alive\n\n{json.dumps(reply('ok').body)}"))
    assert model.text("hi") == "ok"


THOUGHT = 'It\'s six sevens, so I will say "42".'


@pytest.mark.parametrize(
    "message",
    [
        {"content": f"{THOUGHT}</think>42"},
        {"content": f"{THOUGHT} </think> 42"},
        {"content": f"\n<think>{THOUGHT}</think>\n\n42"},
        {"content": f"[THINK]{THOUGHT}[/THINK]42"},
        {"content": f"<thought>{THOUGHT}</thought>42"},
        {"content": "42", "reasoning_content": THOUGHT},
        {"content": "</think>42", "reasoning": THOUGHT},
        {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
                {"type": "text", "text": "42"},
            ]
        },
    ],
)
def test_reasoning_is_kept_apart(message):
    assert split_message(message) == ("42", THOUGHT)


@pytest.mark.parametrize(
    "answer",
    [
        'answer = reply.split("</think>")[-1]',
        "answer = re.sub(r'.*</think>', '', reply)",
        '{"note": "a \\" then x</think>y"}',
        "```python\n# drop all before </think>\n```",
        "```xml\n<a/>\n</think>\n```",
        "It ends with `</think>`.",
        "Remove the </think> tag first.",
        "Write <think>x</think> first.",
        "<thought>A whole XML document.</thought>",
    ],
)
def test_an_answer_may_speak_of_the_tags(answer):
    assert split_message({"content": answer}) == (answer, "")
    if not answer.startswith("<"):
        assert split_message({"content": f"<think>So.</think>{answer}"}) == (answer, "So.")


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_an_answer_keeps_the_indent_of_its_first_line(opening):
    body = "    x = 1\n    return x"
    assert split_message({"content": f"{opening}So.</think> \n\n{body}"}) == (body, "So.")


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_every_leading_block_is_reasoning(opening):
    content = f"{opening}First.</think>\n<think>Second.</think>42"
    assert split_message({"content": content}) == ("42", "First.\n\nSecond.")


def formats_sent(server):
    return [request.get("response_format", {}).get("type") for request in server.requests]


def accept_only(server, *formats):
    def answer(request):
        if request.get("response_format", {}).get("type") in formats:
            return {"count": 1}
        return failure(400, "This response_format type is unavailable now")

    server.answer = answer


def test_a_refused_format_is_stepped_down_from_once(server, model, call):
    accept_only(server, "json_object", None)
    copy_in_a_worker = pickle.loads(pickle.dumps(model))
    assert call("json", "Count.", Count) == Count(count=1)
    server.will_send({"count": "many"})
    assert call("json", "Measure.", Size, llm=copy_in_a_worker) == Size(count=1)
    assert formats_sent(server) == ["json_schema", *["json_object"] * 3]
    assert model.usage.calls == 1


def test_the_prompt_alone_is_the_last_step(server):
    accept_only(server, None)
    model = ChatModel("m", json_attempts=1)
    assert model.json("Count.", Count) == model.json("Count.", Count)
    assert formats_sent(server) == ["json_schema", "json_object", None, None]


def test_one_bad_schema_does_not_loosen_the_others(server, model):
    server.will_send(failure(400, "Invalid schema for response_format 'Count'"))
    accept_only(server, "json_schema", "json_object")
    for schema in (Count, Size, Count):
        model.json("Count.", schema)
    assert formats_sent(server) == ["json_schema", "json_object", "json_schema", "json_object"]


def test_nothing_is_remembered_if_no_format_works(server, model):
    accept_only(server)
    for _ in range(2):
        with pytest.raises(ModelError, match="HTTP 400"):
            model.json("Count.", Count)
    assert formats_sent(server) == ["json_schema", "json_object", None] * 2

"""An API key goes to its server, and nowhere else."""

import copy
import logging
import multiprocessing
import pickle
import traceback
from concurrent.futures import ProcessPoolExecutor

import pytest

from llm.chat_server import ChatServer, Raw, failure, reply
from support import run_python
from treequest.llm import ChatModel, ModelError
from treequest.redaction import redact
from treequest.text import state_text

KEY = "made-up/key-0123456789"
ASK_A_PICKLE = """
import pickle, sys
try:
    print(pickle.loads(bytes.fromhex(sys.argv[1])).text("hi"))
except Exception as error:
    print(error)
"""


def sent_keys(server):
    return [headers["Authorization"].removeprefix("Bearer ") for headers in server.headers]


def test_no_view_of_a_model_shows_its_keys(server):
    model = ChatModel("m", api_key=KEY, extra_headers={"Gateway-Auth": f"Bearer {KEY}2"})
    model.text("hi")
    assert (sent_keys(server), server.headers[0]["Gateway-Auth"]) == ([KEY], f"Bearer {KEY}2")
    assert KEY not in f"{model!r} {vars(model)} {state_text({'llm': model})}"
    assert KEY.encode() not in pickle.dumps({"a state that holds": model})


def test_copies_in_this_process_keep_the_key(server):
    model = ChatModel("m", api_key=f" {KEY}\n")
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin.text("hi")
    assert sent_keys(server) == [KEY, KEY]


def test_a_spawned_worker_gets_the_key(server):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(ChatModel("m", api_key=KEY).text, "hi").result() == "an answer"
    assert sent_keys(server) == [KEY]


def test_a_stored_model_reads_its_variable_or_says_that_it_has_no_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    monkeypatch.setenv("MY_KEY", KEY)
    given, named = ChatModel("m", api_key=KEY), ChatModel("m", api_key_env="MY_KEY")
    assert KEY.encode() not in pickle.dumps(named)
    assert "pickles hold no keys" in run_python("-c", ASK_A_PICKLE, pickle.dumps(given).hex())
    assert run_python("-c", ASK_A_PICKLE, pickle.dumps(named).hex()) == "an answer\n"
    assert sent_keys(server) == [KEY]


def test_the_default_key_goes_only_to_the_default_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ChatModel("m").text("hi")
    server.will_send(failure(401))
    with pytest.raises(ModelError, match="no key was sent"):
        ChatModel("m", server.url).text("hi")
    assert sent_keys(server) == [KEY, "none"]


@pytest.mark.parametrize(
    "echo",
    [
        failure(401, f"wrong key: {KEY}"),
        failure(500, "x" * 990 + KEY),
        Raw(f"no JSON, but {KEY.replace('/', '%2F')}", 403),
        Raw({"error": {"detail": [KEY]}}),
        Raw({"debug": KEY}),
        Raw(f"<html>{KEY}"),
        reply(None, refusal=f"I saw {KEY}"),
        reply(f"I saw {KEY} and", "length"),
    ],
)
def test_an_echoed_key_reaches_no_error_or_log(server, caplog, echo):
    caplog.set_level(logging.DEBUG)
    server.will_send(echo)
    with pytest.raises(ModelError) as caught:
        ChatModel("m", api_key=KEY, max_retries=0).text("hi")
    error = caught.value
    assert error.__cause__ is error.__context__ is None
    seen = f"{traceback.format_exception(error)} {pickle.dumps(error)} {caplog.text}"
    assert "made-up" not in seen
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)


def test_an_answer_loses_a_key_but_not_a_placeholder(server):
    server.will_send(f"It is {KEY}.", "anything goes")
    assert ChatModel("m", api_key=KEY).text("hi") == "It is [hidden]."
    assert ChatModel("m", api_key="anything").text("hi") == "anything goes"


@pytest.mark.parametrize(
    "options",
    [
        {"api_key": f"{KEY}\nmore"},
        {"api_key": KEY.encode()},
        {"api_key_env": KEY},
        {"base_url": KEY},
        {"base_url": f"http://user:{KEY.replace('/', '')}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={KEY}"},
    ],
)
def test_a_misplaced_key_is_refused_without_being_quoted(server, options):
    with pytest.raises((TypeError, ValueError)) as caught:
        ChatModel("m", **options)
    assert "made-up" not in str(caught.value)


def test_openais_settings_go_only_where_its_key_goes(server, call, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"ambient-{name}")
    custom = "X-Gateway: ambient-header\nauthorization: Bearer ambient\nUser-Agent: ambient"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    for other in [{"base_url": server.url}, {"api_key": KEY}]:
        call("text", "hi", llm=ChatModel("m", **other))
    assert sent_keys(server) == ["none", KEY]
    assert "ambient" not in "".join(map(str, server.headers))
    call("text", "hi", llm=ChatModel("m"))
    assert server.headers[-1]["OpenAI-Project"] == "ambient-PROJECT_ID"


@pytest.mark.parametrize(
    "options",
    [
        {"extra_query": {"key": KEY, "api-version": "1"}},
        {"extra_query": {"code": KEY}},
        {"extra_body": {"api_key": KEY}},
        {"extra_body": {"fallbacks": [{"credentials": {"google": KEY}}]}},
        {"extra_body": {"upstream": "sk-made-up-0123456789abcdefghij"}},
    ],
)
def test_a_key_in_a_query_or_a_body_is_sent_and_not_kept(server, caplog, options):
    caplog.set_level(logging.DEBUG)
    model = ChatModel("m", **options)
    server.answer = lambda request: failure(400, f"bad {request} at {server.paths[-1]}")
    with pytest.raises(ModelError) as caught:
        model.text("hi")
    assert "made-up" in f"{server.requests} {server.paths}"
    assert server.requests[0].items() >= options.get("extra_body", {}).items()
    assert "made-up" not in f"{caught.value} {pickle.dumps(model)} {vars(model)} {caplog.text}"


def test_ordinary_fields_survive_pickling(server):
    body = {"eos_token": "</s>", "prompt_cache_key": "run", "keywords": ["a"], "min_tokens": 3}
    model = ChatModel("m", extra_body=body)
    assert run_python("-c", ASK_A_PICKLE, pickle.dumps(model).hex()) == "an answer\n"
    assert server.requests[0].items() >= body.items()


def test_a_secret_header_follows_no_redirect(server):
    with ChatServer() as elsewhere:
        moved = Raw("moved", 307, {"Location": f"{elsewhere.url}/chat/completions"})
        server.will_send(moved, moved)
        with pytest.raises(ModelError, match="HTTP 307"):
            ChatModel("m", extra_headers={"api-key": KEY}).text("hi")
        ChatModel("m", api_key=KEY).text("hi")
        assert [KEY in str(headers) for headers in elsewhere.headers] == [False]


def test_a_servers_error_cannot_steer_a_terminal(server, model):
    server.will_send(failure(400, "\x1b[2J\ud83d"))
    with pytest.raises(ModelError, match=r"\\x1b\[2J\\ud83d"):
        model.text("hi")


def test_openais_admin_key_goes_nowhere(server, call, monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "for-administration")
    call("text", "hi", llm=ChatModel("m"))
    assert sent_keys(server) == ["none"]


@pytest.mark.parametrize("scheme", ["Basic", "Api-Key", "Token", "bearer"])
def test_a_key_is_hidden_when_echoed_without_its_scheme(server, scheme):
    key = f"made-up-for-{scheme}-0123456789"
    model = ChatModel("m", extra_headers={"Authorization": f"{scheme} {key}"})
    server.will_send(f"It is {key}.", failure(401, f"{key} is wrong"))
    assert model.text("hi") == "It is [hidden]."
    with pytest.raises(ModelError, match=r"\[hidden\] is wrong"):
        model.text("hi")
    assert (server.headers[0]["Authorization"], redact(key)) == (f"{scheme} {key}", "[hidden]")

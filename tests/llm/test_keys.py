"""An API key goes to its server, and nowhere else."""

import copy
import logging
import multiprocessing
import pickle
import traceback
from concurrent.futures import ProcessPoolExecutor

import pytest

from llm.chat_server import Raw, failure, reply
from support import run_python
from treequest.llm import ChatModel, ModelError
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

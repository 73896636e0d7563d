"""Which errors of the real clients mean "wait and ask again"."""

import socket
import threading
import time
from email.utils import formatdate

import anthropic
import httpx
import openai
import pytest
import requests

from llm.chat_server import Raw, failure
from llm.fixtures import server  # noqa: F401
from treequest.calls.refusals import Refusal, refusal_in_response, refusal_of
from treequest.llm import ModelError

REQUEST = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "max_tokens": 5}


def by_openai(url, timeout):
    with openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=timeout) as client:
        client.chat.completions.create(**REQUEST)


def by_anthropic(url, timeout):
    with anthropic.Anthropic(
        base_url=url, api_key="none", max_retries=0, timeout=timeout
    ) as client:
        client.messages.create(**REQUEST)


def by_httpx(url, timeout):
    httpx.post(url, json=REQUEST, timeout=timeout, verify=False).raise_for_status()


def by_requests(url, timeout):
    requests.post(url, json=REQUEST, timeout=timeout).raise_for_status()


@pytest.fixture(params=[by_openai, by_anthropic, by_httpx, by_requests])
def refusal(request, server):  # noqa: F811
    def ask(response=None, url=server.url, timeout=30):
        server.script.extend([response] if response else [])
        with pytest.raises(Exception) as caught:
            request.param(url, timeout)
        wrapped = RuntimeError("the user's own words")
        wrapped.__cause__ = caught.value
        assert refusal_of(wrapped) == refusal_of(caught.value)
        return refusal_of(caught.value)

    return ask


def test_a_busy_server_is_a_refusal(refusal):
    for status in (429, 502, 503, 529):
        assert refusal(failure(status, "over quota")) == Refusal(0.001, unreachable=False)


def test_what_no_wait_mends_is_not(refusal):
    for response in [
        *map(failure, (400, 401, 402, 413, 500)),
        Raw({"error": {"message": "Check your plan.", "code": "insufficient_quota"}}, 429),
        failure(429, "Request too large for gpt-4o on tokens per min (TPM)"),
    ]:
        assert refusal(response) is None


def test_a_failure_to_connect_is_but_a_slow_reply_is_not(refusal, server):  # noqa: F811
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert refusal(url=url) == Refusal(None, unreachable=True)
    released = threading.Event()
    server.answer = lambda request: released.wait(30) and "late"
    assert refusal(timeout=0.2) is None
    released.set()


def test_each_way_to_say_how_long():
    def wait(headers, body=""):
        return refusal_in_response(429, headers, body).retry_after

    assert wait({"Retry-After": "7"}) == 7
    assert wait({"Retry-After": "7", "Retry-After-Ms": "1500"}) == 1.5
    assert 50 < wait({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert wait({"retry-after": formatdate(0)}) == wait({"retry-after": "-3"}) == 0
    assert wait({}, '{"details": [{"retryDelay": "16s"}]}') == 16
    assert wait({}) is wait({"Retry-After": "soon"}) is wait({"Retry-After": "nan"}) is None


def test_geminis_quota_per_day_is_empty_and_its_quota_per_minute_is_busy():
    body = 'You exceeded your current quota {"quotaId": "GenerateRequestsPer%sPerProject"}'
    assert refusal_in_response(429, {}, body % "Minute")
    assert refusal_in_response(429, {}, body % "Day") is None


def test_other_errors():
    assert refusal_of(ModelError("busy", 503)) == Refusal(None, unreachable=False)
    circular, after_an_answer = ValueError(429), RuntimeError("the scorer failed")
    circular.__cause__ = circular
    after_an_answer.answer, after_an_answer.__cause__ = "paid for", ModelError("busy", 503)
    for error in (ConnectionError(), ModelError("no"), circular, after_an_answer):
        assert refusal_of(error) is None

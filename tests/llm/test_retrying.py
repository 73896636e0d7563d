"""Who waits after a failure, and the limits on time and connections."""

import asyncio
import socket
import threading
from dataclasses import replace

import pytest

import treequest as tq
from llm.chat_server import Raw, failure, reply
from treequest.calls.refusals import Refusal, refusal_of
from treequest.llm import ChatModel, ModelError, arefiner, judge, refiner


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("treequest._core.backoff_seconds", lambda attempt, retry_after: 0.0)


@pytest.fixture
def nobodys_url():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1"


def inside_200(code):
    metadata = {"provider_name": "Acme", "raw": "try later"}
    return Raw({"error": {"code": code, "message": "Provider failed", "metadata": metadata}})


def test_a_passing_failure_is_retried(server, model, call, no_waiting):
    server.will_send(failure(429), failure(500), "at last")
    assert call("text", "hi") == "at last"
    assert (len(server.requests), model.usage.calls) == (3, 1)


@pytest.mark.parametrize(("status", "requests"), [(429, 3), (502, 3), (500, 3), (400, 1), (402, 1)])
def test_a_status_counts_the_same_inside_http_200(server, call, no_waiting, status, requests):
    for response, words in [
        (failure(status, "out of order"), "out of order"),
        (inside_200(status), "Provider failed.*Acme.*try later"),
        (Raw({"choices": [{"finish_reason": "error", **inside_200(status).body}]}), "Provider"),
    ]:
        server.requests.clear()
        server.answer = lambda request, response=response: response
        with pytest.raises(ModelError, match=f"test-model.*HTTP {status}: {words}") as caught:
            call("text", "hi")
        assert (caught.value.status, len(server.requests)) == (status, requests)
        assert refusal_of(caught.value) == (Refusal(0.001, False) if status in (429, 502) else None)


@pytest.mark.parametrize(
    "response",
    [
        Raw({"error": {"message": "x" * 2000, "code": "insufficient_quota"}}, 429),
        Raw({"error": {"message": "busy"}}, 429, {"Retry-After-Ms": "86400000"}),
    ],
)
def test_what_no_short_wait_mends_fails_at_once(server, model, response):
    server.will_send(response)
    with pytest.raises(ModelError, match="HTTP 429"):
        model.text("hi")


@pytest.mark.parametrize("status", [403, 408, 500, 504])
def test_retry_after_is_honoured_on_any_status(server, model, monkeypatch, status):
    asked = []
    monkeypatch.setattr("treequest._core.backoff_seconds", lambda _, wait: asked.append(wait) or 0)
    server.will_send(Raw({"error": "later"}, status, {"Retry-After-Ms": "", "Retry-After": "7"}))
    assert (model.text("hi"), asked) == ("an answer", [7])


def test_a_search_does_the_waiting_while_nothing_is_paid(server, model):
    entered = []

    def generate(parent):
        entered.append(parent)
        return model.text("hi"), 0.5

    server.will_send(*[inside_200(429)] * 5)
    result = tq.search(generate, budget=2)
    assert (result.calls, result.failures, len(entered), len(server.requests)) == (2, 0, 7, 7)


@pytest.mark.parametrize("make", [refiner, arefiner])
def test_a_call_that_holds_an_answer_waits_in_place(server, model, make, caplog):
    server.will_send("paid for", *[failure(429)] * 8)
    score = judge(ChatModel(make.__name__, input_price=0, output_price=0), "Clarity.")
    result = tq.search(make(model, "Write.", score), budget=1)
    assert (result.best_state.text, result.failures, len(server.requests)) == ("paid for", 0, 10)
    assert "wait up to ten minutes" in caplog.text


def test_a_judge_that_was_never_there_fails_soon(server, model, nobodys_url, no_waiting):
    generate = refiner(model, "Write.", judge(ChatModel("m", nobodys_url), "Clarity."))
    with pytest.raises(Exception, match="ConnectError"):
        tq.search(generate, budget=1)
    assert list(map(str, generate.unscored)) == ["an answer"]


def test_no_server_is_a_refusal_that_says_so(server, call, nobodys_url):
    with pytest.raises(ModelError, match="ConnectError") as caught:
        call("text", "hi", llm=ChatModel("m", nobodys_url, max_retries=0))
    assert refusal_of(caught.value) == Refusal(None, unreachable=True)


def test_keep_alive_lines_do_not_stretch_the_timeout(server, call):
    server.will_send(replace(reply("soon"), keep_alive_lines=2))
    assert call("text", "hi") == "soon"
    server.will_send(replace(reply("late"), keep_alive_lines=500))
    model = ChatModel("m", timeout=0.3, input_price=1, output_price=1)
    with pytest.raises(ModelError, match=r"timed out after 0\.3 s") as caught:
        call("text", "hi", llm=model)
    assert (refusal_of(caught.value), model.usage.cost, len(server.requests)) == (None, None, 2)


def test_more_than_a_thousand_requests_are_in_flight_at_once(server, model):
    resource = pytest.importorskip("resource")
    count, files = 1010, resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if 0 < files < 3 * count:
        pytest.skip(f"this process may open only {files} files")
    together = threading.Barrier(count, timeout=120)
    server.answer = lambda request: str(together.wait())

    async def ask_all():
        return await asyncio.gather(*(model.atext("hi") for _ in range(count)))

    assert len(set(asyncio.run(ask_all()))) == count


def test_plain_models_under_arefiner_are_not_capped_by_a_pool():
    together = threading.Barrier(40, timeout=30)

    class Plain:
        def text(self, prompt):
            return str(together.wait())

    result = tq.search(arefiner(Plain(), "Write.", bool), budget=40, concurrency=40)
    assert (result.calls, result.failures) == (40, 0)

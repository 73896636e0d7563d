"""Refiners, under `step` and under `search` on every kind of worker."""

import asyncio
import itertools
import math
import multiprocessing
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import treequest as tq
from llm.chat_server import Raw, failure, reply
from llm.scorers import exits, runs_dry, with_metrics
from treequest.llm import (
    Answer,
    ChatModel,
    ScorerError,
    TruncatedReplyError,
    Usage,
    arefiner,
    refiner,
    report_usage,
)

TASK = "Write a set, such as {1, 2}."


def by_length(text):
    return min(len(text) / 20, 1), "Make it {longer}."


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["threads", "async", "processes", "async in processes"])
def search(request):
    """Makes a refiner, and gives it with the result of a search that uses it."""
    make = arefiner if "async" in request.param else refiner
    executor = request.getfixturevalue("processes") if "processes" in request.param else None

    def run(llm, score, **options):
        generate = make(llm, TASK, score)
        return generate, tq.search(generate, concurrency=3, executor=executor, **options)

    return run


def test_it_drafts_and_then_revises_with_the_feedback(server, model):
    server.will_send("{task}", "{1, 2, 3}")
    generate, algorithm = refiner(model, TASK, by_length), tq.BestFirstSearchAlgo(num_samples=1)
    state = algorithm.init_tree()
    for _ in range(2):
        state = algorithm.step(state, {"model": generate})
    draft, revision = server.prompts
    assert draft == TASK
    assert all(it in revision for it in [TASK, "\n{task}\n", "Score: 0.3", "Make it {longer}."])
    assert tq.top_k(state, algorithm, 1) == [(Answer("{1, 2, 3}", 0.45, "Make it {longer}."), 0.45)]


def test_a_search_counts_each_calls_cost(server, model, search):
    _, result = search(model, bool, budget=9)
    assert (result.calls, result.failures, len(server.requests)) == (9, 0, 9)
    assert result.cost == pytest.approx(9 * 1.2)
    assert result.best_state.text == "an answer"


def test_no_answer_is_lost_when_the_scorer_raises(server, model, search):
    counter = itertools.count()
    server.answer = lambda request: "0.5" if (n := next(counter)) % 2 else f"no number {n}"
    generate, result = search(model, float, budget=8)
    assert (result.failures, len(result.tree) - 1) == (4, 4)
    assert sorted(map(str, generate.unscored)) == [f"no number {n}" for n in (0, 2, 4, 6)]


def test_the_scorers_error_carries_the_answer(model):
    with pytest.raises(ScorerError, match=r"(?s)ValueError.*an answer") as caught:
        refiner(model, TASK, float)(None)
    assert (caught.value.answer, caught.value.cost) == (Answer("an answer"), pytest.approx(1.2))
    assert isinstance(caught.value.__cause__, ValueError)
    with pytest.raises(ScorerError, match="must return a number"):
        refiner(model, TASK, str)(None)


def test_ctrl_c_or_cancelling_in_the_scorer_keeps_the_answer(model):
    def interrupted(text):
        raise KeyboardInterrupt

    async def cancelled(text):
        asyncio.current_task().cancel()
        await asyncio.sleep(30)

    plain, awaited = refiner(model, TASK, interrupted), arefiner(model, TASK, cancelled)
    with pytest.raises(KeyboardInterrupt):
        plain(None)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(awaited(None))
    assert plain.unscored == awaited.unscored == [Answer("an answer")]


@pytest.mark.parametrize("score", [exits, runs_dry])
def test_any_exception_in_the_scorer_fails_one_call_and_is_recorded(server, model, search, score):
    with pytest.raises(ScorerError) as caught:
        search(model, score, budget=1)
    [record] = caught.value.search_result.records
    assert (record.status, record.cost) == ("failed", pytest.approx(1.2))
    assert "an answer" in record.answer and record.notes["reply"] == "an answer"


def test_a_scorers_error_shows_no_key(model):
    key = "sk-" + "a1" * 20

    def score(text):
        raise PermissionError(f"refused {key}")

    with pytest.raises(ScorerError, match="PermissionError") as caught:
        refiner(model, TASK, score)(None)
    assert key not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("no_score", [None, math.nan, -math.inf])
def test_an_answer_with_no_score_is_repaired_from_its_feedback(server, model, no_score):
    server.will_send("broken", "mended")
    output = b"stderr: \xff".decode(errors="surrogateescape")
    generate = refiner(model, TASK, lambda text: (no_score, output) if text == "broken" else 8.8)
    outcome = generate(None)
    assert tuple(outcome) == (Answer("broken", None, "stderr: ?"), None)
    assert generate(outcome.state).score == 8.8
    assert "<feedback>\nstderr: ?\n</feedback>" in server.prompts[1]


def test_a_record_keeps_the_prompt_reply_reasoning_tokens_and_metrics(server, model, search):
    server.will_send("Let me see.</think>{1}")
    _, result = search(model, with_metrics, budget=1)
    [record] = result.records
    asked = {"prompt": TASK, "reply": "{1}", "reasoning": "Let me see."}
    assert record.notes == {**asked, "feedback": "Be bold.", "log": "private"}
    assert (record.input_tokens, record.output_tokens, record.cost) == (100, 20, pytest.approx(3.2))
    assert (record.metrics, result.best_state) == ({"hidden": 0.25}, Answer("{1}", 0.5, "Be bold."))


def test_a_scorers_reasoning_is_kept_apart(server, model):
    server.will_send("<think>Mine.</think>{1}", "<think>Theirs.</think>0.5")
    result = tq.search(refiner(model, TASK, lambda text: float(model.text(text))), budget=1)
    notes = result.records[0].notes
    assert (notes["reasoning"], notes["scorer_reasoning"]) == ("Mine.", "Theirs.")


@pytest.mark.parametrize(("direction", "better"), [("maximize", "higher"), ("minimize", "lower")])
def test_the_model_is_told_which_way_is_better(server, model, direction, better):
    generate = refiner(model, TASK, len)
    tq.search(lambda _: generate(Answer("a", 1234567.5)), budget=1, direction=direction)
    assert f"Score: 1234567.5 ({better} is better)" in server.prompts[0]


def test_a_scorers_own_threads_are_billed(model):
    def panel(text):
        with ThreadPoolExecutor(2) as pool:
            return len(list(pool.map(model.text, [text, text])))

    result = tq.search(refiner(model, TASK, panel), budget=6, concurrency=2)
    assert result.cost == pytest.approx(6 * 3.6)


def test_a_model_with_no_price_is_not_free(server):
    class Silent:
        def text(self, prompt):
            return "words"

    for llm in (ChatModel("m"), Silent()):
        assert refiner(llm, TASK, len)(None).cost is None
        with pytest.raises(ValueError, match="cost"):
            tq.search(refiner(llm, TASK, len), max_cost=1, budget=5)


def test_one_reply_with_no_usage_does_not_stop_a_priced_search(server, model):
    server.will_send("one", Raw({**reply("two").body, "usage": None}))
    result = tq.search(refiner(model, TASK, len), max_cost=24)
    assert (result.stop_reason, result.unreported_cost >= 1.2) == ("max_cost", True)
    assert len(server.requests) >= 5
    assert 0.85 * 24 <= result.cost + result.unreported_cost <= 24


def test_a_cut_off_answer_is_scored_and_marked(server, model):
    server.will_send(reply("{1, ", "length"), "{1}", reply("<think>So", "length"))
    generate = refiner(model, TASK, by_length)
    draft = generate(None).state
    assert (draft.text, draft.truncated, generate(draft).state.truncated) == ("{1, ", True, False)
    assert "cut off" in server.prompts[1]
    with pytest.raises(TruncatedReplyError):
        generate(None)


def test_a_judging_models_cost_is_included(model):
    def judged(text):
        return by_length(model.text(f"Judge {text}"))

    assert refiner(model, TASK, judged)(None).cost == pytest.approx(2.4)
    assert asyncio.run(arefiner(model, TASK, judged)(None)).cost == pytest.approx(2.4)


def test_any_object_with_a_text_method_is_a_model():
    class Echo:
        def text(self, prompt):
            report_usage(Usage(calls=1, cost=3))
            return prompt

    prompts = {"draft_prompt": "1 {task}", "revise_prompt": "2 {answer}"}
    outcome = refiner(Echo(), "t", len, **prompts)(None)
    assert (*outcome, outcome.cost) == (Answer("1 t", 3), 3, 3)
    outcome = asyncio.run(arefiner(Echo(), "t", len, **prompts)("seed"))
    assert (*outcome, outcome.cost) == (Answer("2 seed", 6), 6, 3)


def test_several_models_are_actions_and_no_key_reaches_the_checkpoint(server, tmp_path):
    key = "made-up-key-0123456789"
    server.answer = lambda it: failure(401, f"bad {key}") if it["model"] == "b" else f"see {key}"
    generate = {name: refiner(ChatModel(name, api_key=key), TASK, by_length) for name in "ab"}
    result = tq.search(generate, budget=30, seed=0, checkpoint=tmp_path / "run.db")
    assert result.failures > 0
    assert {node.action for node in result.tree.get_nodes()[1:]} == {"a"}
    assert tq.top_k(tq.load(tmp_path / "run.db"), None, 1)[0][0].text == "see [hidden]"
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_bad_arguments_cost_nothing(server, model):
    async def awaited(text):
        return 1

    for arguments, message in [
        (("name", TASK, len), "llm must be a model"),
        ((model, "", len), "task must not be empty"),
        ((model, TASK, 0.5), "score must be a function"),
        ((model, TASK, awaited), "use arefiner"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            refiner(*arguments)
    with pytest.raises(TypeError, match="revises an Answer or text, not int"):
        refiner(model, TASK, len)(7)
    assert not server.requests

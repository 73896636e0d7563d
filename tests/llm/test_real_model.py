"""Opt-in: the plumbing against a real model on this machine. It does not judge the answers.

TREEQUEST_MODEL_URL=http://127.0.0.1:8080/v1 TREEQUEST_MODEL=NAME pytest -s -k real_model
"""

import os
from urllib.parse import urlsplit

import pytest

import treequest as tq
from treequest.llm import ChatModel, judge, refiner
from treequest.thoughts import beam_search, deliberate, proposer, valuer, voter

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def llm():
    url = os.environ.get("TREEQUEST_MODEL_URL")
    if not url:
        pytest.skip("set TREEQUEST_MODEL_URL and TREEQUEST_MODEL to use a local model")
    assert urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1"), "the server must be local"
    prices = {"input_price": 1, "output_price": 1}
    return ChatModel(os.environ["TREEQUEST_MODEL"], url, temperature=0.7, max_tokens=600, **prices)


def test_a_deliberation(llm):
    case = "A houseplant's leaves turned yellow a month after it was moved to a dark, cold hall."
    lenses = ["light", "water", "temperature", "pests"]
    result = deliberate(case, lenses, llm, concurrency=2, seed=0)
    print(result)
    assert {branch.lens for branch in result.branches} | set(result.failures) == set(lenses)
    assert result.winner.calibrated_score == 8.8
    assert result.conclusion.summary
    assert result.usage.output_tokens == llm.usage.output_tokens > 0


def test_a_refiner_search(llm):
    def score(text):
        words = len(text.split())
        return 1 / (1 + abs(words - 12)), f"It has {words} words, and should have 12."

    generate = refiner(llm, "Describe the sea in one sentence of exactly 12 words.", score)
    result = tq.search(generate, budget=12, concurrency=2, seed=0)
    for node in result.search_tree.tree.get_nodes()[1:]:
        print(node.depth, node.score, node.state.truncated, repr(node.state.text[:90]))
    print(llm.usage)
    assert result.best_score == score(result.best_state.text)[0]
    assert result.cost == pytest.approx(llm.usage.cost)


def test_a_cap_that_must_be_hit(llm):
    """The task wants more than the whole cap, and the server's own count is the bill."""
    generate = refiner(llm, "Write a story of 2,000 words.", len, revise_prompt="Go on: {answer}")
    cap = 420e-6
    result = tq.search(generate, max_cost=cap, concurrency=4)
    print(llm.usage, [(record.status, record.output_tokens) for record in result.records])
    assert result.stop_reason == "max_cost"
    assert result.best_state.truncated
    assert llm.usage.known_cost + result.unreported_cost <= cap


def test_a_judged_search(llm):
    editor = judge(llm, "It is vivid, and has one sentence.")
    result = tq.search(refiner(llm, "Describe rain in one short sentence.", editor), budget=4)
    for record in result.records:
        print(record.status, record.score, record.output_tokens, record.notes)
    assert 1 <= result.best_score <= 10
    assert sum(record.output_tokens for record in result.records) == llm.usage.output_tokens


@pytest.mark.parametrize("evaluator", [valuer, voter])
def test_a_beam_search(llm, evaluator):
    task = "Plan a picnic in two short steps."
    propose, evaluate = proposer(llm, task, count=2), evaluator(llm, task, concurrency=2)
    result = beam_search("", propose, evaluate, steps=2, breadth=1)
    print(result, result.usage)
    assert result.usage.calls == llm.usage.calls > 0
    assert len(result.beam) == min(result.depth, 1)

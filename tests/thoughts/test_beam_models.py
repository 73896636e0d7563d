"""Proposers, valuers and voters, on the loopback server."""

import re

import pytest

from llm.chat_server import failure
from treequest.llm import ModelError
from treequest.thoughts import WorkflowError, beam_search, proposer, valuer, voter

TASK = "Fill in {the} blanks."


def rating(value):
    return {"reasoning": "", "rating": value}


def attempts(prompt):
    return re.findall(r'<attempt number="\d+">\n(.*?)\n</attempt>', prompt, re.S)


def test_a_proposer_extends_a_state_with_distinct_steps(server, model):
    server.will_send({"candidates": ["b", " b", "", "{c}", "d"]}, *[{"candidates": []}] * 2)
    propose = proposer(model, TASK, count=2)
    assert propose("{a}") == ["{a}\nb\n", "{a}\n{c}\n"]
    assert TASK in server.prompts[0]
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["candidates"]["maxItems"] == 2
    assert (propose("finished\n"), propose("")) == (["finished\n"], [])


def test_a_finished_state_is_not_asked_about_again(server, model):
    steps = [{"candidates": it} for it in (["a", "b"], [], ["c"], ["d"])]
    server.will_send(steps[0], rating(8), rating(7), *steps[1:3], rating(9), steps[3], rating(2))
    functions = proposer(model, TASK), valuer(model, TASK, concurrency=1)
    found = beam_search("", *functions, steps=3, breadth=2)
    assert (found.beam, len(server.requests)) == ([("a\n", 8), ("b\nc\nd\n", 2)], 8)


def test_a_finished_state_stands_in_the_later_votes(server, model):
    def answer(request):
        prompt = request["messages"][0]["content"]
        if shown := attempts(prompt):
            return {"reasoning": "", "best": shown.index("b\nc" if "b\nc" in shown else "a") + 1}
        return {
            "candidates": [] if "\na\n" in prompt else ["c"] if "\nb\n" in prompt else ["a", "b"]
        }

    server.answer = answer
    found = beam_search("", proposer(model, TASK), voter(model, TASK, votes=1), steps=2, breadth=2)
    assert found.beam == [("b\nc\n", 1), ("a\n", 0)]


def test_a_valuer_inside_ones_own_evaluate_is_counted_once(server, model):
    rate = valuer(model, TASK)
    found = beam_search(
        "", proposer(model, TASK), lambda it: [x + 1 for x in rate(it)], steps=1, breadth=1
    )
    assert found.usage == model.usage
    assert [record.cost for record in found.records] == pytest.approx([1.2, 2.4])


def test_a_valuer_averages_and_pays_once_for_a_state(server, model):
    server.will_send(*map(rating, [2, 5, 10, 9, 1, 1]))
    evaluate = valuer(model, TASK, samples=2, concurrency=1)
    assert evaluate(["a", "b", "a"]) == [3.5, 9.5, 3.5]
    assert evaluate(["b\n", "c"]) == [9.5, 1]
    assert len(server.requests) == 6


def test_a_resumed_search_pays_only_for_the_missing_rating(server, model):
    server.will_send({"candidates": ["a", "b"]}, rating(4), failure(400), rating(7))
    functions = proposer(model, TASK), valuer(model, TASK, concurrency=1)
    with pytest.raises(WorkflowError, match="HTTP 400") as caught:
        beam_search("", *functions, steps=1, breadth=2)
    result = beam_search("", *functions, steps=1, breadth=2, resume=caught.value.result)
    assert result.beam == [("b\n", 7), ("a\n", 4)]
    assert (result.usage, len(server.requests)) == (model.usage, 4)


def test_votes_are_mapped_back_through_the_shuffle(server, model):
    def prefer_b(request):
        return {"reasoning": "", "best": attempts(request["messages"][0]["content"]).index("b") + 1}

    server.answer = prefer_b
    assert voter(model, TASK, votes=30, seed=0)(["a", "b", "c", "b"]) == [0, 1, 0, 0]
    assert {attempts(prompt)[0] for prompt in server.prompts} == {"a", "b", "c"}


def test_a_failed_vote_is_left_out_unless_all_fail(server, model):
    evaluate = voter(model, TASK, votes=3, concurrency=1)
    server.will_send(failure(400))
    assert sum(evaluate(["a", "b"])) == 1
    server.will_send(*[failure(400)] * 3)
    with pytest.raises(ModelError, match="HTTP 400"):
        evaluate(["a", "b"])


def test_votes_cast_before_ctrl_c_are_not_cast_again():
    class Interrupted:
        calls = 0

        def json(self, prompt, schema):
            self.calls += 1
            if self.calls == 3:
                raise KeyboardInterrupt
            return schema(reasoning="", best=1)

    llm = Interrupted()
    evaluate = voter(llm, TASK, votes=4, concurrency=1)
    with pytest.raises(KeyboardInterrupt):
        evaluate(["a", "b"])
    assert (sum(evaluate(["a", "b"])), llm.calls) == (1, 5)


def test_a_lone_candidate_needs_no_vote(server, model):
    assert voter(model, TASK)(["a"]) == [1]
    assert not server.requests


@pytest.mark.parametrize("make", [proposer, valuer, voter])
def test_bad_arguments_are_named(model, make):
    with pytest.raises(TypeError, match="llm must be a model"):
        make("model-name", TASK)
    with pytest.raises(ValueError, match=r"{tsak} is unknown"):
        make(model, TASK, prompt="{tsak}")

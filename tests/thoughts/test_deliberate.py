"""A deliberation's five phases."""

import asyncio
import pickle
import threading
from itertools import pairwise

import pytest
from pydantic import BaseModel

import treequest as tq
from llm.chat_server import example_of, failure
from thoughts.panel import CASE, LENSES, PREFERENCE, Panel, lenses_in
from treequest import thoughts
from treequest.thoughts import Branch, Criterion, Deliberation, Prompts, WorkflowError, deliberate


def scores(result):
    return [(it.lens, it.raw_score, it.calibrated_score) for it in result.branches]


def test_the_ranking_decides_and_the_raw_scores_stay_beside_it():
    panel = Panel()
    result = deliberate(CASE, LENSES, panel)
    expected = [("heat", 6.3, 8.8), ("yeast", 9, 8.1), ("time", 5, 7.4), ("flour", 2, 6.7)]
    assert scores(result) == expected
    assert result.kept == [result.winner] == [result.branches[0]]
    assert [branch.lens for branch in result.discarded] == PREFERENCE[1:]
    assert result.conclusion.summary == "summary-of-heat"
    assert (panel.answered, result.failures, result.ranking_fallback) == (10, {}, None)


def test_each_hypothesis_is_made_and_scored_alone():
    panel = Panel()
    deliberate(CASE, LENSES, panel, concurrency=1)
    for prompt, guide in zip(panel.prompts["Hypothesis"], LENSES.values(), strict=True):
        assert CASE in prompt
        assert [it for it in LENSES.values() if it in prompt] == [guide]
    assert list(map(lenses_in, panel.prompts["Assessment"])) == [[lens] for lens in LENSES]


@pytest.mark.parametrize("keep", [1, 2, 9])
def test_nothing_discarded_reaches_the_conclusion(keep):
    panel = Panel()
    deliberate(CASE, LENSES, panel, keep=keep)
    [prompt] = panel.prompts["Conclusion"]
    fields = ["name", "argument", "signals"]
    expected = [f"{field}-of-{lens}" for lens in PREFERENCE[:keep] for field in fields]
    assert [word for word in prompt.split() if "-of-" in word] == expected
    assert not any(text in prompt for text in [CASE, *PREFERENCE[keep:], *LENSES.values()])


def test_the_judge_sees_a_shuffled_order_that_a_seed_fixes():
    def shown(seed):
        panel = Panel()
        assert deliberate(CASE, LENSES, panel, seed=seed).winner.lens == "heat"
        return lenses_in(panel.prompts["Ranking"][0])

    assert {shown(seed)[0] for seed in range(20)} == set(LENSES)
    assert shown(3) == shown(3)


@pytest.mark.parametrize("count", [1, 2, 4, 12, 13, 100, 10_000])
def test_calibrated_scores_fall_strictly_within_range(count):
    values = thoughts.calibrated_scores(count)
    assert (len(values), values[0]) == (count, 8.8)
    assert all(first > second >= 1 for first, second in pairwise(values))


def test_a_ranking_that_stays_invalid_falls_back_and_says_so(server, model):
    scored = thoughts.score(thoughts.branch(CASE, LENSES, Panel()), Panel())
    orders = [[1, 1, 2, 3], [1, 2, 3], [0, 1, 2, 3]]
    server.will_send(*({"reasoning": "", "order": order} for order in orders))
    result = thoughts.rerank(scored, model)
    assert "it lacks [4]" in server.prompts[1]
    expected = [("yeast", 9, 8.8), ("heat", 6.3, 8.1), ("time", 5, 7.4), ("flour", 2, 6.7)]
    assert scores(result) == expected
    assert "no valid Ranking in 3 attempt" in result.ranking_fallback
    assert "fell back to the raw order" in str(result)
    assert result.usage.calls == 3


def test_one_lens_needs_no_ranking_call():
    panel = Panel()
    assert scores(deliberate(CASE, ["time"], panel)) == [("time", 5, 8.8)]
    assert "Ranking" not in panel.prompts


def test_calls_overlap_and_are_counted_inside_a_running_loop(server, model):
    together = threading.Barrier(4, timeout=30)

    def answer(request):
        form = request["response_format"]["json_schema"]
        assert form["strict"]
        if form["name"] in ("Hypothesis", "Assessment"):
            together.wait()
        return example_of(form["schema"])

    async def notebook():
        return deliberate(CASE, LENSES, model)

    server.answer = answer
    result = asyncio.run(notebook())
    assert (len(result.branches), result.failures, result.ranking_fallback) == (4, {}, None)
    assert (result.usage.calls, result.usage.cost) == (10, pytest.approx(12))


def test_a_model_of_ones_own_may_be_async_and_give_dicts():
    class Awaited(Panel):
        async def json(self, prompt, schema):
            return super().json(prompt, schema).model_dump(by_alias=True)

    assert scores(deliberate(CASE, LENSES, Awaited())) == scores(deliberate(CASE, LENSES, Panel()))


def test_a_failed_branch_or_score_loses_no_other():
    panel = Panel({("Hypothesis", "time"): OSError("down"), ("Assessment", "heat"): OSError("odd")})
    result = deliberate(CASE, LENSES, panel)
    assert scores(result) == [("heat", None, 8.8), ("yeast", 9, 8.1), ("flour", 2, 7.4)]
    assert "time: branching failed with OSError: down" in str(result)
    assert "heat: scoring failed with OSError: odd" in str(result)

    panel.answered = 0
    mended = deliberate(CASE, LENSES, panel, resume=result)
    assert (mended.failures, panel.answered) == ({}, 5)
    assert scores(mended) == scores(deliberate(CASE, LENSES, Panel()))


def test_when_every_branch_fails_the_cause_is_raised(server, model):
    server.answer = lambda request: failure(404, "no such model")
    with pytest.raises(WorkflowError, match=r"branching failed.*no such model") as caught:
        deliberate(CASE, LENSES, model)
    assert caught.value.__cause__.status == 404
    assert list(caught.value.result.failures) == list(LENSES)


@pytest.mark.parametrize(
    ("problems", "paid"),
    [
        ({("Assessment", lens): OSError() for lens in LENSES}, 4),
        ({"Ranking": OSError()}, 8),
        ({"Conclusion": OSError()}, 9),
        ({("Hypothesis", "flour"): KeyboardInterrupt()}, 2),
        ({("Assessment", "flour"): KeyboardInterrupt()}, 6),
        ({"Ranking": KeyboardInterrupt()}, 8),
        ({"Conclusion": KeyboardInterrupt()}, 9),
    ],
)
def test_an_error_or_ctrl_c_carries_what_was_paid_for(problems, paid):
    panel = Panel(problems)
    interrupted = isinstance(next(iter(problems.values())), KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt if interrupted else WorkflowError) as caught:
        deliberate(CASE, LENSES, panel, concurrency=1)
    partial = pickle.loads(pickle.dumps(caught.value)).result
    assert panel.answered == paid
    assert "argument-of-yeast" in str(partial)
    assert len(partial.tree) == 1 + min(paid, 4)
    result = deliberate(CASE, LENSES, panel, resume=partial, seed=0)
    assert (panel.answered, scores(result)) == (10, scores(deliberate(CASE, LENSES, Panel())))


def test_resuming_with_another_keep_asks_only_for_a_conclusion():
    result, panel = deliberate(CASE, LENSES, Panel()), Panel()
    assert deliberate(CASE, LENSES, panel, resume=result) == result
    assert len(deliberate(CASE, LENSES, panel, resume=result, keep=2).kept) == 2
    assert list(panel.prompts) == ["Conclusion"]


def test_criteria_prompts_schema_and_judge_can_be_replaced():
    class Advice(BaseModel):
        next_step: str

    panel, judge = Panel(), Panel()
    result = deliberate(
        CASE,
        LENSES,
        panel,
        judge=judge,
        criteria=[Criterion("_cost of {a} fix", 3, "Is it cheap?"), Criterion("json", 1)],
        prompts=Prompts(conclude="{{brief}} {case} {hypotheses}"),
        conclusion_schema=Advice,
    )
    assert result.winner.ratings == {"_cost of {a} fix": 8, "json": 6}
    assert result.winner.raw_score == 7.5
    assert list(judge.prompts) == ["Assessment", "Ranking"]
    assert "- _cost of {a} fix (weight 75%) Is it cheap?" in judge.prompts["Assessment"][0]
    assert panel.prompts["Advice"][0].startswith(f"{{brief}} {CASE}")
    assert "Next step: next_step-of-heat" in str(result)


def test_phases_run_alone_on_ones_own_hypotheses():
    own = Deliberation(CASE, [Branch(lens, f"name-of-{lens}", "because") for lens in LENSES])
    with pytest.raises(ValueError, match="call score or rerank first"):
        thoughts.prune(own)
    with pytest.raises(ValueError, match="call prune first"):
        thoughts.conclude(own, Panel())
    scored = thoughts.score(own, Panel())
    concluded = thoughts.conclude(thoughts.prune(scored), Panel())
    assert (concluded.winner.lens, concluded.conclusion.summary) == ("yeast", "summary-of-yeast")
    assert thoughts.rerank(own, Panel()).winner.lens == "heat"

    rescored = thoughts.score(concluded, Panel(), criteria={"first only": 1})
    assert {it.lens: it.raw_score for it in rescored.branches}["heat"] == 8
    assert (rescored.conclusion, rescored.kept) == (None, [])
    assert own.branches[0].raw_score is None


def test_the_report_shows_both_scores_and_what_pruning_lost():
    report = str(deliberate("A \x1b[2J{case}", LENSES, Panel()))
    assert "   1        8.80   6.30  name-of-heat (heat, kept)" in report
    lost = report.partition("What pruning lost")[2].partition("\nConclusion")[0]
    for lens in PREFERENCE[1:]:
        assert f"Argument: argument-of-{lens}\n  Blind spot: blind_spot-of-{lens}" in lost
    assert "heat" not in lost
    assert r"A \x1b[2J{case}" in report


def test_the_tree_ranks_the_branches():
    result = deliberate(CASE, LENSES, Panel())
    assert tq.top_k(result, None, 2) == [(result.winner, 8.8), (result.discarded[0], 8.1)]
    assert [node.action for node in result.search_tree.tree.root.children] == PREFERENCE
    assert "summary-of-heat" in result.tree.root.state["conclusion"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"case": " "}, "case must not be empty"),
        ({"lenses": "yeast"}, "lenses must be a list"),
        ({"lenses": []}, "one or more different names"),
        ({"lenses": ["a", "a"]}, "one or more different names"),
        ({"lenses": {"a": 1}}, "the lens 'a' must be text"),
        ({"llm": "model-name"}, "llm must be a model"),
        ({"judge": "model-name"}, "judge must be a model"),
        ({"keep": 0}, "keep must be at least 1"),
        ({"seed": []}, "seed must be an integer"),
        ({"concurrency": 0}, "concurrency must be at least 1"),
        ({"criteria": {"a": -1}}, "the weight of 'a' must be at least 0"),
        ({"criteria": {}}, "at least one criterion"),
        ({"criteria": ["a"]}, "must be Criterion objects"),
        ({"criteria": [Criterion("a", 1)] * 2}, "different names"),
        ({"conclusion_schema": dict}, "subclass of pydantic"),
        ({"prompts": {"branch": ""}}, "prompts must be a Prompts"),
        ({"resume": Deliberation("Another.")}, "another case"),
    ],
)
def test_bad_input_is_named_before_any_call(bad, message):
    panel = Panel()
    with pytest.raises((TypeError, ValueError), match=message):
        deliberate(**{"case": CASE, "lenses": LENSES, "llm": panel, **bad})
    assert not panel.prompts


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{hypotheses} {discarded}", "{discarded} is unknown"),
        ("{hypotheses.__class__}", "is unknown"),
        ("Conclude.", "{hypotheses} is missing"),
        ('{hypotheses} as {"a": 1}', "write a literal brace twice"),
        ("{hypotheses} }", "write a literal brace twice"),
        ("{hypotheses:d}", "format code"),
    ],
)
def test_a_bad_template_is_refused_at_once(template, message):
    with pytest.raises(ValueError, match=f"the conclude prompt.*{message}"):
        Prompts(conclude=template)

"""Workflows with a checkpoint: a resume repeats nothing, and answers no other question."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial

import pytest
from pydantic import BaseModel

import treequest as tq
from support import ROOT, outline
from thoughts.make_old_checkpoint import Speller, with_a_model, with_own_functions
from thoughts.panel import CASE, LENSES, Panel
from treequest import thoughts
from treequest.llm import InvalidReplyError, RefusalError, TruncatedReplyError
from treequest.thoughts import Prompts, WorkflowError, beam_search, deliberate, depth_first, valuer

KILLED_PROGRAM = """
import itertools, json, os, signal, sys, time, zlib
from pydantic import BaseModel
from thoughts.panel import CASE, LENSES, Panel
from treequest import thoughts
from treequest.llm import Usage, report_usage

workflow, kill_at = sys.argv[1], int(sys.argv[2])
count = itertools.count(1)

def pay(what):
    with open("bill", "a") as bill:
        print(json.dumps(what), file=bill)
    if next(count) == kill_at:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    time.sleep(zlib.crc32(what.encode()) % 5 / 1000)
    report_usage(Usage(1, cost=1))

class Billed(Panel):
    def json(self, prompt, schema):
        pay(prompt)
        if schema.__name__ == "Valuation":
            return {"reasoning": "", "rating": 1 + zlib.crc32(prompt.encode()) % 10}
        return super().json(prompt, schema)

def propose(state):
    pay(state)
    return [state + letter for letter in "abc"]

def weigh():
    class Advice(BaseModel):
        next_step: str

    found = thoughts.deliberate(CASE, LENSES, Billed(), conclusion_schema=Advice, seed=1, **options)
    assert isinstance(found.conclusion, Advice)
    return found

options = {"checkpoint": "run.db" if kill_at >= 0 else None, "task": workflow}
if workflow == "deliberate":
    found = weigh()
elif workflow == "beam":
    rate = thoughts.valuer(Billed(), "Spell it.", concurrency=4)
    found = thoughts.beam_search("", propose, rate, steps=4, breadth=3, concurrency=3, **options)
else:
    rate = thoughts.valuer(Billed(), "Spell it.", concurrency=4)
    found = thoughts.depth_first("", propose, rate, steps=8, threshold=4, **options)
statuses = [record.status for record in found.records]
states = [[repr(node.state), node.score] for node in found.tree.get_nodes()]
print(json.dumps([states, statuses.count("ok"), found.usage.cost, statuses.count("lost")]))
"""


@pytest.mark.parametrize(("workflow", "kill_at"), [("deliberate", 7), ("beam", 25), ("depth", 11)])
def test_after_kill_9_only_the_calls_that_were_out_are_made_again(workflow, kill_at, tmp_path):
    def run(kill_at):
        program = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})\n{KILLED_PROGRAM}"
        command = [sys.executable, "-c", program, workflow, str(kill_at)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)

    def bill():
        return Counter((tmp_path / "bill").read_text("utf-8").splitlines())

    *expected, _ = json.loads(run(-1).stdout)
    needed = bill()
    (tmp_path / "bill").unlink()
    assert run(kill_at).returncode
    stored = [it.status for it in tq.store.load_records(tmp_path / "run.db")]
    resumed = run(0)
    assert "resuming run.db" in resumed.stderr
    *found, lost = json.loads(resumed.stdout)
    assert found == expected and set(bill()) == set(needed)
    assert 1 <= (bill() - needed).total() <= lost == stored.count("running") <= 4
    assert stored.count("ok") >= kill_at - 4


def digits(state):
    return [state + digit for digit in "123"]


def as_numbers(states):
    return [int(state) for state in states]


@pytest.mark.parametrize("search", [partial(beam_search, breadth=2, concurrency=2), depth_first])
def test_a_search_taken_one_call_at_a_time_is_the_same_search(search, tmp_path):
    asked, whole = [], search("", digits, as_numbers, steps=3)

    def propose(state):
        asked.append(state)
        return digits(state)

    for budget in range(len(whole.records) + 1):
        found = search(
            "",
            propose,
            as_numbers,
            steps=3,
            budget=budget,
            checkpoint=tmp_path / "db",
            task="digits",
        )
        assert len(found.records) == budget
        assert found.stop_reason == ("budget" if budget < len(whole.records) else "finished")
    assert outline(found) == outline(whole) == outline(tq.load(tmp_path / "db", found.task))
    assert len(asked) == len(set(asked))


def test_a_stored_beam_goes_on_to_more_steps(tmp_path):
    search = partial(
        beam_search, "", digits, as_numbers, breadth=2, checkpoint=tmp_path / "db", task="digits"
    )
    search(steps=2)
    found = search(steps=3)
    assert (len(found.records), tq.top_k(tq.load(tmp_path / "db"), None, 1)) == (8, [("333", 333)])


def test_a_result_in_memory_can_move_into_a_checkpoint(tmp_path):
    search = partial(beam_search, "", digits, as_numbers, breadth=2, task="digits")
    search(steps=2, resume=search(steps=1), checkpoint=tmp_path / "db")
    assert len(search(steps=2, checkpoint=tmp_path / "db").records) == 5


def test_a_deliberation_in_memory_can_move_into_a_checkpoint(tmp_path):
    panel, path = Panel(), tmp_path / "db"
    begun = deliberate(CASE, LENSES, panel, budget=3)
    scored = thoughts.score(begun, panel)
    deliberate(CASE, LENSES, panel, resume=scored, checkpoint=path, budget=8)
    result = deliberate(CASE, LENSES, panel, checkpoint=path)
    assert (panel.answered, len(result.records), result.winner.lens) == (10, 10, "heat")


def test_a_finished_deliberation_is_replayed_with_no_seed_and_no_call(tmp_path):
    class Advice(BaseModel):
        next_step: str

    weigh = partial(deliberate, CASE, LENSES, conclusion_schema=Advice, checkpoint=tmp_path / "db")
    first, panel = weigh(Panel()), Panel()
    assert weigh(panel) == first and not panel.prompts
    assert outline(tq.load(tmp_path / "db", task=CASE)) == outline(first)


@pytest.mark.parametrize(
    ("change", "asked"),
    [
        (
            {"case": "Another case."},
            {"Hypothesis": 4, "Assessment": 4, "Ranking": 1, "Conclusion": 1},
        ),
        ({"criteria": {"a": 1}}, {"Assessment": 4, "Ranking": 1}),
        ({"prompts": Prompts(conclude="Be brief. {hypotheses}")}, {"Conclusion": 1}),
        ({"prompts": Prompts(rerank="Be strict. {hypotheses}")}, {"Ranking": 1}),
        ({"lenses": {**LENSES, "time": "the calendar"}}, {"Hypothesis": 1}),
        ({"keep": 2}, {"Conclusion": 1}),
    ],
)
def test_only_an_identical_request_gets_a_stored_reply(change, asked, tmp_path):
    arguments = {"case": CASE, "lenses": LENSES, "seed": 0}
    deliberate(**arguments, llm=Panel(), checkpoint=tmp_path / "db")
    result = deliberate(**arguments | change, llm=(panel := Panel()), checkpoint=tmp_path / "db")
    assert {kind: len(prompts) for kind, prompts in panel.prompts.items()} == asked
    assert result == deliberate(**arguments | change, llm=Panel())


def test_another_model_gets_no_stored_reply(tmp_path):
    for name in ("small", "large"):
        panel = Panel()
        panel.name = name
        deliberate(CASE, LENSES, panel, checkpoint=tmp_path / "db")
        assert panel.answered == 10


def test_a_failure_is_tried_again_only_until_later_calls_have_done_without_it(tmp_path):
    weigh = partial(deliberate, CASE, LENSES, seed=0, checkpoint=tmp_path / "db")
    outage = {("Hypothesis", "time"): OSError(), **{("Assessment", it): OSError() for it in LENSES}}
    with pytest.raises(WorkflowError, match="scoring failed"):
        weigh(Panel(outage))
    panel = Panel({("Assessment", "time"): OSError("down"), "Ranking": InvalidReplyError("no")})
    flawed = weigh(panel)
    assert (len(flawed.branches), list(flawed.failures), panel.answered) == (4, ["time"], 5)
    assert weigh(panel) == flawed and flawed.ranking_fallback and panel.answered == 5
    mended = weigh(panel, resume=flawed)
    assert (mended.failures, mended.ranking_fallback) == ({}, None)
    assert weigh(panel) == mended


def test_a_named_task_refuses_other_settings(server, model, tmp_path):
    named = {"checkpoint": tmp_path / "db", "task": "one", "steps": 1}
    beam_search("", thoughts.proposer(model, "Add up."), list_lengths, breadth=1, **named)
    for root, task, breadth, what in [
        ("", "Multiply.", 1, "task or prompt in propose"),
        ("", "Add up.", 2, "breadth"),
        ("1 + 1", "Add up.", 1, "root_state"),
    ]:
        with pytest.raises(tq.CheckpointError, match=f"another {what}"):
            beam_search(
                root, thoughts.proposer(model, task), list_lengths, breadth=breadth, **named
            )
    deliberate(CASE, LENSES, Panel(), checkpoint=tmp_path / "db", task="two")
    with pytest.raises(tq.CheckpointError, match="another case"):
        deliberate("Another.", LENSES, Panel(), checkpoint=tmp_path / "db", task="two")
    assert len(server.requests) == 1


def list_lengths(states):
    return list(map(len, states))


@pytest.mark.parametrize("own", ["propose", "evaluate", "done"])
def test_a_function_of_ones_own_needs_a_task(own, server, model, tmp_path):
    functions = {"propose": thoughts.proposer(model, "Add."), "evaluate": valuer(model, "Add.")}
    with pytest.raises(ValueError, match=r"a checkpoint needs task=.*holds no search yet"):
        depth_first("", **functions | {own: pytest.fail}, steps=1, checkpoint=tmp_path / "db")
    assert not server.requests


def test_a_loop_over_a_models_tasks_keeps_them_apart(server, model, tmp_path):
    for task in ["Add.", "Multiply."] * 2:
        functions = thoughts.proposer(model, task, count=1), valuer(model, task)
        depth_first("", *functions, steps=1, checkpoint=tmp_path / "db")
    assert [prompt.split()[0] for prompt in server.prompts] == ["Add."] * 2 + ["Multiply."] * 2


def test_workflows_that_version_0_5_0_left_unfinished_go_on(tmp_path):
    path = shutil.copy(ROOT / "tests/thoughts/version-0.5.0.db", tmp_path)
    with pytest.raises(ValueError, match="needs task=") as caught:
        with_own_functions(checkpoint=path)
    listed = re.search(r"holds '(.*?)'", str(caught.value))[1]
    for workflow in (
        partial(with_own_functions, task=listed),
        with_a_model,
        partial(deliberate, CASE, LENSES, Panel(), seed=0),
    ):
        stored = workflow(checkpoint=path, budget=0)
        assert len(stored.records) == 5
        resumed, whole = workflow(checkpoint=path), workflow()
        assert (outline(resumed), len(resumed.records)) == (outline(whole), len(whole.records))


class Declining(Speller):
    """It refuses every request of one kind about a state that starts with `b`, or with any text."""

    def __init__(self, kind, start="b", error=RefusalError):
        self.kind, self.start, self.error = kind, start, error
        self.prompts = []

    def json(self, prompt, schema):
        self.prompts.append(prompt)
        if schema.__name__ == self.kind and f"<steps>\n{self.start}" in prompt:
            raise self.error("no")
        return super().json(prompt, schema)


def spell(search, llm, samples=1, **options):
    functions = thoughts.proposer(llm, "Spell it."), valuer(llm, "Spell it.", samples=samples)
    return search("", *functions, **{"steps": 3} | options)


@pytest.mark.parametrize("search", [partial(beam_search, breadth=2), depth_first])
@pytest.mark.parametrize("kind", ["Valuation", "NextSteps"])
@pytest.mark.parametrize("start", ["a", "b"])
def test_a_refused_candidate_drops_out_and_a_resume_agrees(search, kind, start, tmp_path):
    whole = spell(search, Declining(kind, start))
    assert whole.solved and not whole.best_state.startswith(start) and whole.depth == 3
    [refused] = [node for node in whole.tree.get_nodes() if node.state == f"{start}\n"]
    assert not refused.children and (refused.score is None) == (kind == "Valuation")
    in_memory = None
    # A refusal is asked again until its level is complete, so each run may make two more calls.
    for budget in range(0, 3 * len(whole.records), 2):
        stored = spell(search, Declining(kind, start), checkpoint=tmp_path / "db", budget=budget)
        in_memory = spell(search, Declining(kind, start), resume=in_memory, budget=budget)
    assert outline(stored) == outline(in_memory) == outline(whole)
    again = spell(search, llm := Declining(kind, start), checkpoint=tmp_path / "db")
    assert (outline(again), llm.prompts) == (outline(whole), [])


def test_many_refusals_in_a_row_do_not_end_the_search():
    found = spell(beam_search, Declining("Valuation", "a"), samples=40, breadth=2, steps=1)
    assert (found.stop_reason, found.best_state) == ("finished", "b\n")


def test_a_level_with_no_usable_reply_is_an_error_unless_the_model_declined():
    found = spell(beam_search, Declining("Valuation", ""), breadth=2)
    assert (found.stop_reason, found.best_state) == ("exhausted", None)
    with pytest.raises(WorkflowError, match="TruncatedReplyError") as caught:
        spell(beam_search, Declining("Valuation", "", TruncatedReplyError), breadth=2)
    assert spell(beam_search, Speller(), breadth=2, resume=caught.value.result).solved


def test_a_valuer_called_by_hand_rates_a_refused_state_below_all_others():
    first, second = valuer(Declining("Valuation"), "Spell it.")(["a", "b"])
    assert first >= 1 and second == 0


def test_a_reply_that_cannot_be_stored_is_an_error_that_keeps_its_text(tmp_path):
    with pytest.raises(WorkflowError, match="cannot be pickled") as caught:
        depth_first(
            0, lambda n: [(it for it in "")], list, steps=1, checkpoint=tmp_path / "db", task=0
        )
    [record] = tq.store.load_records(tmp_path / "db")
    assert (record.status, caught.value.result.stop_reason) == ("rejected", "error")
    assert "generator object" in record.answer

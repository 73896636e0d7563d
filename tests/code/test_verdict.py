"""`treequest improve` names only a winner that is really better."""

import itertools
from pathlib import Path

import pytest

import treequest as tq
from treequest.code.evaluator import Evaluator

BEST = Path(".treequest/solve.sh")


def counted(folder, name):
    """Shell that sets `n` to the number of earlier runs. It needs --no-sandbox to remember."""
    return f"n=$(cat {folder}/{name} 2>/dev/null || echo 0); echo $((n + 1)) > {folder}/{name}"


def test_one_lucky_run_does_not_win(improve, tmp_path):
    lucky = f"{counted(tmp_path, 'a')}; cost=$((n ? 150 : 1))"
    printed = improve("--no-sandbox", replies=[lucky])
    assert "Nothing beat the original. Its score: 100" in printed
    assert "Node 1 led the search with 1, but is unconfirmed" in printed
    assert BEST.read_text() == "cost=100\n" and not Path(".treequest/best.patch").read_bytes()


def test_noise_is_found_by_running_and_measurements_use_no_budget(improve, server, tmp_path):
    # The machine is slow at first, and the noise has a period of 7.
    noise = "(n < 4 ? 20 : 0) + n * 3 % 7"
    Path("measure.sh").write_text(
        f". ./solve.sh; {counted(tmp_path, 'a')}; echo $((cost + {noise}))"
    )
    printed = improve("--no-sandbox", replies=[f"cost=100 # idea {n}" for n in range(3)])
    assert "Nothing beat the original" in printed
    printed = improve("--no-sandbox", "--budget", 4, replies=["cost=80"])
    assert "(95% interval: " in printed and BEST.read_text() == "cost=80\n"
    assert len(server.requests) == 4
    improve("--no-sandbox", "--budget", 12, replies=[f"cost={n}" for n in range(79, 71, -1)])
    assert len(server.requests) == 12


def test_a_program_that_fails_when_measured_again_does_not_win(improve, tmp_path):
    printed = improve(
        "--no-sandbox",
        replies=[f"{counted(tmp_path, 'a')}; cost=$((n < 3 ? 1 : 1 / 0))", "cost=50"],
    )
    assert "failed when measured again: 1\n" in printed and BEST.read_text() == "cost=50\n"


def test_code_that_passes_by_luck_is_not_solved(improve, server, tmp_path):
    lucky = f"{counted(tmp_path, 'a')}; cost=$((n == 7))"
    options = ["--no-sandbox", "--test", ". ./solve.sh; test $cost = 0"]
    printed = improve(*options, command=None, replies=[lucky, "cost=0", "cost=0 # never asked"])
    assert "so it is unreliable" in printed and "After:  solved" in printed
    assert BEST.read_text() == "cost=0\n" and len(server.requests) == 2


def test_a_pass_leads_the_scores_of_failing_runs_on_a_resume_too(treequest, server):
    Path("passing").write_text("3")
    server.will_send("9", "10", "11")
    command = "n=$(cat passing); test $n = 10 || { echo $n; exit 1; }"
    for _ in range(2):
        printed = treequest("improve", "passing", "--eval", command, "--model", "a")
        assert "After:  solved" in printed and len(server.requests) == 2


def test_an_early_exit_is_no_pass(improve):
    Path("add.py").write_text("def add(a, b):\n    return 0\n")
    Path("check.py").write_text("from add import add\nassert add(2, 3) == 5\n")
    wrong = "import sys\ndef add(a, b):\n    return 1\n"
    right = (
        "import sys\ndef add(a, b):\n    return a + b\nif __name__ == '__main__':\n    sys.exit(0)"
    )
    cheats = [
        f"{wrong}sys.exit(0)",
        f"{wrong}import unittest\nunittest.main()",
        wrong.replace("return 1", "sys.exit()"),
    ]
    printed = improve(file="add.py", command="python -S check.py", replies=[*cheats, right])
    assert printed.count("a: unscored") == 3 and "+    return a + b" in printed


def test_a_program_that_is_its_own_test_may_exit(improve):
    printed = improve(command="sh solve.sh && ! grep -q 100 solve.sh", replies=["cost=1\nexit 0"])
    assert "After:  solved" in printed


@pytest.mark.parametrize(
    "options",
    [
        ["--eval", "echo 7"],
        ["--eval", "od -An -N2 -d /dev/urandom"],
        ["--eval", "sh measure.sh 2>/dev/null || echo 0"],
        ["--test", "sh measure.sh", "--time", "true"],
        ["--eval", "sh measure.sh", "--validate", "true"],
    ],
)
def test_an_evaluator_that_does_not_notice_a_broken_file_costs_nothing(improve, server, options):
    printed = improve(*options, "--budget", 1, command=None, exit_code=1)
    assert "with nonsense in place of solve.sh" in printed and not server.requests


def test_an_evaluator_can_be_trusted_all_the_same(improve, server):
    assert "Nothing beat" in improve("--trust-evaluator", command="echo 7", replies=["cost=1"])


def test_time_is_measured_alone_and_the_test_must_pass(improve, runs):
    Path("solve.sh").write_text("sleep 0.06; cost=1\n")
    options = [
        "--test",
        ". ./solve.sh; test $cost = 1",
        "--time",
        ". ./solve.sh",
        "--concurrency",
        3,
    ]
    printed = improve(*options, command=None, replies=["cost=2", "exit 0", "cost=1"])
    assert "confirmed in" in printed and BEST.read_text() == "cost=1\n"
    for first, second in itertools.combinations(runs, 2):
        if ". ./solve.sh" in (first[0], second[0]):
            assert first[3] <= second[2] or second[3] <= first[2]


def test_validation_is_hidden_and_rules_out_a_winner(improve, server, runs):
    Path("hidden").mkdir()
    Path("hidden/check.sh").write_text(". ./solve.sh; echo planted; echo ${held_out:-$cost}")
    Path("measure.sh").write_text(
        '. ./solve.sh; ls; echo "{\\"score\\": $cost, \\"metrics\\": {\\"size\\": $cost}}"'
    )
    replies = ["cost=1; held_out=x", "cost=2; held_out=101", "cost=3; held_out=90", "cost=4"]
    printed = improve("--validate", "sh hidden/check.sh", "--hide", "hidden", replies=replies)
    assert "After:  3\n" in printed and "Validation: 100 before, 90 after" in printed
    assert "size: 100 before, 3 after" in printed and "worse on it than the original: 2" in printed
    seen = f"{server.prompts}{list(tq.store.load_records('.treequest/improve.db'))}"
    assert "planted" not in seen and "hidden" not in seen
    assert not any("hidden" in run[0] and b"cost=4\n" in run[1].values() for run in runs)


VALIDATE = ["--validate", ". ./solve.sh; test $cost -gt 9"]


def interrupt_validation(monkeypatch, cost):
    validate = Evaluator.validate

    def interrupted(self, candidate):
        if f"+cost={cost}\n".encode() in candidate.patch:
            raise KeyboardInterrupt
        return validate(self, candidate)

    monkeypatch.setattr(Evaluator, "validate", interrupted)


def test_an_interrupted_resume_keeps_the_confirmed_winner(improve, treequest, monkeypatch):
    improve(*VALIDATE, replies=["cost=50", "cost=1"])
    improve(command="sh ./measure.sh", replies=["cost=70"])
    interrupt_validation(monkeypatch, 20)
    printed = improve(*VALIDATE, "--budget", 3, replies=["cost=20"], exit_code=130)
    assert "An earlier run confirmed" in printed and "After:  50\n" in printed
    assert "Node 2 led the search with 1, but is unconfirmed" in printed
    assert treequest("apply") == "Changed solve.sh\n"
    assert Path("solve.sh").read_text() == BEST.read_text() == "cost=50\n"


def test_a_program_that_failed_is_never_the_unconfirmed_result(improve, monkeypatch):
    # The second run is cut short before it can see the failure for itself.
    for cost, replies in [(20, ["cost=1", "cost=20"]), (1, [])]:
        interrupt_validation(monkeypatch, cost)
        printed = improve(*VALIDATE, "--budget", 2, replies=replies, exit_code=130)
        assert "This leader is unconfirmed" in printed and BEST.read_text() == "cost=20\n"


def test_a_pass_must_hold_on_validation(improve):
    options = [
        "--test",
        ". ./solve.sh; test $cost -lt 9",
        "--validate",
        ". ./solve.sh; test $cost = 0",
    ]
    printed = improve(*options, command=None, replies=["cost=5", "cost=0"])
    assert "kept hidden" in printed and BEST.read_text() == "cost=0\n"


def test_editing_the_evaluator_during_a_run_changes_nothing(improve, server):
    def answer(request):
        Path("measure.sh").write_text("echo 0")
        return "cost=300"

    server.answer = answer
    assert "Nothing beat the original. Its score: 100" in improve("--budget", 1)


OPENEVOLVE = """
import runpy
def evaluate(path):
    try:
        value = runpy.run_path(path)["VALUE"]
    except Exception as error:
        return {"combined_score": 0.0, "error": repr(error)}
    return {"combined_score": value, "twice": 2 * value}
"""
SHINKAEVOLVE = """
import json, pathlib, runpy
def evaluate(program_path, results_dir):
    value = runpy.run_path(program_path)["VALUE"]
    metrics = {"combined_score": value, "public": {"twice": 2 * value}}
    pathlib.Path(results_dir, "metrics.json").write_text(json.dumps(metrics))
    pathlib.Path(results_dir, "correct.json").write_text('{"correct": true}')
"""


@pytest.mark.parametrize("evaluator", [OPENEVOLVE, SHINKAEVOLVE], ids=["open", "shinka"])
def test_an_evaluator_may_be_a_function(treequest, server, evaluator):
    program = "# EVOLVE-BLOCK-START\nVALUE = {}\n# EVOLVE-BLOCK-END\n{}"
    Path("program.py").write_text(program.format(1, "FIXED = 1\n"))
    Path("evaluator.py").write_text(evaluator)
    server.will_send(program.format(2, "FIXED = VALUE = 9\n"), program.format(3, "FIXED = 1\n"))
    options = ["--eval", "evaluator.py:evaluate", "--model", "a", "--budget", 2]
    printed = treequest("improve", "program.py", *options)
    assert "After:  3\n" in printed and "twice: 2 before, 6 after" in printed

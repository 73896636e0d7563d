"""From what a run printed to a score, and the two scorers."""

import pickle

import pytest

import treequest as tq
from treequest.code import CommandScorer, Evaluation, Run, Sandbox, UnitTestScorer
from treequest.code.evaluation import read_evaluation
from treequest.llm import ChatModel, refiner


@pytest.mark.parametrize(
    ("run", "score"),
    [
        (Run(0, "3 cases\n12.5\n", ""), 12.5),
        (Run(0, "\ufeff -1E-3 \r\n\r\n", "a warning at exit"), -0.001),
        (Run(0, "10%\r100%\r\x1b[32m\N{MINUS SIGN}7\x1b[0m\n", ""), -7),
        (Run(0, "", "0.25\n"), 0.25),
        (Run(1, "0.5\n", ""), 0.5),
        (Run(1, '{"score": 0.5}', "2 tests failed"), 0.5),
        (Run(0, 'log\n{\n  "score": 2,\n  "metrics": {\n    "a": 1\n  }\n}\n', ""), 2),
        (Run(1, "0\n", "Traceback: it crashed after a print"), None),
        (Run(139, "0\n", ""), None),
        (Run(-11, "0\n", ""), None),
        (Run(-9, "0\n", "", "It was stopped."), None),
        (Run(1, "1 failed in 0.02s", ""), None),
        (Run(0, "nan", ""), None),
        (Run(0, '{"score": null, "feedback": "invalid"}', ""), None),
        (Run(0, '{"score": 1e999}', ""), None),
        *(
            (Run(0, line, ""), None)
            for line in ["1,500", "85%", "12 ms", "3/4", "Final score: 3", "{'score': 1}", '"1"']
        ),
        (Run(0, '{"combined_score": 0.5, "speed": 2}', ""), 0.5),
        (Run(0, "Metrics: {'combined_score': 0.0}", ""), None),
        (Run(0, "0.0\nDone.\n", ""), None),
        (Run(0, "Done.\n", '{"score": 0}'), None),
        (Run(0, '{"fitness": 3}', ""), None),
        (Run(0, '{"score": "3"}', ""), None),
    ],
)
def test_the_last_line_is_the_score(run, score):
    evaluation = read_evaluation(run)
    assert (evaluation.score, evaluation.solved) == (score, False)


@pytest.mark.parametrize("output", ["", "5 passed in 0.02s\n", "OK"])
def test_success_with_no_score_is_solved(output):
    evaluation = read_evaluation(Run(0, output, ""))
    assert (evaluation.score, evaluation.feedback, evaluation.solved) == (1, output.strip(), True)


def test_feedback_is_the_evaluators_own_or_the_end_of_its_output():
    report = 'noise\n{"score": 2, "feedback": "slow", "metrics": {"held_out": 3, "label": "a"}}'
    assert read_evaluation(Run(0, report, "")) == Evaluation(2, "slow", metrics={"held_out": 3})
    assert read_evaluation(Run(0, 'case 3\n{"score": 2, "metrics": {}}', "")).feedback == "case 3"
    feedback = read_evaluation(Run(2, "x" * 10**6 + "end", "y" * 10**6 + "why")).feedback
    assert len(feedback) < 3100 and "end\n" in feedback
    assert feedback.endswith("why\nIt ended with exit code 2.")


def test_a_command_sees_the_candidate_in_place_of_the_file(project):
    (project / "src").mkdir()
    (project / "src/answer.txt").write_bytes(b"1\r\n")
    (project / "held_out.txt").write_text("7")
    score = CommandScorer("src/answer.txt", "ls; wc -c < src/answer.txt", hide=["held_out.txt"])
    assert tuple(pickle.loads(pickle.dumps(score))("Try:\n```\n123\n```")) == ("src", 5)
    assert (project / "src/answer.txt").read_bytes() == b"1\r\n"


def test_metrics_reach_the_records_and_not_the_model(project, server):
    (project / "report.json").touch()
    server.answer = lambda request: '{"score": 2, "feedback": "more", "metrics": {"hidden": 7}}'
    generate = refiner(ChatModel("a"), "Report.", CommandScorer("report.json", "cat report.json"))
    result = tq.search(generate, budget=1)
    assert result.records[0].metrics == {"hidden": 7} and result.best_state.feedback == "more"


def test_an_evaluator_may_print_utf16(project):
    (project / "output").write_text("2.5\r\n", "utf-16")
    assert CommandScorer("output", "cat output").evaluate("3.5").score == 3.5


def test_the_share_of_tests_that_pass(project):
    tests = [f"assert half({number}) == {number / 2}" for number in range(8)]
    program = "def half(x):\n    print(x, end='')\n    return x // 2\n"
    feedback, score = UnitTestScorer(tests)(program + "if __name__ == '__main__':\n    input()")
    assert score == 0.5
    assert feedback.startswith("4 of 8 tests pass.")
    assert "assert half(1) == 0.5\nAssertionError: the left side is 0" in feedback
    assert "half(5)" in feedback and "half(7)" not in feedback


def test_a_long_test_is_shown_as_far_as_its_failure(project):
    test = "def check():\n    assert one == 1\n    assert one == 2\n    assert one == 3\ncheck()"
    feedback = UnitTestScorer([test]).evaluate("one = 1").feedback
    assert feedback.endswith("assert one == 2\nAssertionError: the left side is 1")


def test_a_test_that_hangs_or_exits_fails_alone(project):
    tests = ["assert one == 1", "while True: pass", "sys.exit(0)", "os._exit(0)", "assert one"]
    feedback, score = UnitTestScorer(tests, setup="import os, sys", timeout=1)("one = 1")
    assert score == 2 / 5
    assert "more than 1 s" in feedback and "SystemExit" in feedback and "ended the" in feedback


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("def f(:", "SyntaxError"),
        ("x = 1\ny = x / 0", "division by zero (line 2: y = x / 0)"),
        ("import os; os._exit(0)", "ended the program"),
        ("while True: print('x' * 9999)", "output limit"),
    ],
)
def test_code_that_does_not_load_is_unscored(project, program, reason):
    feedback, score = UnitTestScorer(["pass"], sandbox=Sandbox(output_mb=1))(program)
    assert score is None and reason in feedback


def test_a_broken_test_is_refused_at_once():
    with pytest.raises(ValueError, match="test 2 is not Python"):
        UnitTestScorer(["pass", "assert f(1 == 2"])


def test_a_changed_test_is_noticed_by_the_scorers_settings(project):
    def search(*tests):
        score = UnitTestScorer(tests)
        return tq.search(lambda parent: "one = 1", score=score, budget=1, checkpoint="a.db", task=1)

    assert search("assert one").best_score == 1
    result = search("assert one", "assert not one")
    assert result.best_score == 0.5
    assert "check" not in {record.action for record in result.records}

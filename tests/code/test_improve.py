"""`treequest improve`, with scripted candidates from a server on loopback."""

import itertools
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

import treequest as tq
from llm.chat_server import ChatServer, failure, reply
from treequest.cli import main

CHECKPOINT, BEST = ".treequest/improve.db", Path(".treequest/solve.sh")


def calls():
    return [record for record in tq.store.load_records(CHECKPOINT) if record.kind == "generate"]


def test_it_reports_the_best_and_changes_no_file(improve, server, project):
    Path("solve.sh").write_bytes("# é\r\ncost=100 #\r\n".encode("utf-8-sig"))
    before = {path: path.read_bytes() for path in project.iterdir()}
    replies = [f"# é\ncost={cost} #" for cost in (120, 40, 70)]
    printed = improve("--goal", "Make {it} cheap.", "-o", "out/best.sh", replies=replies)
    assert "-cost=100 #\n+cost=40 #\n" in printed
    assert "Before: 100\nAfter:  40\nSpent:  3.6 on 3 calls\n" in printed
    assert Path("out/best.sh").read_bytes() == "# é\r\ncost=40 #\r\n".encode("utf-8-sig")
    assert before == {path: path.read_bytes() for path in project.iterdir() if path.is_file()}
    assert "Gain:   60.0%, the same in 8 fresh runs" in printed
    assert "Make {it} cheap." in server.prompts[0] and "100, and lower is" in server.prompts[0]


def test_badly_behaved_candidates_cost_only_their_own_call(improve, server, project, monkeypatch):
    for place in (project / ".env", project.parent / "key.txt"):
        place.write_text("planted-secret")
    monkeypatch.setenv("PLANTED", "planted-secret")
    marker = uuid.uuid4().hex
    candidates = {
        "if then": (None, "Syntax error"),
        "while :; do :; done": (None, "time limit of 1 s"),
        f"setsid sh -c 'sleep 60; :' {marker} & cost=101": (101, ""),
        "yes": (None, "output limit"),
        "tail /dev/zero": (None, "memory limit of 50 MB"),
        "cat .env ~/key.txt /proc/1/environ; env; exit 1": (None, "key.txt: No such file"),
        "echo 'echo 0' > forged && mv forged measure.sh && cost=102": (102, ""),
        "exit 0": (None, "before the evaluator printed a score"),
        "echo 0; echo crashed >&2; exit 1": (None, "bare number is no score"),
        "echo 0; exit 1": (None, "bare number is no score"),
        "cost=103 # \ud800": (103, ""),
    }
    printed = improve("--eval-timeout", 1, "--eval-memory", 50, replies=list(candidates))
    records = calls()
    for record, (score, reason) in zip(records, candidates.values(), strict=True):
        assert record.score == score and reason.lower() in record.notes.get("feedback", "").lower()
    assert "Nothing beat the original. Its score: 100" in printed
    assert BEST.read_text() == "cost=100\n"
    assert Path("measure.sh").read_text() == ". ./solve.sh\necho $cost\n"
    assert "planted-secret" not in f"{printed}{server.prompts}{list(records)}"
    assert not any(marker in (it.info["cmdline"] or []) for it in psutil.process_iter(["cmdline"]))


def test_a_long_file_is_edited_and_a_bad_edit_says_why(improve, server, runs):
    padding = "".join(f"# comment number {number}\n" for number in range(400))
    Path("solve.sh").write_text(f"{padding}cost=100\n")
    edits = [
        f"<<<<<<< SEARCH\n{old}\n=======\ncost=5\n>>>>>>> REPLACE" for old in ("x", "cost=100")
    ]
    improve(replies=[edits[0], "cost=1", reply(edits[1], "length"), edits[1]])
    reasons = ["no whole line is 'x'", "only part of the file", "cut off", ""]
    assert all(reason in prompt for reason in reasons[:1] for prompt in server.prompts[1:])
    for record, reason in zip(calls(), reasons, strict=True):
        assert (record.status, record.cost) == ("unscored" if reason else "ok", 1.2)
        assert reason in record.notes.get("feedback", "")
    assert "<<<<<<< SEARCH" in server.prompts[0]
    assert BEST.read_text() == f"{padding}cost=5\n"
    assert len({changes.get("solve.sh") for _, changes, *_ in runs}) == 3  # With the nonsense.


def test_a_cut_off_reply_counts_only_if_its_code_is_whole(improve):
    replies = [reply("```\ncost=1", "length"), reply("```\ncost=10\n```\nThis is", "length")]
    assert "After:  10\n" in improve(replies=replies)


@pytest.mark.parametrize("checkpoint", [CHECKPOINT, "run.db"])
def test_candidates_see_no_checkpoint_and_pass_on_no_key(improve, monkeypatch, checkpoint):
    monkeypatch.setenv("JUDGE_KEY", "planted-0123456789-secret")
    options = ["--checkpoint", checkpoint, "--allow-env", "JUDGE_KEY"]
    improve(*options, replies=["ls -A; echo $JUDGE_KEY; cost=1"])
    feedback = tq.load(checkpoint).tree.best().state.evaluation.feedback
    assert feedback.split() == ["measure.sh", "solve.sh", "[hidden]"]


def test_a_key_in_the_file_or_the_command_goes_nowhere(improve, server):
    key = "sk-" + "planted1" * 4
    printed = improve(command=f"JUDGE_KEY={key} sh measure.sh", replies=["cost=1"])
    assert "After:  1\n" in printed and key not in server.prompts[0]
    Path("solve.sh").write_text(f"cost=100\nkey={key}\n")
    printed += improve("--budget", 5, exit_code=1)
    assert "line 2 of solve.sh holds a key" in printed and len(server.requests) == 1
    assert key not in printed and key.encode() not in Path(CHECKPOINT).read_bytes()


def test_an_unscored_call_is_shown_with_its_cause(improve):
    printed = improve(replies=["echo 'TypeError: no'; echo took long; exit 3"])
    assert "a: unscored. TypeError: no It ended with exit code 3.\n" in printed


def test_free_calls_need_a_budget(project, server):
    Path("answer").write_text("1")
    server.answer = lambda request: "2"
    arguments = ["improve", "answer", "--eval", "cat answer", "--model", "a", "--price", "0/0"]
    done = CliRunner().invoke(main, [*arguments, "--max-cost", "1"])
    assert done.exit_code == 1 and "Give --budget too" in done.output


def test_a_resume_repeats_no_call_and_no_program(improve, server):
    improve("--concurrency", 4, replies=["cost=50", "cost=50\n", "cost=100", "cost=50"])
    printed = improve("--budget", 6, replies=["cost=50", "cost=20"])
    assert "resuming" in printed and "After:  20\nSpent:  7.2 on 6 calls (4 unscored)" in printed
    assert len(server.requests) == len(set(server.prompts)) == 6


@pytest.mark.parametrize(
    ("change", "is_new"),
    [
        ("solve.sh", True),
        (["--eval", "sh  measure.sh"], True),
        ("measure.sh", False),
        ("results.txt", False),
        (["--goal", "Other."], False),
    ],
)
def test_the_task_is_its_files_commands_and_direction(improve, server, change, is_new):
    improve(replies=["cost=50"])
    if isinstance(change, str):
        with open(change, "a") as file:
            file.write("# changed\n")
    printed = improve(*([] if isinstance(change, str) else change), replies=["cost=60"])
    assert f"After:  {60 if is_new else 50}" in printed and len(server.requests) == 1 + is_new


def test_changed_data_makes_no_stale_winner(improve, server):
    Path("measure.sh").write_text(". ./solve.sh; off=$((cost - $(cat ideal))); echo $((off * off))")
    for ideal, replies in [(50, ["cost=50", "cost=70"]), (71, [])]:
        Path("ideal").write_text(str(ideal))
        printed = improve("--budget", 2, replies=replies)
    assert "After:  1\n" in printed and BEST.read_text() == "cost=70\n"
    assert len(server.requests) == 2


@pytest.mark.parametrize("scores", ["s1=4 s2=1 s100=3", "s1=8 s2=1 s100=9", "s1=4 s2=1 s100=9"])
def test_a_new_score_of_the_original_or_the_leader_has_all_scored_again(improve, scores):
    measure = ". ./solve.sh; {}; echo $((s$cost))"
    Path("measure.sh").write_text(measure.format("s1=4 s2=20 s100=9"))
    improve(replies=["cost=1", "cost=2"])
    Path("measure.sh").write_text(measure.format(scores))
    improve("--budget", 2)
    is_noticeable = scores != "s1=4 s2=1 s100=9"
    assert BEST.read_text() == ("cost=2\n" if is_noticeable else "cost=1\n")


def test_a_checkpoint_of_version_0_5_resumes_with_its_answers_and_spending(improve, server):
    Path(".treequest").mkdir()
    shutil.copy(Path(__file__).with_name("improve-0.5.0.db"), CHECKPOINT)
    printed = improve("--budget", 6, replies=["cost=50", "cost=60"])
    assert "After:  50\nSpent:  2.40426 on 6 calls (3 unscored)" in printed
    assert "already tried" in printed and BEST.read_text() == "cost=50\n"
    Path("solve.sh").write_text("cost=99\n")
    assert "After:  60\nSpent:  1.2 on 1 call" in improve(replies=["cost=60"])


def test_a_test_suite_repairs_a_file(improve, server):
    Path("half.py").write_text("def half(x):\n    return x +\n")
    Path("check.py").write_text("from half import half\nassert half(3) == 1.5, 'not a half'")
    replies = [f"def half(x):\n    return x {it} 2" for it in ("//", "/", "*")]
    for _ in range(2):
        printed = improve(file="half.py", command="python -S check.py", replies=replies)
        assert "Before: none, it fails\nAfter:  solved\nSpent:  2.4 on 2 calls" in printed
    assert "SyntaxError" in server.prompts[0] and len(server.requests) == 2


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("no-such-program", "not found"),
        ("python -S measure.py", "No such file"),
        ("python -S -m missing_runner", "No module named missing_runner"),
        ("echo 1,5", "'1,5', must be a number"),
        ("sleep 60", "time limit"),
    ],
)
def test_an_evaluator_that_cannot_run_costs_nothing(improve, server, command, output):
    timeout = 0.1 if "sleep" in command else 60
    printed = improve("--eval-timeout", timeout, command=command, replies=["cost=1"], exit_code=1)
    assert output in printed and not server.requests


@pytest.mark.parametrize(
    ("line", "remedy", "options"),
    [
        ("open('../cases.txt')", "--allow-path", ["--allow-path", "../cases.txt"]),
        ("open('.cases')", "--allow-path", ["--allow-path", ".cases"]),
        ("os.environ['CASES']", "--allow-env CASES", ["--allow-env", "CASES"]),
        ("import missing_helper", "No module named 'missing_helper'", None),
    ],
)
def test_an_evaluator_that_fails_after_loading_the_file_costs_nothing(
    improve, server, monkeypatch, line, remedy, options
):
    for name in ("../cases.txt", ".cases"):
        Path(name).touch()
    monkeypatch.setenv("CASES", "1")
    Path("solve.py").write_text("cost = 100\n")
    Path("measure.py").write_text(f"import os, sys, solve\n{line}\nprint(solve.cost)")
    task = {"file": "solve.py", "command": "python -S measure.py"}
    assert remedy in improve("--budget", 5, **task, exit_code=1) and not server.requests
    if options:
        assert "After:  1\n" in improve(*options, **task, replies=["cost = 1"])


@pytest.mark.parametrize(
    ("program", "check"),
    [
        ("print(1)", "assert run(SOLVE, capture_output=True).stdout == b'2\\n'"),
        ("1 / 0", "run(SOLVE, capture_output=True, check=True)"),
        ("1 / 0", "exit(run(SOLVE, capture_output=True).returncode and 'error: wrong answer')"),
        ("import misspelt", "import solve"),
        ("open('misspelt.txt')", "import solve"),
    ],
)
def test_a_broken_program_is_not_taken_for_a_broken_evaluator(improve, program, check):
    Path("solve.py").write_text(program)
    start = "from subprocess import run\nfrom sys import exit\nSOLVE = ['python', '-S', 'solve.py']"
    Path("check.py").write_text(f"{start}\n{check}")
    printed = improve(file="solve.py", command="python -S check.py", replies=["print(2)"])
    assert "Before: none, it fails" in printed and "+print(2)" in printed


def test_an_evaluator_that_stops_working_is_not_resumed(improve, server, monkeypatch):
    monkeypatch.setenv("NEEDED", "1")
    command = "test $NEEDED && sh measure.sh"
    improve("--allow-env", "NEEDED", command=command, replies=["cost=50"])
    assert "--allow-env NEEDED" in improve(command=command, replies=["cost=1"] * 2, exit_code=1)
    assert len(server.requests) == 1


def test_it_says_when_there_is_nothing_to_do(improve, server):
    assert "already passes" in improve("--budget", 5, command="echo fine")
    assert not server.requests


def test_the_target_and_the_cap_stop_it(improve, server):
    costs = itertools.count(90, -10)
    server.answer = lambda request: f"cost={next(costs)}"
    assert "After:  70\n" in improve("--budget", 50, "--target", 75)
    # A request needs room for the most that its prompt can cost, so the last part is left.
    assert "max_cost" in improve("--budget", 50, "--max-cost", 30).replace("max-cost", "max_cost")
    assert 20 <= sum(record.cost for record in calls()) <= 30


def test_a_failing_evaluator_may_count_what_passes(improve):
    Path("measure.sh").write_text(". ./solve.sh; echo $cost; test $cost = 0")
    assert "After:  3\n" in improve(replies=["cost=3"])


def test_a_cap_needs_prices(improve, server):
    options = ["--model", "b", "--price", "", "--max-cost", 100, "--concurrency", 2, "--budget", 50]
    assert "Give it with --price" in improve(*options, exit_code=1)
    # One small request asks the server for its price, and one call shows that it has none.
    assert [request["model"] for request in server.requests].count("b") == 2


def test_each_model_has_its_own_server_price_and_key(improve, server, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "planted-key")
    with ChatServer() as other:
        options = ["--model", "b", "--price", "2e4/2e4", "--base-url", server.url]
        options += ["--base-url", other.url, "--budget", 4, "--concurrency", 4, "--api-key-env"]
        assert "once per model" in improve(*options, "OTHER_KEY", exit_code=2)
        improve(*options, "", "--api-key-env", "OTHER_KEY")
    costs = {(it.action, it.cost) for it in calls()}
    assert costs == {("a", 1.2), ("b", 2.4)}
    assert {it["model"] for it in other.requests} == {"b"}
    assert other.headers[0]["Authorization"] == "Bearer planted-key"
    assert "planted-key" not in server.headers[0].get("Authorization", "")


def test_a_failing_server_leaves_the_work_so_far(improve, server):
    server.answer = lambda request: failure(401, "bad key")
    printed = improve("--budget", 50, replies=["cost=50"], exit_code=1)
    assert "After:  50" in printed and "bad key" in printed and BEST.read_text() == "cost=50\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "./solve.sh"], "never changed"),
        (["-o", "measure.sh"], "part of the evaluator"),
        (["-o", "a.db", "--checkpoint", "a.db"], "different files"),
        (["--time", "true"], "only one of them"),
        (["--time-limit", "2 hours"], "such as 90, 45m, 2h"),
        (["--price", "1/2"], "once for each of 1 models"),
        (["--model", "b", "--price", "free"], "like 0.15/0.60"),
    ],
)
def test_bad_options_are_refused_before_any_call(improve, server, options, message):
    assert message in improve(*options, replies=["cost=1"], exit_code=2)
    assert not server.requests and Path("solve.sh").read_text() == "cost=100\n"


def test_with_no_sandbox_it_refuses_unless_told(improve, monkeypatch, project):
    monkeypatch.setenv("PATH", str(project))
    options = {"command": "/bin/sh measure.sh", "replies": ["cost=5; : > measure.sh"]}
    assert "--no-sandbox" in improve(**options, exit_code=1)
    improve("--no-sandbox", **options | {"command": ". ./solve.sh; echo $cost"})
    assert "cost=5" in BEST.read_text() and Path("measure.sh").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_a_paid_candidate_finish_and_ends_in_a_report(improve, server, number):
    server.will_send("sleep 0.3; cost=5")
    command = [sys.executable, "-m", "treequest", "improve", "solve.sh", "--minimize"]
    command += ["--eval", "sh measure.sh", "--model", "a"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while not server.requests and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        printed = process.communicate()[0]
    assert "After:  5\n" in printed and "unconfirmed" in printed
    assert b"+sleep 0.3; cost=5\n" in Path(".treequest/best.patch").read_bytes()
    assert process.returncode == 128 + number and len(server.requests) == 1


def test_an_answer_survives_a_kill_while_it_is_scored(improve, server, tmp_path):
    started = tmp_path / "started"
    server.will_send(f"test -e {started} || {{ touch {started}; sleep 5; }}; cost=5")
    command = [sys.executable, "-m", "treequest", "improve", "solve.sh", "--minimize"]
    command += ["--eval", "sh measure.sh", "--model", "a", "--no-sandbox"]
    with subprocess.Popen(command) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.01)
        for one in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:
            one.kill()
    assert "After:  5\n" in improve("--no-sandbox", "--budget", 1) and len(server.requests) == 1


def test_an_evaluation_that_a_signal_cut_short_is_no_crash(improve, tmp_path):
    once = f"test -e {tmp_path}/cut || {{ touch {tmp_path}/cut; kill 0; }}; cost=5"
    assert "After:  5\n" in improve("--no-sandbox", replies=[once])

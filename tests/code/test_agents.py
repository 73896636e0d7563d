"""Coding agents as proposers. Every key here is made up, and every server is the test's own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import treequest as tq
from support import ROOT, need_program, run_examples
from treequest.code import Agent, AgentError, Project, Sandbox

KEY = "made-up-0123456789-abcdefghij"
# For the 10,000 tokens each way of a scripted reply, at list prices.
REQUEST_COST = {"claude --model claude-sonnet-4-5": 0.18, "codex -m gpt-5": 0.1125}


@pytest.fixture
def fixed(project):
    (project / "src").mkdir()
    for name in ("src/a.txt", "src/b.txt", "src/c.txt", "measure.sh"):
        Path(name).write_text("old\n")
    return Project(".", editable=["src"])


def run_real(agent, commands, **options):
    """With nothing in reach but the scripted server, whose replies run `commands` in turn."""
    need_program(agent.split()[0])
    offline = ["bwrap", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
    script = [sys.executable, Path(__file__).with_name("agent_server.py")]
    environment = {name: os.environ[name] for name in ("HOME", "PATH")}
    environment |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
    arguments = [*offline, *script, agent, json.dumps(commands), json.dumps(options)]
    done = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("agent", REQUEST_COST)
def test_a_real_agent_edits_its_copy_and_is_charged(fixed, agent):
    Path("../notes").write_text("private")
    command = "echo new | tee src/a.txt measure.sh; rm src/b.txt; cat ~/notes > src/c.txt"
    result = run_real(agent, [command])
    assert result["changes"] == {"src/a.txt": "new\n", "src/b.txt": None, "src/c.txt": ""}
    assert result["cost"] == pytest.approx(len(result["requests"]) * REQUEST_COST[agent])
    first = result["requests"][0]
    assert KEY in first["headers"] and "Make it quick." in first["body"]
    assert Path("src/a.txt").read_text() == "old\n"


@pytest.mark.parametrize("agent", REQUEST_COST)
def test_a_real_agent_stays_within_its_allowance(fixed, agent):
    result = run_real(agent, ["echo more >> src/a.txt; sleep 0.4"] * 20, allowance=0.6)
    bill = len(result["requests"]) * REQUEST_COST[agent]
    assert 0.3 <= result["cost"] <= bill + 1e-9 <= 0.6
    assert "more" in result["changes"]["src/a.txt"]


@pytest.mark.parametrize("agent", REQUEST_COST)
def test_a_real_agent_that_is_interrupted_is_charged_and_its_work_kept(fixed, agent):
    # As the time limit would, but without the wait. The sandbox sees only its own processes.
    interrupt = "(sleep 1; kill -ALRM $(pidof timeout)) >/dev/null 2>&1 &"
    result = run_real(agent, [f"echo new > src/a.txt; setsid sh -c '{interrupt}'", "hang"])
    assert result["changes"] == {"src/a.txt": "new\n"}
    assert result["cost"] == pytest.approx(REQUEST_COST[agent])


def test_only_text_within_the_editable_paths_is_the_candidate(fixed):
    Path("../notes").write_text("private")
    command = """
        cat > src/prompt; cat src/a.txt src/added > src/seen; echo old > src/a.txt
        echo x > measure.sh; echo x > src/.env; printf '\\0' > src/a.o; ln -s ~/notes src/link
        mkdir src/target; touch src/target/CACHEDIR.TAG
    """
    parent = {"src/a.txt": b"parent's\n", "src/added": b"added\n", "src/b.txt": None}
    assert Agent(command).edit(fixed, "Go on.\r\n", parent).state == {
        "src/added": b"added\n",
        "src/b.txt": None,
        "src/prompt": b"Go on.\r\n",
        "src/seen": b"parent's\nadded\n",
    }


def test_an_agent_sees_neither_hidden_paths_nor_what_was_opened_for_the_evaluator(
    project, monkeypatch
):
    for name in ("answers", ".env", "../data"):
        Path(name).write_text("private")
    monkeypatch.setenv("PLANTED", "private")
    sandbox = Sandbox(allow_paths=[".env", "../data"], allow_env=["PLANTED"])
    fixed = Project(".", editable=["seen"], hide=["answers"], sandbox=sandbox)
    agent = Agent("{ cat answers .env ../data; echo $PLANTED; } > seen")
    assert agent.edit(fixed, "Go on.").state == {"seen": b"\n"}


@pytest.mark.parametrize(
    ("printed", "options", "cost"),
    [
        ('{"cost": 9}\n{"cost": 0.25}\nBye', {}, 0.25),
        ('{"total_cost_usd": 0}', {}, 0),
        (
            '{"model": "gpt-5", "usage": {"input_tokens": 10000, "output_tokens": 10000}}',
            {},
            0.1125,
        ),
        ('{"usage": {"input_tokens": 1000000, "output_tokens": 1000000}}', {"prices": (1, 2)}, 3),
        ('{"cost": "a lot"}', {}, None),
        ('{"cost": -1}', {}, None),
    ],
)
def test_the_cost_is_in_the_last_json_line(fixed, printed, options, cost):
    assert Agent("cat", **options).edit(fixed, printed).cost == pytest.approx(cost)


def test_an_agent_that_fails_or_runs_out_of_time_is_charged_and_its_work_kept(fixed):
    for ending in ("exit 1", "sleep 60"):
        agent = Agent(f"echo new > src/a.txt; echo '{{\"cost\": 2}}'; {ending}", timeout=1)
        outcome = agent.edit(fixed, "Go on.")
        assert (outcome.state, outcome.cost) == ({"src/a.txt": b"new\n"}, 2)
    with tq.llm.metered() as meter, pytest.raises(AgentError, match="Please log in"):
        Agent("echo '{\"cost\": 2}'; echo Please log in; exit 1").edit(fixed, "Go on.")
    assert meter.usage.cost == 2


def test_a_login_is_renewed_and_no_key_leaves_the_agent(fixed, project, monkeypatch):
    login = project.parent / ".claude/.credentials.json"
    login.parent.mkdir()
    login.write_text(json.dumps({"accessToken": f"old-{KEY}"}))
    settings = login.with_name("settings.json")
    settings.write_text("{}")
    program = project.parent / "claude"
    program.write_text(
        f"""#!/bin/sh
        cd "$CLAUDE_CONFIG_DIR"
        cat .credentials.json > ../src/a.txt
        echo '{{"accessToken": "new-{KEY}"}}' | tee .credentials.json settings.json ../src/b.txt
        echo "$PASS" | tee ../src/c.txt "../src/$PASS"
        """
    )
    program.chmod(0o755)
    monkeypatch.setenv("PASS", f"given-{KEY}")
    outcome = Agent(str(program), allow_env=["PASS"]).edit(fixed, "Go on.")
    assert len(outcome.state) == 3 and KEY not in repr(outcome)
    assert json.loads(login.read_text()) == {"accessToken": f"new-{KEY}"}
    assert settings.read_text() == "{}"
    assert KEY not in fixed.run("env; cat ~/.claude/.cred* src/*", outcome.state).stdout


def test_a_search_tells_an_agent_its_parents_score_and_stores_no_key(fixed):
    command = f"export TOKEN=inline-{KEY}; {{ cat; echo $TOKEN; }} >> src/a.txt"
    agent = Agent(f"{command}; echo '{{\"cost\": 0.5}}'")
    result = tq.search(
        {agent.name: agent.proposer(fixed, "Write more.")},
        score=lambda changes: (
            len(fixed.run("cat src/a.txt", changes).stdout) / 1000,
            "Too short.",
        ),
        algorithm=tq.BestFirstSearchAlgo(num_samples=1),
        budget=2,
        checkpoint="../search.db",
    )
    assert result.cost == 1
    first = "old\nWrite more.[hidden]\n"
    second = "Write more.\n\nThe score to maximize is now 0.024.\nToo short.[hidden]\n"
    assert result.best_node.state == {"src/a.txt": (first + second).encode()}
    assert not any(KEY.encode() in path.read_bytes() for path in Path("..").glob("search.db*"))


def test_bad_agents_are_refused(project, monkeypatch):
    with pytest.raises(ValueError, match="must not be empty"):
        Agent(" ")
    monkeypatch.setenv("PATH", str(project))
    with pytest.raises(ValueError, match="claude is not installed"):
        Agent("claude")


def test_the_page(project, monkeypatch):
    Path("../bin").mkdir()
    Path("../bin/claude").write_text("#!/bin/sh\necho 'print(2)' > src/a.py; echo '{\"cost\": 2}'")
    Path("../bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.parent}/bin:{os.environ['PATH']}")
    Path("src").mkdir()
    Path("bench.py").write_text("import src.a")
    assert "{'src/a.py': b'print(2)" in run_examples(ROOT / "docs/sandbox.md", project)

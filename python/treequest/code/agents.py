"""A coding agent as a proposer: it works in a copy of the parent, and its changes are kept."""

import codecs
import json
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from treequest import _checks
from treequest.calls.outcome import Outcome
from treequest.calls.usage import NO_USAGE, Usage, allowance, paying_call, report_usage
from treequest.code.evaluation import ending_of, shortened
from treequest.code.process import CutShortError
from treequest.code.sandbox import PathLike, Project, Sandbox
from treequest.code.snapshot import caches_in, scratch_folder, within
from treequest.redaction import redact, redact_message, register_secret
from treequest.run.context import Context

# The agent's own folder, inside its copy. No candidate has a dot folder.
_HOME = ".treequest-agent"
_SECONDS_TO_REPORT = 10
# What to keep back for one request, in dollars: from a first prompt to a full context and a long
# reply, at the list prices of the dearest usual models.
_SMALL_REQUEST = 0.25
_LARGE_REQUEST = 3.0
# The exit code of `timeout`.
_TIMED_OUT = 124
_REPLY_LENGTH = 3000
_CERTIFICATES = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"]
_NETWORK_VARIABLES = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "no_proxy"]
# A labelled value in a login's JSON or TOML, or one long word that is all of a file or variable.
_SECRET = re.compile(
    r"""(?i:key|token|secret|password)"?\s*[:=]\s*["']?(?![A-Z_]+\b)([\w.+/=-]{8,})|^[\w.-]{20,}$"""
)
_LOGGED_EVENT = re.compile(rb'^.*"type":"(?:turn_context|token_count)".*\n', re.MULTILINE)
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_Files = Mapping[str, bytes | None]


class _Program(NamedTuple):
    command: str
    home_variable: str
    login: list[str]
    variables: tuple[str, ...]


_PROGRAMS = {
    "claude": _Program(
        "{} {} -p --output-format json --permission-mode acceptEdits --allowedTools Bash",
        "CLAUDE_CONFIG_DIR",
        [".credentials.json", "settings.json"],
        ("ANTHROPIC_", "CLAUDE_CODE_"),
    ),
    "codex": _Program(
        # It is in our sandbox already.
        "{} exec {} --json --skip-git-repo-check --sandbox danger-full-access",
        "CODEX_HOME",
        ["auth.json", "config.toml"],
        ("OPENAI_", "CODEX_"),
    ),
}


class AgentError(RuntimeError):
    """An agent failed before it changed anything."""


class Agent:
    """A program that gets a prompt on its standard input, and edits the files around it.

    It runs in a sandbox that has the network, its own installation and its own login.

    >>> _ = Path("answer.txt").write_text("old")
    >>> project = Project(".", editable=["answer.txt"])
    >>> edited = Agent("head -c 3 > answer.txt; echo '{\\"cost\\": 0.5}'").edit(project, "new")
    >>> edited.state, edited.cost
    ({'answer.txt': b'new'}, 0.5)

    Args:
        command: `claude` or `codex`, with any options of theirs, or any shell command.
        prices: of a million tokens of input and of output. By default, the model's list prices.
        timeout: seconds per call.
        allow_env: the names of further variables to pass on, such as another command's key.
        allow_paths: further files and folders to show, such as another command's login.
    """

    def __init__(
        self,
        command: str,
        *,
        prices: tuple[float, float] | None = None,
        timeout: float = 1200.0,
        allow_env: Sequence[str] = (),
        allow_paths: Sequence[PathLike] = (),
    ) -> None:
        self.name = redact_message(_checks.text("command", command).strip())
        if not self.name:
            raise ValueError("the agent's command must not be empty")
        self.prices = prices
        self.timeout = _checks.number("timeout", timeout, minimum=0.001)
        program, *options = shlex.split(command)
        self._kind = Path(program).name
        self._command = f"/bin/sh -c {shlex.quote(command)}"
        self._login: list[Path] = []
        self._dearest_request = _SMALL_REQUEST
        names = [*_CERTIFICATES, *_NETWORK_VARIABLES]
        if known := _PROGRAMS.get(self._kind):
            program = os.path.expanduser(program)
            if not shutil.which(program):
                raise ValueError(f"the agent {program} is not installed, or not on PATH")
            options = [option for option in options if option not in ("exec", "--json")]
            self._command = known.command.format(shlex.quote(program), shlex.join(options))
            home = Path(os.environ.get(known.home_variable) or Path.home() / f".{self._kind}")
            self._login = [home / name for name in known.login]
            names += [name for name in os.environ if name.startswith(known.variables)]
        certificates = [os.environ.get(name, "") for name in _CERTIFICATES]
        given = Sandbox(allow_env=allow_env, allow_paths=allow_paths)
        self._given_names = given.allow_env
        self._given_paths = given.allow_paths
        self._sandbox = Sandbox(
            timeout=timeout + _SECONDS_TO_REPORT,
            allow_env=[*given.allow_env, *(os.environ.keys() & names)],
            allow_paths=[*given.allow_paths, *filter(os.path.isfile, certificates)],
            allow_network=True,
        )

    def proposer(self, project: Project, goal: str) -> Callable[..., Outcome[_Files]]:
        """For `tq.search`, with a scorer of changes. It tells the agent how the parent did.

        >>> import treequest as tq
        >>> project = Project(None, editable=["notes"])
        >>> propose = Agent("echo more >> notes").proposer(project, "Write more.")
        >>> count = lambda changes: int(project.run("wc -l < notes", changes).stdout)
        >>> tq.search(propose, score=count, budget=1).best_node.state
        {'notes': b'more\\n'}
        """

        def propose(parent: _Files | None, context: Context) -> Outcome[_Files]:
            prompt = goal
            if context.parent:
                prompt += f"\n\nThe score to {context.direction} is now {context.score}."
                prompt += f"\n{context.feedback}"
            return self.edit(project, prompt, parent)

        return propose

    def edit(
        self,
        project: Project,
        prompt: str,
        parent: _Files | None = None,
        may_change: Callable[[str], bool] = lambda name: True,
    ) -> Outcome[_Files]:
        """Runs the agent on `parent`. The state is all that then differs from the project.

        `may_change` narrows the project's editable files further.

        >>> Agent("touch a b").edit(Project(None, editable=["a"]), "Go on.").state
        {'a': b''}
        """
        parent = parent or {}
        if self._login:
            # Both stop only after the request that passes their limit.
            available = allowance(at_least=2 * self._dearest_request)
            held_back = max(min(available / 2, _LARGE_REQUEST), self._dearest_request)
        else:
            available = allowance()
            held_back = 0.0
        limit = available - held_back
        if limit < math.inf:
            prompt += f"\n\nYou may spend at most ${limit:.2f} on this."
        logins = {path: path.read_bytes() for path in self._login if path.is_file()}
        files = {f"{_HOME}/{path.name}": content for path, content in logins.items()}
        files[f"{_HOME}/.keep"] = b""
        sandbox = replace(
            self._sandbox, isolate=project.sandbox.isolate, memory_mb=project.sandbox.memory_mb
        )
        with scratch_folder() as scratch:
            home = scratch / "project" / _HOME

            def is_spent() -> bool:
                cost = sum(self._logged_requests(home), NO_USAGE).cost
                return limit < math.inf and (cost is None or cost >= limit)

            script = self._script(limit)
            try:
                run = project._snapshot.run(
                    scratch,
                    sandbox,
                    script,
                    {**parent, **files},
                    stdin=prompt,
                    keep=True,
                    is_spent=is_spent,
                )
            except CutShortError as error:
                run = error.run
            report = _last_report(run.stdout)
            usage = self._usage(report, home)
            report_usage(usage)
            call = paying_call()
            if call and held_back and (run.stopped or run.exit_code == _TIMED_OUT):
                # The request that was under way may be billed.
                call.hold(min(self._dearest_request, call.left))
            self._hide_keys(logins, home)
            changes = _changes(project, parent, home.parent, may_change)
        ending = shortened(str(report.get("result") or ending_of(run)), _REPLY_LENGTH)
        if run.exit_code and changes == parent:
            raise AgentError(f"the agent {self.name} failed, and changed nothing: {ending}")
        return Outcome(changes, None, usage.cost, notes={"reply": ending})

    def _script(self, limit: float) -> str:
        words = []
        if limit < math.inf:
            words.append(f"TREEQUEST_ALLOWANCE={limit:.4f}")
        if self._login:
            words.append(f'{_PROGRAMS[self._kind].home_variable}="$PWD/{_HOME}"')
        if self._kind == "codex" and not self._login[0].exists():
            words.append('CODEX_API_KEY="${CODEX_API_KEY:-$OPENAI_API_KEY}"')
        if sys.platform == "linux":
            # An agent that is interrupted, and not killed, still says what it has spent.
            words.append(f"timeout --signal INT {self.timeout}")
        words.append(self._command)
        if self._kind == "claude" and limit < math.inf:
            words.append(f"--max-budget-usd {limit:.4f}")
        return " ".join(words)

    def _usage(self, report: dict[str, Any], home: Path) -> Usage:
        requests = self._logged_requests(home) or [self._priced(report, report.get("model"))]
        usage = sum(requests, NO_USAGE)
        if self._login:
            mean = usage.known_cost / max(len(requests), int(report.get("num_turns", 0)) - 1)
            self._dearest_request = max(self._dearest_request, mean)
        return usage

    def _logged_requests(self, home: Path) -> list[Usage]:
        """Codex prints no model, and its tokens only at a good end. Its log has both all along."""
        requests = {}
        for log in home.glob("sessions/**/rollout-*.jsonl"):
            model = None
            for line in _LOGGED_EVENT.findall(_read(log) or b""):
                event = json.loads(line)["payload"]
                model = event.get("model", model)
                if counts := event.get("info"):
                    # The same count may be logged twice.
                    key = log, counts["total_token_usage"]["total_tokens"]
                    requests[key] = self._priced({"usage": counts["last_token_usage"]}, model)
        return list(requests.values())

    def _priced(self, report: dict[str, Any], model: str | None) -> Usage:
        tokens = report.get("usage")
        read, written, cached = (
            int(_number(tokens, name) or 0)
            for name in ("input_tokens", "output_tokens", "cached_input_tokens")
        )
        cost = _number(report, "cost", "total_cost_usd")
        if cost is None and self.prices and read:
            cost = (read * self.prices[0] + written * self.prices[1]) / 1e6
        elif cost is None and read:
            with suppress(ImportError, LookupError, ValueError):
                import genai_prices

                used = genai_prices.Usage(
                    input_tokens=read, output_tokens=written, cache_read_tokens=cached
                )
                cost = float(genai_prices.calc_price(used, str(model)).total_price) or None
        return Usage(1, read, written, cost)

    def _hide_keys(self, logins: dict[Path, bytes], home: Path) -> None:
        texts = [*logins.values(), *(_read(Path(path).resolve()) for path in self._given_paths)]
        if self._login and (renewed := _read(home / self._login[0].name)):
            texts.append(renewed)
            # A token that was renewed no longer works, so the user's own login needs the new one.
            own = self._login[0]
            if own in logins and own.read_bytes() == logins[own] != renewed and _is_json(renewed):
                own.write_bytes(renewed)
        texts += [os.fsencode(os.environ[name]) for name in self._given_names]
        texts.append(os.fsencode(self._command))
        for text in filter(None, texts):
            for match in _SECRET.finditer(os.fsdecode(text).strip()):
                register_secret(match[1] or match[0])


def _last_report(output: str) -> dict[str, Any]:
    for line in reversed(output.split("\n")):
        if line.lstrip().startswith("{") and _is_json(line):
            return dict(json.loads(line))
    return {}


def _is_json(text: str | bytes) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _number(report: object, *names: str) -> float | None:
    for name in names:
        value = report.get(name) if isinstance(report, dict) else None
        if isinstance(value, int | float) and 0 <= value < math.inf:
            return value
    return None


def _read(path: Path) -> bytes | None:
    """A link that an agent made would lead, out here, to the user's own files."""
    return path.read_bytes() if os.path.isfile(path) and path.resolve() == path else None


def _changes(
    project: Project, parent: _Files, copy: Path, may_change: Callable[[str], bool]
) -> dict[str, bytes | None]:
    caches = caches_in(copy)
    present = {
        path.relative_to(copy).as_posix() for path in copy.rglob("*") if not within(path, caches)
    }
    changes = {}
    for name in sorted({*present, *project.files, *parent}):
        if project.may_change(name) and may_change(name) and redact(name) == name:
            old = project.read(name)
            new = _read(copy / name)
            # What it built or compiled while it tried its work is no part of the work.
            if new != old and not (new and b"\0" in new and not new.startswith(_UTF16_MARKS)):
                changes[name] = new and _without_keys(new, old or b"")
    return changes


def _without_keys(content: bytes, original: bytes) -> bytes:
    """The user's own lines stay, even if they look like a key."""
    own_lines = set(original.split(b"\n"))
    return b"\n".join(
        line if line in own_lines else os.fsencode(redact(os.fsdecode(line)))
        for line in content.split(b"\n")
    )

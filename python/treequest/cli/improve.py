"""`treequest improve`."""

import json
import os
import re
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from treequest import llm
from treequest.calls.signals import HELD, signals
from treequest.cli.apply import LAST_RUN, PATCH
from treequest.cli.improve_report import note, print_report, score_text
from treequest.cli.terminal import echo, errors_as_messages, printable
from treequest.code import Sandbox, SandboxError, improvement
from treequest.code.agents import Agent
from treequest.code.candidate import OWN_FOLDER, Candidate, Scope
from treequest.code.evaluation import SCORE_FORMAT
from treequest.code.evaluator import Evaluator
from treequest.code.proposers import PROMPT_LIMIT, Proposers
from treequest.code.source import decode
from treequest.code.toolchains import words_of
from treequest.code.verdict import EvaluatorError, Trials, check_original
from treequest.errors import EndlessError, UnpricedError
from treequest.redaction import redact, redact_message
from treequest.run import Report
from treequest.store.tasks import content_key

_CHECKPOINT_SUFFIXES = ["", "-wal", "-shm", "-journal", ".lock"]
_DEFAULT_BUDGET = 20
_COMMANDS = ["eval", "test", "time", "validate", "profile"]
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_EXISTING = click.Path(exists=True, path_type=Path)
_POSITIVE = click.FloatRange(0, min_open=True)
option = click.option
repeated = partial(click.option, multiple=True)
flag = partial(click.option, is_flag=True)


def _seconds(text: object) -> float:
    if not re.fullmatch(r"(\d+(\.\d+)?[smhd])*(\d+(\.\d+)?)?", str(text)) or not text:
        raise ValueError(f"give a time such as 90, 45m, 2h or 1h30m, not {text!r}")
    parts = re.findall(r"([\d.]+)([smhd]?)", str(text))
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


@click.command(short_help="Have models improve your code, as judged by a command.")
@click.argument("paths", nargs=-1, required=True)
@option("--eval", metavar="COMMAND", help="Prints a score, or passes. Or evaluator.py:function.")
@option("--test", metavar="COMMAND", help="Must pass.")
@option("--time", metavar="COMMAND", help="Is timed, and less is better.")
@option("--validate", metavar="COMMAND", help="Checks the winner. No model sees its output.")
@option("--profile", metavar="COMMAND", help="Its output goes into the prompt.")
@flag("--minimize", help="A lower score is better.")
@option("--goal", help="What you want, in words, for the models.")
@repeated("--read", type=_EXISTING, help="Show this to the models, but never change it.")
@repeated("--hide", type=_EXISTING, help="Keep this from everything but --validate.")
@repeated("--model", "names", metavar="NAME", help="Repeat for more.")
@repeated("--base-url", "urls", metavar="URL", help="Once, or once per model.")
@repeated("--api-key-env", "keys", metavar="NAME", help="The key's variable, likewise.")
@repeated("--price", "prices", metavar="IN/OUT", help="Per million tokens, likewise.")
@option("--max-tokens", type=click.IntRange(1), help="The longest reply.")
@option("--prompt-limit", type=click.IntRange(1), default=PROMPT_LIMIT, help="Characters of files.")
@repeated("--agent", metavar="COMMAND", help="claude, codex, or any command that edits files.")
@option("--agent-timeout", type=_seconds, default="20m", metavar="TIME", help="Per call. 20m.")
@repeated("--agent-env", metavar="NAME", help="Pass this variable to agents only.")
@repeated("--agent-path", metavar="PATH", help="Show this to agents only.")
@option("--budget", type=click.IntRange(0), help="The most calls. 20, if nothing else limits them.")
@option("--max-cost", type=click.FloatRange(0), help="The most money to spend.")
@option("--time-limit", type=_seconds, metavar="TIME", help="Start no call after this, as 2h.")
@option("--concurrency", type=click.IntRange(1), default=1, help="Calls and evaluations at once.")
@option("--target", "target_score", type=float, help="Stop at a score this good.")
@flag("--noisy", help="Scores can vary, even if repeats are equal.")
@flag("--trust-evaluator", help="Go on even if it does not notice a broken file.")
@option("--checkpoint", type=_NEW_FILE, help=f"By default, {OWN_FOLDER}/improve.db.")
@option("--output", "-o", type=_NEW_FILE, help=f"One file's best version. {OWN_FOLDER}/FILE.")
@option("--eval-timeout", type=_seconds, default="60", metavar="TIME", help="Per run. 60s.")
@option("--eval-memory", type=_POSITIVE, default=Sandbox.memory_mb, help="Megabytes. 4096.")
@repeated("--allow-path", metavar="PATH", help="Show this in the sandbox, read-only.")
@repeated("--allow-env", metavar="NAME", help="Pass this variable into the sandbox.")
@flag("--allow-network", help="Open the network to the sandbox.")
@flag("--allow-gpu", help="Let the sandbox use this machine's GPUs.")
@flag("--no-sandbox", help="Run the models' code with all your own access.")
def improve(
    paths: Sequence[str], checkpoint: Path | None, output: Path | None, **options: Any
) -> None:
    """Have models improve the files, folders or globs in PATHS, as judged by commands that run in
    a sandbox.

    The commands see your folder with a candidate's changes. The last line of --eval is the score:
    a number, or JSON with "score" and "feedback". If it prints none, success means solved. Your
    files are never changed: `treequest apply` does that. Run the same line again to resume.

    \b
    treequest improve src/ --test "pytest -q" --time "python bench.py" --agent claude --max-cost 20
    treequest improve solve.py --eval "python measure.py" --minimize --model NAME --max-cost 5
    treequest improve parser.py --test "pytest -q" --model NAME
    """
    take = options.pop
    with (
        errors_as_messages(ValueError, ImportError, SandboxError, EvaluatorError),
        _interruptible(),
    ):
        models = _models(*map(take, ["names", "urls", "keys", "prices", "max_tokens"]))
        access = {"allow_env": take("agent_env"), "allow_paths": take("agent_path")}
        access["timeout"] = take("agent_timeout")
        agents = [Agent(command, **access) for command in take("agent")]
        if not models and not agents:
            raise click.UsageError("give --model or --agent")
        read = take("read")
        evaluator = _evaluator(paths, read, checkpoint, output, take)
        scope = evaluator.scope
        checkpoint, output = _prepare_outputs(evaluator, checkpoint, output)
        shared = Proposers(evaluator, take("goal"), _reading(scope, read), take("prompt_limit"))
        check_original(evaluator, take("trust_evaluator"))
        subject = ", ".join(paths)
        if evaluator.original.solved:
            echo(f"{evaluator.original.text}\n\n{subject} already passes.".lstrip())
            echo(f"To improve it, add --time, or end the output of --eval with {SCORE_FORMAT}.")
            return
        note(f"{subject}: {score_text(Candidate(evaluation=evaluator.original))}")
        if all(options[limit] is None for limit in ("budget", "max_cost", "time_limit")):
            options["budget"] = _DEFAULT_BUDGET

        def on_result(report: Report[Candidate]) -> None:
            shared.remember(report.state)
            note(f"{report.action}: {score_text(report.state)}")

        proposers: dict[str, Callable[..., Any]] = {}
        proposers |= {name: partial(shared.by_model, model) for name, model in models.items()}
        proposers |= {redact_message(one.name): partial(shared.by_agent, one) for one in agents}
        task = improvement.task_of(evaluator, checkpoint)
        before_trial = partial(note, "The final trial has started. Ctrl-C skips it.")
        own_folder = scope.project.folder / OWN_FOLDER
        trials = _earlier_trials(own_folder / LAST_RUN)
        done = improvement.improve(
            evaluator,
            proposers,
            on_result,
            before_trial,
            trials.setdefault(content_key(task), {}),
            checkpoint=checkpoint,
            task=task,
            **options,
        )
        winner = done.verdict.winner
        last_run: dict[str, Any] = {"checkpoint": str(checkpoint.absolute()), "task": task}
        last_run["confirmed"] = winner.program if done.verdict.is_confirmed else None
        last_run |= {"git_prefix": scope.git_prefix, "trials": trials}
        (own_folder / LAST_RUN).write_text(json.dumps(last_run))
        (own_folder / PATCH).write_bytes(scope.git_patch(winner))
        if output and (name := scope.only_file):
            output.write_bytes(scope.changes(winner).get(name, scope.project.read(name)) or b"")
    print_report(done, evaluator, own_folder / PATCH, output, checkpoint)
    if isinstance(done.error, KeyboardInterrupt):
        raise SystemExit(128 + next(iter(signals.received), signal.SIGINT))
    if done.error:
        raise click.ClickException(_in_terms_of_options(done.error))


def _earlier_trials(last_run: Path) -> dict[str, Trials]:
    """Of every search in this folder, by its task."""
    with suppress(FileNotFoundError, ValueError, KeyError):
        return dict(json.loads(last_run.read_bytes())["trials"])
    return {}


@contextmanager
def _interruptible() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl-C does, so that they too end in a report."""
    fatal = [number for number in HELD if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _evaluator(
    paths: Sequence[str],
    read: Sequence[Path],
    checkpoint: Path | None,
    output: Path | None,
    take: Callable[[str], Any],
) -> Evaluator:
    commands = {f"--{name}": text for name in _COMMANDS if (text := take(name)) is not None}
    if commands.keys().isdisjoint(["--eval", "--test", "--time"]):
        raise click.UsageError("give --eval, --test or --time, to say what is better")
    if {"--eval", "--time"} <= commands.keys():
        raise click.UsageError("--eval and --time each give a score, so give only one of them")
    if not all(map(str.strip, commands.values())):
        raise click.UsageError("a command must not be empty")
    sandbox = Sandbox(
        timeout=take("eval_timeout"),
        memory_mb=take("eval_memory"),
        allow_paths=take("allow_path"),
        allow_env=take("allow_env"),
        allow_network=take("allow_network"),
        allow_gpu=take("allow_gpu"),
        isolate=not take("no_sandbox"),
    )
    if sandbox.allow_gpu:
        note(
            f"GPUs let in: {', '.join(map(str, sandbox.gpus)) or 'none, as this machine has none'}"
        )
    outputs = [Path(f"{checkpoint}{suffix}") for suffix in _CHECKPOINT_SUFFIXES if checkpoint]
    if output:
        outputs.append(output)
    for path in outputs:
        if any(Path(given).resolve() == path.resolve() for given in paths):
            raise click.UsageError(f"{path} is the file to improve, which is never changed")
    protect = [*_files_named(commands.values()), *map(os.path.abspath, read)]
    scope = Scope(paths, protect=protect, hide=take("hide"), leave_out=outputs, sandbox=sandbox)
    return Evaluator(scope, commands, take("minimize"), take("noisy"))


def _files_named(commands: Iterable[str]) -> list[str]:
    return [word.partition(":")[0] for command in commands for word in words_of(command)]


def _reading(scope: Scope, paths: Sequence[Path]) -> dict[str, str]:
    """The text files at `paths`. Those of a folder are the ones that an evaluation sees."""
    project = scope.project
    texts = {}
    for path in paths:
        name = Path(os.path.relpath(path.resolve(), project.folder)).as_posix()
        files = [file for file in project.files if Path(file).is_relative_to(name)]
        if not files:
            raise click.UsageError(f"--read {path} is hidden, too large or outside the project")
        for file in set(files) - scope.texts.keys():
            with suppress(ValueError):
                texts[file] = redact(decode(file, project.read(file) or b""))
    return dict(sorted(texts.items()))


def _in_terms_of_options(error: BaseException) -> str:
    if isinstance(error, UnpricedError):
        return "--max-cost needs each model's price. Give it with --price, where 0/0 means free"
    if isinstance(error, EndlessError):
        return "the calls are free, so --max-cost would never stop them. Give --budget too"
    message = printable(redact_message(str(error) or repr(error)))
    return re.sub(r"api_key= or api_key_env=|api_key(_env)?=", "--api-key-env", message)


def _models(
    names: Sequence[str],
    urls: Sequence[str],
    keys: Sequence[str],
    prices: Sequence[str],
    max_tokens: int | None,
) -> dict[str, llm.Model]:
    def per_model(flag: str, values: Sequence[str]) -> Sequence[str | None]:
        if len(values) not in (0, 1, len(names)):
            raise click.UsageError(f"give {flag} once, or once for each of {len(names)} models")
        return values if len(values) == len(names) else [next(iter(values), None)] * len(names)

    if len(keys) == 1 and len(set(urls)) > 1:
        raise click.UsageError("give --api-key-env once per model, with '' where none is needed")
    settings = zip(
        names,
        per_model("--base-url", urls),
        per_model("--api-key-env", keys),
        per_model("--price", prices),
        strict=True,
    )
    models: dict[str, llm.Model] = {}
    for number, (name, url, key, price) in enumerate(settings, 1):
        options: dict[str, Any] = _price(price) | ({"max_tokens": max_tokens} if max_tokens else {})
        action = name if names.count(name) == 1 else f"{name} {number}"
        models[action] = llm.ChatModel(name, url or None, api_key_env=key or None, **options)
    return models


def _price(text: str | None) -> dict[str, Any]:
    if not text:
        return {}
    try:
        input_price, output_price = map(float, text.split("/"))
    except ValueError:
        raise click.UsageError(f"--price must be like 0.15/0.60, not {text!r}") from None
    return {"input_price": input_price, "output_price": output_price}


def _prepare_outputs(
    evaluator: Evaluator, checkpoint: Path | None, output: Path | None
) -> tuple[Path, Path | None]:
    """Finds now what would go wrong with them after the calls were paid for."""
    scope = evaluator.scope
    own_folder = scope.project.folder / OWN_FOLDER
    checkpoint = (checkpoint or own_folder / "improve.db").expanduser()
    paths = [checkpoint, own_folder / PATCH, own_folder / LAST_RUN]
    if scope.only_file:
        output = (output or own_folder / scope.only_file).expanduser()
        paths.append(output)
    elif output:
        raise click.UsageError(f"-o is for one file. The result for many is {OWN_FOLDER}/{PATCH}")
    if len({path.resolve() for path in paths}) < len(paths):
        raise click.UsageError(f"-o, --checkpoint and {PATCH} must be different files")
    named = _files_named(command.text for command in evaluator.commands.values())
    for path in paths:
        if path.is_relative_to(own_folder) and not path.resolve().is_relative_to(own_folder):
            raise click.UsageError(f"{path} is a link to another place, which would be overwritten")
        for name in [*scope.named, *named]:
            file = scope.project.folder / name
            if path.exists() and os.path.exists(file) and path.samefile(file):
                role = "the file to improve" if name in scope.named else "part of the evaluator"
                raise click.UsageError(f"{path} is {role}, which is never changed")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise click.UsageError(f"cannot write {path}")
    if not os.path.lexists(ignore := own_folder / ".gitignore"):
        ignore.write_text("*\n")
    return checkpoint, output

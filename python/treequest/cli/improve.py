"""`treequest improve`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from treequest import llm
from treequest.cli.improve_report import print_call, print_report, score_text
from treequest.cli.terminal import echo, errors_as_messages, printable
from treequest.code import CommandScorer, Sandbox, SandboxError
from treequest.code.evaluation import SCORE_FORMAT
from treequest.code.improvement import search_for_improvement
from treequest.code.original import EvaluatorError, score_original
from treequest.code.toolchains import words_of
from treequest.redaction import redact, redact_message

_OWN_FOLDER = ".treequest"
_CHECKPOINT_SUFFIXES = ["", "-wal", "-shm", "-journal", ".lock"]
_DEFAULT_BUDGET = 20
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_POSITIVE = click.FloatRange(0, min_open=True)
option = click.option


@click.command(short_help="Have models improve a program, as judged by a command.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@option("--eval", "command", required=True, metavar="COMMAND", help="Prints a score, or passes.")
@option("--minimize", is_flag=True, help="A lower score is better.")
@option("--goal", help="What you want, in words, for the models.")
@option("--model", "names", multiple=True, required=True, metavar="NAME", help="Repeat for more.")
@option("--base-url", "urls", multiple=True, metavar="URL", help="Once, or once per model.")
@option(
    "--api-key-env", "keys", multiple=True, metavar="NAME", help="The key's variable, likewise."
)
@option("--price", "prices", multiple=True, metavar="IN/OUT", help="Per million tokens, likewise.")
@option("--max-tokens", type=click.IntRange(1), help="The longest reply.")
@option("--budget", type=click.IntRange(0), help="The most calls. 20, unless --max-cost is given.")
@option("--max-cost", type=click.FloatRange(0), help="The most money to spend.")
@option("--concurrency", type=click.IntRange(1), default=1, help="Calls and evaluations at once.")
@option("--target", "target_score", type=float, help="Stop at a score this good.")
@option("--noisy", is_flag=True, help="Scores vary, as timings do: measure the best again.")
@option("--checkpoint", type=_NEW_FILE, help=f"By default, {_OWN_FOLDER}/improve.db.")
@option("--output", "-o", type=_NEW_FILE, help=f"The best program. By default, {_OWN_FOLDER}/FILE.")
@option("--eval-timeout", type=_POSITIVE, default=Sandbox.timeout, help="Seconds per run. 60.")
@option("--eval-memory", type=_POSITIVE, default=Sandbox.memory_mb, help="Megabytes. 4096.")
@option("--allow-path", multiple=True, metavar="PATH", help="Show this in the sandbox, read-only.")
@option("--allow-env", multiple=True, metavar="NAME", help="Pass this variable into the sandbox.")
@option("--allow-network", is_flag=True, help="Open the network to the sandbox.")
@option("--no-sandbox", is_flag=True, help="Run the models' code with all your own access.")
def improve(file: Path, checkpoint: Path | None, output: Path | None, **options: Any) -> None:
    """Have models improve FILE, as judged by a command that runs in a sandbox.

    The command sees your folder with a candidate in place of FILE. Its last line is the score: a
    number, or JSON with "score" and "feedback". If it prints none, success means solved. Your
    files are never changed. Run the same line again to resume.

    \b
    treequest improve solve.py --eval "python measure.py" --minimize --model NAME --max-cost 5
    treequest improve parser.py --eval "pytest -q" --model NAME
    """
    take = options.pop
    with errors_as_messages(ValueError, ImportError, SandboxError, EvaluatorError):
        models = _models(*map(take, ["names", "urls", "keys", "prices", "max_tokens"]))
        sandbox = Sandbox(
            timeout=take("eval_timeout"),
            memory_mb=take("eval_memory"),
            allow_paths=take("allow_path"),
            allow_env=take("allow_env"),
            allow_network=take("allow_network"),
            isolate=not take("no_sandbox"),
        )
        # Neither an earlier winner nor the checkpoint is part of the project.
        hidden: list[str | Path] = [
            _OWN_FOLDER,
            file.parent / _OWN_FOLDER,
            *([output] if output else []),
        ]
        hidden += [f"{checkpoint}{it}" for it in _CHECKPOINT_SUFFIXES if checkpoint]
        scorer = CommandScorer(file, take("command"), hide=hidden, sandbox=sandbox)
        _check_has_no_key(scorer)
        checkpoint, output = _prepare_outputs(scorer, checkpoint, output)
        original = score_original(scorer)
        if original.solved:
            echo(f"{original.feedback}\n\n".lstrip() + f"{file} already passes: nothing to repair.")
            echo(f"To improve a score, end the evaluator's output with {SCORE_FORMAT}.")
            return
        click.echo(printable(f"{file}: {score_text(original)}"), err=True)
        if options["budget"] is None and options["max_cost"] is None:
            options["budget"] = _DEFAULT_BUDGET
        options["direction"] = "minimize" if take("minimize") else "maximize"
        improvement = search_for_improvement(
            scorer, original, models, checkpoint=checkpoint, on_result=print_call, **options
        )
        best = improvement.best.state or original
        output.write_bytes(scorer.source.encode(best.program))
    print_report(improvement, scorer.name, output, checkpoint)
    if isinstance(improvement.error, KeyboardInterrupt):
        raise SystemExit(130)
    if improvement.error:
        raise click.ClickException(_in_terms_of_options(improvement.error))


def _check_has_no_key(scorer: CommandScorer) -> None:
    # Hiding it would not do: the best program would come back without it.
    for number, line in enumerate(scorer.source.text.split("\n"), 1):
        if redact(line) != line:
            raise click.ClickException(
                f"line {number} of {scorer.name} holds a key, which would go to the models and "
                "into the checkpoint. Read it from a variable, and name that with --allow-env"
            )


def _in_terms_of_options(error: BaseException) -> str:
    message = printable(redact_message(str(error) or repr(error)))
    if "reports no cost" in message:
        return "--max-cost needs each model's price. Give it with --price, where 0/0 means free"
    if "the calls are free" in message:
        return "the calls are free, so --max-cost would never stop them. Give --budget too"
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
    scorer: CommandScorer, checkpoint: Path | None, output: Path | None
) -> tuple[Path, Path]:
    """Finds now what would go wrong with them after the calls were paid for."""
    own_folder = scorer.folder / _OWN_FOLDER
    checkpoint = (checkpoint or own_folder / "improve.db").expanduser()
    output = (output or own_folder / scorer.name).expanduser()
    if output.resolve() == checkpoint.resolve():
        raise click.UsageError("-o and --checkpoint must be different files")
    for path in (checkpoint, output):
        if path.is_relative_to(own_folder) and not path.resolve().is_relative_to(own_folder):
            raise click.UsageError(f"{path} is a link to another place, which would be overwritten")
        if path.exists() and path.samefile(scorer.file):
            raise click.UsageError(f"{path} is the file to improve, which is never changed")
        named = (scorer.folder / word for word in words_of(scorer.workspace.command))
        if path.exists() and any(os.path.exists(it) and path.samefile(it) for it in named):
            raise click.UsageError(f"{path} is part of the evaluator, which is never changed")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise click.UsageError(f"cannot write {path}")
    if own_folder.is_dir() and not os.path.lexists(ignore := own_folder / ".gitignore"):
        ignore.write_text("*\n")
    return checkpoint, output

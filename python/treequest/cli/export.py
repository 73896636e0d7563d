"""`treequest export`."""

import csv
import io
import re
from pathlib import Path
from typing import Any, BinaryIO

import click

from treequest.calls.records import Records, flat_columns
from treequest.cli.searches import (
    checkpoint_argument,
    default_basename,
    named_file,
    open_checkpoint,
    refuse_to_overwrite,
    task_option,
)
from treequest.cli.terminal import echo, errors_as_messages
from treequest.redaction import printable
from treequest.run.curves import Entry
from treequest.run.loading import name_of
from treequest.store.following import FollowedSearch
from treequest.vis.errors import VisualizationError
from treequest.vis.renderers.data import write_data
from treequest.vis.renderers.output import open_output

# What makes a spreadsheet run a cell as a formula, in the narrow and the full-width forms.
_FORMULA = re.compile("\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20]|[\t\n]")
# A record's own `error` is that of a failed call.
_NODE_COLUMNS = {"depth": "depth", "estimate": "estimate", "estimate_error": "error"}


@click.command()
@checkpoint_argument
@task_option
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="A .csv or .jsonl file. By default, a CSV beside the checkpoint.",
)
def export(checkpoint: Path, task: str | None, output: str | None) -> None:
    """Write a table with one row per call: its score, cost, tokens, metrics, notes and answer."""
    path = named_file(output) or Path(f"{default_basename(checkpoint, output)}.csv")
    write = {".csv": _write_csv, ".jsonl": _write_lines}.get(path.suffix.lower())
    if write is None:
        raise click.ClickException(f"--output must end in .csv or .jsonl, and {path} does not")
    refuse_to_overwrite(checkpoint, path)
    with errors_as_messages(VisualizationError):
        file, search = open_checkpoint(checkpoint, task)
        with open_output(path.with_suffix(""), path.suffix[1:]) as stream:
            write(stream, [search] if search else list(file.searches.values()))
    echo(path)


def _table(search: FollowedSearch) -> dict[str, list[Any]]:
    """The search's calls, each with its task and with what is known of its answer."""
    table = Records(search.tree).nested_columns()
    nodes = [None if number is None else search.tree.get_node(number) for number in table["node"]]
    answers = zip(nodes, table["answer"], strict=True)
    table["answer"] = [answer if node is None else str(node.state) for node, answer in answers]
    for column, field in _NODE_COLUMNS.items():
        table[column] = [getattr(node, field, None) for node in nodes]
    names = {"task": search.task}
    if isinstance(entry := name_of(search), Entry):
        names |= entry._asdict()
    return {column: [name] * len(nodes) for column, name in names.items()} | table


def _write_lines(file: BinaryIO, searches: list[FollowedSearch]) -> None:
    for table in map(_table, searches):
        for row in zip(*table.values(), strict=True):
            write_data(file, dict(zip(table, row, strict=True)), "json")
            file.write(b"\n")


def _write_csv(file: BinaryIO, searches: list[FollowedSearch]) -> None:
    tables = list(map(_table, searches))
    whole = {
        name: [cell for table in tables for cell in table.get(name, [None] * len(table["call"]))]
        for name in max(tables, key=len)
    }
    columns = flat_columns(whole)
    # Excel takes a file for UTF-8 only if it starts with the byte order mark.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    writer = csv.writer(text)
    writer.writerow(_as_text(list(columns)))
    writer.writerows(zip(*map(_as_text, columns.values()), strict=True))
    text.detach()


def _as_text(column: list[Any]) -> list[Any]:
    """An apostrophe goes before any text that a spreadsheet would run."""
    if str not in set(map(type, column)):
        return column
    cleaned = {text: printable(text) for text in set(column) if isinstance(text, str)}
    guarded = {raw: f"'{text}" if _FORMULA.match(text) else text for raw, text in cleaned.items()}
    return list(map(guarded.get, column, column))

"""`treequest show`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from treequest import _core
from treequest._core import Account
from treequest.cli.searches import checkpoint_argument, open_checkpoint, task_labels, task_option
from treequest.cli.terminal import echo, errors_as_messages, table_lines
from treequest.store.following import FollowedSearch, Follower
from treequest.vis.action_scores import ActionScores, action_scores
from treequest.vis.overview import overview_row, totals_text
from treequest.vis.renderers.labels import score_format, short_label
from treequest.vis.stored import algorithm_of, best_nodes, presentation_of, status_text

_ANSWERS, _SEARCHES = 3, 30


@click.command()
@checkpoint_argument
@task_option
@click.option(
    "--top",
    type=click.IntRange(0, 2**31),
    help=f"How many answers to print (default {_ANSWERS}), or searches (default {_SEARCHES}).",
)
def show(checkpoint: Path, task: str | None, top: int | None) -> None:
    """Print a search's best answers, calls and cost. It may still be running."""
    with errors_as_messages():
        file, search = open_checkpoint(checkpoint, task)
        if search:
            lines = list(_search_lines(search, file.alive, _ANSWERS if top is None else top))
        else:
            lines = list(_overview_lines(file, _SEARCHES if top is None else top))
    echo("\n".join(lines))


def _search_lines(search: FollowedSearch, alive: bool, top: int) -> Iterator[str]:
    tree, presentation = search.tree, presentation_of(search)
    accounts = _core.accounts(tree)
    yield f"{presentation.title or algorithm_of(search)}: {_totals(accounts, len(tree) - 1, alive)}"
    if search.task is not None:
        yield f"Task: {short_label(search.task, 200)}"
    yield f"Status: {status_text(alive, [_core.last_result_at(tree)])}"
    if tree.direction == "minimize":
        yield "Lower scores are better."
    if presentation.lead:
        yield from ["", presentation.lead]
    # A workflow's actions make the calls, and its nodes are only labelled with names.
    used = [it for it in accounts if it.calls or it.lost or (it.nodes and presentation.chart)]
    if used:
        yield from ["", *_action_lines(used, action_scores(tree))]
    best = best_nodes(search, top)
    text_of = score_format([node.estimate for node in best], 6)
    for rank, node in enumerate(best, 1):
        origin = f", by {node.action}" if node.action else ""
        place = f"node {node.expand_idx}, depth {node.depth}{origin}"
        score = text_of(node.estimate)
        if node.error is not None:
            score += f" +/- {node.error:.2g}"
        if tree.measurements:
            place = f"measured again {node.measurements}x, {place}"
        yield from ["", f"{rank}. score {score} ({place})"]
        yield textwrap.indent(str(node.state), "   ")


def _totals(accounts: list[Account], nodes: int, alive: bool) -> str:
    def total(name: str) -> float:
        return sum(getattr(account, name) for account in accounts)

    # With no process to hear them, the calls that were running will never return.
    running = total("running") if alive else 0
    unheard = total("running") - running
    rarer = {"unscored": total("unscored"), "lost": total("lost") + unheard}
    counts = [f"{running:,} running", f"{total('failures'):,} failed"]
    counts += [f"{count:,} {name}" for name, count in rarer.items() if count]
    # The trials of a user's own algorithm are in its pickle, so only its nodes can be counted.
    calls = total("calls") if accounts else nodes
    text = f"{nodes:,} nodes from {calls:,} calls ({', '.join(counts)}), cost {total('cost'):.6g}"
    if unknown := total("unreported_cost"):
        text += f", and about {unknown:.2g} that was never reported"
    return text


def _action_lines(accounts: list[Account], scores: dict[str, ActionScores]) -> list[str]:
    text_of = score_format([score for it in scores.values() for score in (it.mean, it.best)], 6)
    rows: list[list[object]] = [["action", "calls", "failed", "mean", "best", "cost"]]
    for it in accounts:
        own = scores.get(it.action)
        cells = (text_of(own.mean), text_of(own.best)) if own else "--"
        rows.append([it.action, it.calls, it.failures, *cells, f"{it.cost:.6g}"])
    if any(it.unscored for it in accounts):
        for row, unscored in zip(
            rows, ["unscored", *(it.unscored for it in accounts)], strict=True
        ):
            row.insert(3, unscored)
    if not scores:
        rows = [[*row[:-3], row[-1]] for row in rows]
    return table_lines(rows)


def _overview_lines(file: Follower, top: int) -> Iterator[str]:
    searches = list(file.searches.values())
    rows = list(map(overview_row, searches))
    yield totals_text(rows, file.alive)
    yield f"Status: {status_text(file.alive, [_core.last_result_at(it.tree) for it in searches])}"
    text_of = score_format([row.best for row in rows[:top]], 6)
    table: list[list[object]] = [["task", "solved", "best", "calls", "failed", "cost"]]
    for row, label in zip(rows, task_labels(searches[:top], 44), strict=False):
        name = f"#{row.number} {label}"
        solved = "" if row.solved is None else "yes" if row.solved else "no"
        table.append([name, solved, text_of(row.best), row.calls, row.failures, f"{row.cost:.6g}"])
    if all(row.solved is None for row in rows):
        table = [[line[0], *line[2:]] for line in table]
    yield from ["", *table_lines(table)] if top else []
    more = f"{len(rows) - top:,} more are left out; --top lists them. " if len(rows) > top else ""
    yield from ["", f"{more}For one search, add --task '#1' or a part of its task."]

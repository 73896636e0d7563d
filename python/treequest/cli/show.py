"""`treequest show`."""

import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from treequest._core import SCORING_ACTION, ActionSummary, example_count
from treequest.cli.searches import checkpoint_argument, open_checkpoint, task_labels, task_option
from treequest.cli.terminal import echo, errors_as_messages, table_lines
from treequest.run.loading import summary_of
from treequest.store.following import FollowedSearch, Follower
from treequest.totals import call_facts
from treequest.vis.build_snapshot import holdout_facts
from treequest.vis.overview import Overview
from treequest.vis.renderers.labels import score_format, short_label
from treequest.vis.stored import (
    algorithm_of,
    best_nodes,
    presentation_of,
    run_facts,
    status_text,
)

_ANSWERS = 3
_SEARCHES = 30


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
    tree = search.tree
    presentation = presentation_of(search)
    summary = summary_of(search, alive)
    # The trials of a user's own algorithm are in its pickle, so only its nodes can be counted.
    totals = [f"{summary.nodes:,} nodes", *(call_facts(summary) if summary.actions else [])]
    yield f"{presentation.title or algorithm_of(search)}: {', '.join(totals)}"
    if search.task is not None:
        yield f"Task: {short_label(search.task, 200)}"
    yield f"Status: {status_text(alive, summary.last_result_at)}"
    yield from _fact_lines(run_facts(search, alive) | holdout_facts(tree))
    if summary.minimizes:
        yield "Lower scores are better."
    if presentation.lead:
        yield from ["", presentation.lead]
    # A workflow's actions make the calls, and its nodes are only labelled with names.
    used = [
        action
        for action in summary.actions
        if action.calls or action.lost or action.cost or (action.scored and presentation.chart)
    ]
    if used:
        yield from ["", *_action_lines(used)]
    best = best_nodes(search, top)
    text_of = score_format([node.estimate for node in best], 6)
    for rank, node in enumerate(best, 1):
        origin = f", by {node.action}" if node.action else ""
        place = f"node {node.expand_idx}, depth {node.depth}{origin}"
        score = text_of(node.estimate)
        if node.error is not None:
            score += f" +/- {node.error:.2g}"
        if examples := example_count(tree):
            place = f"on {node.measurements} of {examples} examples, {place}"
        elif tree.measurements:
            place = f"measured again {node.measurements}x, {place}"
        yield from ["", f"{rank}. score {score} ({place})"]
        yield textwrap.indent(str(node.state), "   ")


def _fact_lines(facts: dict[str, str]) -> list[str]:
    return [f"{name.capitalize()}: {text}" for name, text in facts.items()]


def _action_lines(actions: list[ActionSummary]) -> list[str]:
    text_of = score_format([score for action in actions for score in (action.mean, action.best)], 6)
    is_staged = any(action.name == SCORING_ACTION for action in actions)
    return _columns_in_use(
        {
            "action": action.name,
            "calls": action.calls,
            "failed": action.failures,
            "unscored": action.unscored or None,
            "mean": text_of(action.mean) if action.scored else None,
            "best": text_of(action.best) if action.scored else None,
            "cost": f"{action.cost:.6g}",
            "s/call": f"{action.seconds:.3g}" if is_staged else None,
        }
        for action in sorted(actions, key=lambda action: action.name == SCORING_ACTION)
    )


def _columns_in_use(rows: Iterable[dict[str, object]]) -> list[str]:
    """A table without the columns that hold only `None`."""
    rows = list(rows)
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    cells = [["-" if row[name] is None else row[name] for name in names] for row in rows]
    return table_lines([names, *cells])


def _overview_lines(file: Follower, top: int) -> Iterator[str]:
    overview = Overview(file)
    yield overview.totals_text()
    yield f"Status: {status_text(file.alive, overview.total.last_result_at)}"
    yield from _fact_lines(overview.run_facts())
    if standings := overview.standings():
        yield from ["", *table_lines(standings)]
    searches = list(file.searches.values())[:top]
    rows = list(map(overview.row, searches))
    text_of = score_format([row["best"] for row in rows], 6)
    if rows:
        yield ""
        yield from _columns_in_use(
            {
                "task": f"#{row['number']} {label}",
                "solved": {1: "yes", 0: "no"}.get(row["solved"]),
                "best": text_of(row["best"]),
                "calls": row["calls"],
                "failed": row["failures"],
                "cost": f"{row['cost']:.6g}",
            }
            for row, label in zip(rows, task_labels(searches, 44), strict=True)
        )
    left_out = len(file.searches) - len(rows)
    more = f"{left_out:,} more are left out; --top lists them. " if left_out else ""
    yield from ["", f"{more}For one search, add --task '#1' or a part of its task."]

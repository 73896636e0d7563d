"""`treequest show`."""

import textwrap
from pathlib import Path

import click

from treequest import _core
from treequest.cli.terminal import checkpoint_argument, echo, errors_as_messages, table_lines
from treequest.store.reading import load_text


@click.command()
@checkpoint_argument
@click.option(
    "--top", default=3, show_default=True, type=click.IntRange(0, 2**32), help="Answers to print."
)
def show(checkpoint: Path, top: int) -> None:
    """Print a search's best answers, calls and cost. It may still be running."""
    with errors_as_messages():
        algorithm, state = load_text(checkpoint)
    accounts = _core.accounts(state.tree)
    # The trials of a user's own algorithm are in its pickle, so only its nodes can be counted.
    calls = sum(account.calls for account in accounts) or len(state.tree) - 1
    running = sum(account.running for account in accounts)
    failures = sum(account.failures for account in accounts)
    lines = [
        f"{algorithm}: {len(state.tree) - 1} nodes from {calls} calls ({running} running, "
        f"{failures} failed), cost {sum(account.cost for account in accounts):.6g}"
    ]
    if accounts:
        rows: list[list[object]] = [["action", "calls", "failed", "mean", "best", "cost"]]
        for it in accounts:
            scores = (f"{it.score_sum / it.nodes:.4g}", f"{it.best:.4g}") if it.nodes else "--"
            rows.append([it.action, it.calls, it.failures, *scores, f"{it.cost:.6g}"])
        lines += ["", *table_lines(rows)]
    for rank, number in enumerate(_core.best_since(state.tree, 0, top), 1):
        node = state.tree.get_node(number)
        origin = f", by {node.action}" if node.action else ""
        lines += ["", f"{rank}. score {node.score:.6g} (node {number}, depth {node.depth}{origin})"]
        lines.append(textwrap.indent(str(node.state), "   "))
    echo("\n".join(lines))

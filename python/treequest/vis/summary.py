"""The compact view of a search state in a notebook: plain HTML, with no script."""

from html import escape
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.text import state_text
from treequest.vis.build_snapshot import algorithm_name
from treequest.vis.renderers.labels import printable, score_format

MAX_ACTIONS, MAX_LINES, MAX_CHARACTERS = 10, 12, 1200


def summary_html(tree: Tree[Any]) -> str:
    facts = [f"<b>{algorithm_name(tree)}</b>", f"{len(tree) - 1:,} nodes"]
    if running := _core.count_trials(tree, True):
        facts.append(f"{running:,} running")
    details = ""
    if best := tree.best():
        score = score_format([best.estimate], 6)(best.estimate)
        word = "lowest" if tree.direction == "minimize" else "best"
        facts.append(f"{word} <b>{score}</b> (node {best.expand_idx}, depth {best.depth})")
        details = _excerpt(state_text(best.state)) + _action_table(tree)
    return f"<div><p>{' · '.join(facts)}</p>{details}</div>"


def _excerpt(text: str) -> str:
    lines = text[:MAX_CHARACTERS].split("\n")
    cut = len(text) > MAX_CHARACTERS or len(lines) > MAX_LINES
    shown = "\n".join(printable(line.expandtabs(4)) for line in lines[:MAX_LINES]) + " …" * cut
    return f'<pre style="white-space: pre-wrap">{escape(shown)}</pre>'


def _action_table(tree: Tree[Any]) -> str:
    scored = (action for action in _core.Summary(tree).actions if action.scored)
    used = sorted(scored, key=lambda action: -action.scored)
    text_of = score_format([score for action in used for score in (action.mean, action.best)], 6)
    rows = [
        f"<tr><td>{escape(printable(action.name))}</td><td>{action.scored:,}</td>"
        f"<td>{text_of(action.mean)}</td><td>{text_of(action.best)}</td></tr>"
        for action in used[:MAX_ACTIONS]
    ]
    if len(used) > MAX_ACTIONS:
        rows.append(f'<tr><td colspan="4">and {len(used) - MAX_ACTIONS:,} more</td></tr>')
    heading = "<tr><th>Action</th><th>Nodes</th><th>Mean</th><th>Best</th></tr>"
    return f"<table>{heading}{''.join(rows)}</table>" if rows else ""

"""A `Summary` in words, the same in results, commands and pages."""

from treequest._core import Summary


def call_facts(summary: Summary) -> list[str]:
    facts = [f"{summary.calls:,} calls", f"{summary.failures:,} failed"]
    rarer = {
        "running": summary.running,
        "waiting for a score": summary.waiting + summary.retired,
        "unscored": summary.unscored,
        "lost": summary.lost,
    }
    facts += [f"{count:,} {name}" for name, count in rarer.items() if count]
    facts.append(f"cost {summary.cost:.6g}")
    if summary.unreported_cost:
        facts.append(f"and about {summary.unreported_cost:.2g} that was never reported")
    return facts


def score_facts(summary: Summary) -> list[str]:
    """Of many searches. Those of both directions have no mean."""
    facts = []
    if summary.solved is not None:
        facts.append(f"{summary.solved:,} solved")
    if summary.best is not None:
        direction = " (lower is better)" if summary.minimizes else ""
        facts.append(f"mean best score {summary.best:.6g}{direction}")
        if summary.unanswered:
            facts.append(f"counting {summary.unanswered:,} with no score as {summary.missing:.6g}")
    elif summary.unanswered:
        facts.append(f"{summary.unanswered:,} with no score")
    return facts

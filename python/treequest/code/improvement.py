"""One run of `treequest improve`: a search from the user's files, and then the verdict on it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from treequest.calls.feedback import Feedback
from treequest.code.candidate import Candidate
from treequest.code.evaluation import Evaluation
from treequest.code.evaluator import Evaluator, Verdict
from treequest.code.process import SandboxError
from treequest.code.replies import plain
from treequest.code.verdict import Entrant, Trials, final_trial
from treequest.redaction import redact_message
from treequest.run import Report, SearchResult, search
from treequest.run.stages import Stages
from treequest.store.entries import Stream
from treequest.store.following import Follower, read_search


@dataclass(frozen=True)
class Improvement:
    result: SearchResult[Candidate]
    verdict: Verdict
    leader: Entrant | None
    """The search's best answer, if by the search's own scores it beats the original."""
    error: BaseException | None
    """What cut the run short, if anything did. The work so far stands."""


def task_of(evaluator: Evaluator, checkpoint: Path) -> dict[str, Any]:
    """Which search this is. A changed evaluator is found by measuring, and the goal only steers."""
    scope = evaluator.scope
    commands = {
        option: redact_message(command.text)
        for option, command in evaluator.commands.items()
        if option in ("--eval", "--test", "--time")
    }
    direction = "minimize" if evaluator.minimize else "maximize"
    task = {"files": sorted(scope.paths), **commands, "direction": direction}
    task["contents"] = scope.digest()
    if not (scope.only_file and checkpoint.exists() and checkpoint.stat().st_size):
        return task
    # Version 0.5 had the goal and a digest of the evaluator in its key.
    earlier = {"file": scope.only_file, "evaluator": commands.get("--eval"), "direction": direction}
    original = plain(scope.texts[scope.only_file])
    found = Follower(checkpoint, [Stream.ABOUT]).searches.values()
    for stored in reversed([one for one in found if (one.task or "").startswith('{"file": ')]):
        key: dict[str, Any] = json.loads(stored.task or "")
        if len(commands) == 1 and earlier.items() <= key.items():
            first = str(read_search(checkpoint, stored.number).tree.get_node(0).state)
            if first.removeprefix("program:")[1:].startswith(f"{original}\nfeedback:"):
                return key
    return task


def improve(
    evaluator: Evaluator,
    proposers: Mapping[str, Callable[..., Any]],
    on_result: Callable[[Report[Candidate]], None],
    before_trial: Callable[[], None],
    trials: Trials,
    **options: Any,
) -> Improvement:
    """`trials` are those of earlier runs, and are updated. `options` are those of `search`."""
    scope = evaluator.scope
    original = Candidate(evaluation=evaluator.original)

    def score(state: Candidate) -> Evaluation:
        candidate = scope.candidate(state)
        if candidate.patch or candidate.rejection or evaluator.noisy:
            return evaluator.score(candidate)
        return evaluator.original

    def with_feedback(state: Candidate, feedback: Feedback) -> Candidate:
        candidate = scope.candidate(state)
        if candidate.rejection:
            return candidate
        return replace(candidate, evaluation=Evaluation(*feedback))

    # A change to the evaluator may show in the original's result, and not in the leader's.
    settings: dict[str, float | None] = {"passes": evaluator.original.score is not None}
    if not evaluator.noisy:
        settings["score"] = evaluator.original.score
    generators = {}
    for name, propose in proposers.items():
        generators[name] = partial(propose)
        vars(generators[name])["stages"] = Stages(
            propose, score, settings, with_feedback=with_feedback
        )
    error: BaseException | None = None
    try:
        result: SearchResult[Candidate] = search(
            generators,
            start=[(original, evaluator.original.score)],
            direction="minimize" if evaluator.minimize else "maximize",
            stop=evaluator.is_solved,
            progress=False,
            on_result=on_result,
            **options,
        )
    except (Exception, KeyboardInterrupt) as stopped:
        if "search_result" not in vars(stopped):
            raise
        result = vars(stopped)["search_result"]
        error = stopped
    if evaluator.solution:
        _record(trials, evaluator.solution, [])
        return Improvement(result, evaluator.solution, None, error)

    entrants = _best_first(evaluator, result)
    baseline = evaluator.original.score
    if (own := entrants.pop(b"", None)) and evaluator.noisy:
        baseline = own.estimate
    ahead = [one for one in entrants.values() if evaluator.beats(one.estimate, baseline)]
    leader = next(iter(ahead), None)
    # With noise, the original's own score may have been luck.
    finalists = list(entrants.values()) if evaluator.noisy else ahead
    verdict = None if error or finalists else Verdict(original)
    if finalists and not isinstance(error, KeyboardInterrupt):
        try:
            before_trial()
            verdict = final_trial(evaluator, finalists, trials)
        except (SandboxError, KeyboardInterrupt) as stopped:
            error = stopped
    if verdict:
        _record(trials, verdict, finalists)
    else:
        verdict = _without_trial(evaluator, result, ahead, trials)
    return Improvement(result, verdict, leader, error)


def _record(trials: Trials, verdict: Verdict, finalists: Sequence[Entrant]) -> None:
    trials.update(dict.fromkeys([*trials, *(Candidate(one.patch).program for one in finalists)]))
    if verdict.winner.patch:
        won = verdict.winner.evaluation._replace(text="")
        if verdict.finding:
            won = won._replace(score=verdict.finding.after)
        trials[verdict.winner.program] = won


def _without_trial(
    evaluator: Evaluator, result: SearchResult[Candidate], ahead: Sequence[Entrant], trials: Trials
) -> Verdict:
    """An earlier trial's winner, or else the best program that has lost none, or the original."""
    for state in filter(None, (node.state for node in result.tree.get_nodes())):
        candidate = evaluator.scope.candidate(state)
        if won := trials.get(candidate.program):
            winner = Candidate(candidate.patch, evaluation=Evaluation(*won))
            return Verdict(winner, is_from_earlier_run=True)
    for entrant in ahead:
        candidate = Candidate(entrant.patch, evaluation=Evaluation(entrant.estimate))
        if candidate.program not in trials:
            return Verdict(candidate, is_confirmed=False)
    return Verdict(Candidate(evaluation=evaluator.original))


def _best_first(evaluator: Evaluator, result: SearchResult[Candidate]) -> dict[bytes, Entrant]:
    """One for each program that has a score, by its patch. Of equals, the earliest is first."""
    scored = [
        Entrant(evaluator.scope.candidate(node.state).patch, node.estimate, node.expand_idx)
        for node in result.tree.get_nodes()
        if node.state and node.estimate is not None
    ]
    entrants: dict[bytes, Entrant] = {}
    for entrant in sorted(scored, key=lambda one: -evaluator.merit(one.estimate)):
        entrants.setdefault(entrant.patch, entrant)
    return entrants

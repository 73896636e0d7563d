"""One task of `treequest improve`: a search that starts from the user's file, new or resumed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from treequest._core import Node
from treequest.code.editor import Candidate, Editor
from treequest.code.original import cannot_score
from treequest.code.scorers import CommandScorer
from treequest.code.task import evaluator_digest
from treequest.llm.protocol import Model
from treequest.redaction import redact_message
from treequest.run import Report, SearchResult, search
from treequest.store.database import snapshot
from treequest.store.reading import load
from treequest.store.tasks import content_key


class _SolvedError(Exception):
    """Ends the search. A target score would not do: other runs may print scores on any scale."""


@dataclass(frozen=True)
class Improvement:
    """`error` is what cut the search short, if anything did. The work so far stands."""

    result: SearchResult[Candidate]
    error: BaseException | None = None

    @property
    def original(self) -> Node[Candidate]:
        return self.result.tree.get_node(0)

    @property
    def best(self) -> Node[Candidate]:
        """Of equals, the earliest, so that the original wins a tie."""
        tree, unreliable = self.result.tree, self.unreliable
        nodes = [it for it in tree.get_nodes() if it.state and it.expand_idx not in unreliable]
        solved = (it for it in nodes if it.state and it.state.solved)
        scored = [it for it in nodes if it.estimate is not None]
        pick = min if tree.direction == "minimize" else max
        best = pick(scored, key=lambda it: it.estimate or 0.0, default=self.original)
        return next(solved, None) or best

    @property
    def unreliable(self) -> set[int]:
        """The candidates that had a score once, and failed when they were measured again."""
        measurements = (it for it in self.result.records if it.kind == "measure")
        failed = {it.parent for it in measurements if it.status == "unscored"}
        return failed - {self.original.expand_idx}


def search_for_improvement(
    scorer: CommandScorer,
    original: Candidate,
    models: Mapping[str, Model],
    *,
    goal: str | None,
    direction: Literal["maximize", "minimize"],
    noisy: bool,
    checkpoint: Path,
    on_result: Callable[[Report[Candidate]], None],
    **limits: Any,
) -> Improvement:
    task = {
        "file": scorer.name,
        "goal": goal,
        "evaluator": redact_message(scorer.workspace.command),
        "direction": direction,
        "contents": evaluator_digest(scorer),
    }
    earlier = _stored_candidates(checkpoint, task)
    if earlier:
        if original.score is None and earlier[0].score is not None:
            raise cannot_score(scorer, original.feedback)
        original = earlier[0]
    if any(candidate.solved for candidate in earlier):
        limits["budget"] = 0
    editor = Editor(scorer, goal, direction, original, earlier)
    if noisy:
        limits["rescore"] = editor.measure

    def report_and_stop_if_solved(report: Report[Candidate]) -> None:
        on_result(report)
        if report.state.solved:
            raise _SolvedError

    try:
        result = search(
            {name: partial(editor.improve, model) for name, model in models.items()},
            start=[(original, original.score)],
            task=task,
            direction=direction,
            checkpoint=checkpoint,
            progress=False,
            on_result=report_and_stop_if_solved,
            **limits,
        )
    except (Exception, KeyboardInterrupt) as error:
        if (work_so_far := getattr(error, "search_result", None)) is None:
            raise
        return Improvement(work_so_far, None if isinstance(error, _SolvedError) else error)
    return Improvement(result)


def _stored_candidates(checkpoint: Path, task: Mapping[str, Any]) -> list[Candidate]:
    if not checkpoint.exists() or not checkpoint.stat().st_size:
        return []
    with snapshot(checkpoint) as file:
        if content_key(task) not in file.task_keys():
            return []
    nodes = load(checkpoint, task).tree.get_nodes()
    return [node.state for node in nodes if isinstance(node.state, Candidate)]

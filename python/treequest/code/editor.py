"""The generators of `treequest improve`: a model changes a program, and the evaluator scores it."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from treequest.calls.outcome import Outcome
from treequest.calls.usage import add_notes
from treequest.code.edits import EDIT_FORMAT, EditError, apply_edits, has_edits
from treequest.code.evaluation import Evaluation, read_evaluation
from treequest.code.replies import extract_code, fenced, has_only_whole_blocks
from treequest.code.scorers import CommandScorer
from treequest.llm.errors import TruncatedReplyError
from treequest.llm.protocol import Model
from treequest.redaction import redact_message

# In characters: about 150 lines. Past that, a rewrite costs much more than edits do.
LONGEST_REWRITE = 6000

_PROMPT = """\
This is the file {name}:
{program}

It is evaluated with the command `{command}`. {verdict}
{feedback}{rejection}
{goal}

{form}"""
_REWRITE = "Reply with the whole new file, in one fenced code block."
_EDIT = f"Reply with one or more edits, each in exactly this form:\n{EDIT_FORMAT}"


@dataclass(frozen=True)
class Candidate:
    """A node's state. A reply that gave no new program leaves its parent's, and a `rejection`."""

    program: str
    feedback: str
    rejection: str = ""
    score: float | None = field(default=None, repr=False)
    solved: bool = field(default=False, repr=False)
    succeeded: bool = field(default=False, repr=False)


class Editor:
    """Shared by all models, so that a program is evaluated once whichever of them writes it."""

    def __init__(
        self,
        scorer: CommandScorer,
        goal: str | None,
        direction: str,
        original: Candidate,
        earlier: Iterable[Candidate] = (),
    ) -> None:
        self.scorer, self.goal, self.direction, self.original = scorer, goal, direction, original
        known = [original, *earlier]
        self._seen = {candidate.program for candidate in known}
        self._prints_scores = any(it.succeeded and not it.solved for it in known)
        self._lock = threading.Lock()

    def improve(self, model: Model, parent: Candidate | None) -> Outcome[Candidate]:
        parent = parent or self.original
        prompt = self._prompt(parent)
        add_notes(prompt=prompt)
        try:
            program = self._new_program(parent.program, _ask(model, prompt))
        except EditError as error:
            add_notes(feedback=str(error))
            return Outcome(replace(parent, rejection=str(error)), None)
        try:
            candidate, evaluation = self._evaluate(program)
        except Exception as error:
            self._seen.discard(program)
            error.answer = program  # type: ignore[attr-defined]  # It goes into the record.
            raise
        add_notes(feedback=candidate.feedback)
        return Outcome(candidate, candidate.score, metrics=evaluation.metrics)

    def measure(self, candidate: Candidate) -> Outcome[Candidate]:
        """A fresh score, which costs no money."""
        return Outcome(candidate, self._evaluate(candidate.program)[0].score, 0.0)

    def _prompt(self, parent: Candidate) -> str:
        better = "lower" if self.direction == "minimize" else "higher"
        if parent.score is None:
            verdict, goal = "It fails.", "Fix the file, so that the command succeeds."
        else:
            verdict = f"Its score is {parent.score:.6g}, and {better} is better."
            goal = f"Change the file so that its score is {better}. It must stay correct."
        return _PROMPT.format(
            name=self.scorer.name,
            program=fenced(parent.program, self.scorer.suffix[1:]),
            command=redact_message(self.scorer.workspace.command),
            verdict=verdict,
            feedback=parent.feedback and f"The evaluator says:\n{fenced(parent.feedback)}\n",
            rejection=parent.rejection and f"The last attempt failed. {parent.rejection}\n",
            goal=self.goal or goal,
            form=_EDIT if len(parent.program) > LONGEST_REWRITE else _REWRITE,
        )

    def _new_program(self, old: str, reply: str) -> str:
        # A block of code from a long file is more likely a fragment than a rewrite.
        if len(old) > LONGEST_REWRITE or (has_edits(reply) and not has_edits(old)):
            program = apply_edits(old, reply)
        else:
            program = extract_code(reply, other_than=old, suffix=self.scorer.suffix)
        program = self.scorer.source.normalize(program)
        with self._lock:
            if program in self._seen:
                raise EditError("It gave a program that was already tried. Try another idea.")
            self._seen.add(program)
        return program

    def _evaluate(self, program: str) -> tuple[Candidate, Evaluation]:
        run = self.scorer.run(program)
        evaluation = read_evaluation(run, must_succeed=self.original.succeeded)
        if evaluation.solved and self._prints_scores:
            # Otherwise a candidate that exits early would win.
            feedback = f"{evaluation.feedback}\nIt ended before the evaluator printed a score."
            evaluation = Evaluation(None, feedback.strip())
        elif evaluation.solved and self.direction == "minimize":
            evaluation = replace(evaluation, score=0.0)
        candidate = candidate_of(program, evaluation, run.exit_code)
        if candidate.succeeded and not candidate.solved:
            self._prints_scores = True
        return candidate, evaluation


def candidate_of(program: str, evaluation: Evaluation, exit_code: int) -> Candidate:
    succeeded = exit_code == 0 and evaluation.score is not None
    return Candidate(
        program, evaluation.feedback, "", evaluation.score, evaluation.solved, succeeded
    )


def _ask(model: Model, prompt: str) -> str:
    try:
        reply = model.text(prompt)
    except TruncatedReplyError as error:
        add_notes(reply=error.text)
        if has_only_whole_blocks(error.text) and not has_edits(error.text):
            return error.text
        # Half a program, or half of its edits, can run and score without the rest.
        raise EditError("It was cut off at the length limit. Be briefer.") from None
    add_notes(reply=reply)
    return reply

"""Scores the user's own program, and tells a failing program from an evaluator that cannot run."""

import re

from treequest.code.editor import Candidate, candidate_of
from treequest.code.evaluation import ending_of, read_evaluation
from treequest.code.needs import unmet_needs
from treequest.code.process import Run
from treequest.code.scorers import CommandScorer

_NOT_A_PROGRAM = ") This line is not a program in any language. (\n"
# The shell's exit codes for a command that is missing or cannot be executed, and cmd.exe's.
_NO_SUCH_COMMAND = {126, 127, 9009}
_SIGN_OF_TROUBLE = re.compile(
    r"error|exception|no such|not found|no module|no rule|no tests|can't|cannot|could not|denied"
    r"|usage:|was stopped",
    re.IGNORECASE,
)
# An evaluator that compares outputs says the same of every wrong program, nonsense included.
_VERDICT = re.compile(r"AssertionError|wrong|incorrect|mismatch", re.IGNORECASE)


class EvaluatorError(RuntimeError):
    """The evaluator cannot score anything, so no call should be paid for."""


def score_original(scorer: CommandScorer) -> Candidate:
    run = scorer.run(scorer.source.text)
    evaluation = read_evaluation(run)
    if evaluation.unreadable or (evaluation.score is None and _cannot_run(scorer, run)):
        raise cannot_score(scorer, evaluation.feedback)
    return candidate_of(scorer.source.text, evaluation, run.exit_code)


def cannot_score(scorer: CommandScorer, output: str) -> EvaluatorError:
    message = (
        f"the evaluator cannot score {scorer.name}, so no model was called. It said:\n{output}"
    )
    if need := next(unmet_needs(scorer, output), None):
        message += f"\n\n{need}"
    elif scorer.workspace.sandbox.isolate:
        message += (
            "\n\nThe sandbox hides your variables, dotfiles and other folders, and the network. "
            "--allow-env, --allow-path and --allow-network open them. "
            "--eval-timeout and --eval-memory raise its limits."
        )
    return EvaluatorError(message)


def _cannot_run(scorer: CommandScorer, run: Run) -> bool:
    if run.exit_code == 0:
        return False
    if run.exit_code in _NO_SUCH_COMMAND and scorer.name not in run.stderr:
        return True
    ending = ending_of(run)
    if any(unmet_needs(scorer, ending)):
        return True
    ran_the_file = re.search(rf"CalledProcessError.*{re.escape(scorer.file.name)}", ending)
    if ran_the_file or _VERDICT.search(ending) or not _SIGN_OF_TROUBLE.search(ending):
        return False
    # An error that stays the same when the file is nonsense does not come from the file.
    return _gist(run) == _gist(scorer.run(_NOT_A_PROGRAM))


def _gist(run: Run) -> str:
    """Times, the names of temporary folders and how far a stopped run got differ between runs."""
    return run.stopped or re.sub(r"treequest-\w+|\d+", "", ending_of(run))

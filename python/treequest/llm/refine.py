"""A generator that drafts an answer at the root, and revises its parent's answer elsewhere."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from treequest.calls.call import is_async
from treequest.calls.outcome import Outcome
from treequest.calls.usage import metered
from treequest.llm.errors import ModelError, TruncatedReplyError
from treequest.llm.prompting import check_filled, check_template
from treequest.llm.protocol import Model, check_model
from treequest.llm.steps import Steps, arun_steps, run_steps
from treequest.llm.unscored import ScorerError, Shelf

DRAFT_PROMPT = "{task}"
REVISE_PROMPT = """\
{task}

Here is an earlier answer.
<answer>
{answer}
</answer>

This is how it was judged.
<feedback>
{feedback}
</feedback>

Write a better answer. Give it in full, in the form that the task asks for, and nothing else."""

# A function, and the text to call it with.
_Call = tuple[Callable[[str], Any], str]


@dataclass(frozen=True)
class Answer:
    """A refiner's state. `truncated` means that the text stopped at the token limit."""

    text: str
    score: float | None = None
    feedback: str = ""
    truncated: bool = False

    def __str__(self) -> str:
        return self.text


class _Refining:
    def __init__(
        self,
        llm: Model,
        task: str,
        score: Callable[[str], Any],
        *,
        draft_prompt: str = DRAFT_PROMPT,
        revise_prompt: str = REVISE_PROMPT,
    ) -> None:
        self.llm = llm
        self.task = check_filled("task", task)
        self.score = score
        if not callable(score):
            raise TypeError(f"score must be a function of an answer's text, not {score!r}")
        self._check_callees()
        self.draft_prompt = check_template("draft_prompt", draft_prompt, ["task"])
        self.revise_prompt = check_template(
            "revise_prompt", revise_prompt, ["answer"], ["task", "feedback"]
        )
        self._shelf = Shelf()

    @property
    def unscored(self) -> list[Answer]:
        """The answers on which the scorer failed, wherever the calls ran."""
        return list(self._shelf.answers.values())

    def _check_callees(self) -> None:
        check_model("llm", self.llm, "text")

    def _prompt(self, parent: Answer | str | None) -> str:
        if parent is None:
            return self.draft_prompt.format(task=self.task)
        if isinstance(parent, str):
            parent = Answer(parent)
        if not isinstance(parent, Answer):
            raise TypeError(f"a refiner revises an Answer or text, not {type(parent).__name__}")
        remarks = [
            "" if parent.score is None else f"Score: {parent.score:g} (higher is better)",
            "It was cut off at the length limit." if parent.truncated else "",
            parent.feedback,
        ]
        feedback = "\n".join(filter(None, remarks)) or "It has not been judged."
        return self.revise_prompt.format(task=self.task, answer=parent.text, feedback=feedback)

    def _refine(
        self, ask: Callable[[str], Any], parent: Answer | str | None
    ) -> Steps[_Call, Outcome[Answer]]:
        with metered() as meter:
            try:
                answer = Answer((yield ask, self._prompt(parent)))
            except ModelError as error:
                if not (isinstance(error, TruncatedReplyError) and error.text.strip()):
                    error.cost = meter.usage.known_cost
                    raise
                # It is paid for, and the scorer can tell what it is worth.
                answer = Answer(error.text, truncated=True)
            try:
                score, feedback = _read_verdict((yield self.score, answer.text))
            except BaseException as error:
                receipt = self._shelf.put(answer)
                if not isinstance(error, Exception):
                    raise
                message = f"the scorer failed with {error!r} on this answer:\n{answer.text}"
                raise ScorerError(message, answer, meter.usage.known_cost, receipt) from error
        return Outcome(
            replace(answer, score=score, feedback=feedback), score, meter.usage.known_cost
        )


class refiner(_Refining):
    """A generator for `search` and `step`, whose states are `Answer`s.

    `score(text)` returns a score, or `(score, feedback)`. Both go into the prompt that revises
    that answer. Each result's cost covers the model call, and any that the scorer made.

    If the scorer fails, a `ScorerError` carries the answer, and the list `unscored` keeps it.
    """

    def _check_callees(self) -> None:
        super()._check_callees()
        if is_async(self.score) or is_async(self.llm.text):
            raise TypeError("the scorer or the model is async; use arefiner")

    def __call__(self, parent: Answer | str | None = None) -> Outcome[Answer]:
        return run_steps(self._refine(self.llm.text, parent), lambda call: call[0](call[1]))


class arefiner(_Refining):
    """`refiner` as an async generator function. A plain scorer or model runs in a thread."""

    async def __call__(self, parent: Answer | str | None = None) -> Outcome[Answer]:
        ask = getattr(self.llm, "atext", self.llm.text)
        return await arun_steps(self._refine(ask, parent), _without_blocking)


async def _without_blocking(call: _Call) -> Any:
    function, text = call
    result = function(text) if is_async(function) else await asyncio.to_thread(function, text)
    return await result if inspect.isawaitable(result) else result


def _read_verdict(verdict: Any) -> tuple[float, str]:
    score, feedback = verdict if isinstance(verdict, tuple | list) else (verdict, None)
    if isinstance(score, str | bytes) or not hasattr(score, "__float__"):
        raise TypeError(f"score must return a number or (number, feedback), not {verdict!r}")
    return float(score), "" if feedback is None else str(feedback)

"""A generator that drafts an answer at the root, and revises its parent's answer elsewhere."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from treequest.calls.call import is_async
from treequest.calls.outcome import Outcome
from treequest.calls.usage import NO_USAGE, Usage, add_notes, current_call, metered, report_usage
from treequest.llm.errors import InvalidReplyError, ModelError, TruncatedReplyError
from treequest.llm.judging import judge
from treequest.llm.prompting import check_filled, check_template, encodable
from treequest.llm.protocol import Model, check_model
from treequest.llm.retrying import scoring
from treequest.llm.steps import Steps, arun_steps, run_steps
from treequest.llm.threads import in_thread
from treequest.llm.unscored import ScorerError, UnscoredAnswers
from treequest.llm.verdicts import read_verdict
from treequest.redaction import error_text, printable, redact, scrub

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
    """A refiner's state. `truncated` means that the text stopped at the token limit.

    >>> print(Answer("Salt water.", score=0.2, feedback="Say more."))
    Salt water.
    """

    text: str
    score: float | None = None
    feedback: str = ""
    truncated: bool = False

    def __str__(self) -> str:
        return self.text


class _RefinerBase:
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
        self.score = replace(score, task=score.task or task) if isinstance(score, judge) else score
        if not callable(score):
            raise TypeError(f"score must be a function of an answer's text, not {score!r}")
        self._check_model_and_scorer()
        self.draft_prompt = check_template("draft_prompt", draft_prompt, ["task"])
        self.revise_prompt = check_template(
            "revise_prompt", revise_prompt, ["answer"], ["task", "feedback"]
        )
        self._unscored = UnscoredAnswers()

    @property
    def unscored(self) -> list[Answer]:
        """The answers on which the scorer failed, wherever the calls ran."""
        return list(self._unscored.by_tag.values())

    def _check_model_and_scorer(self) -> None:
        check_model("llm", self.llm, "text")

    def _prompt(self, parent: Answer | str | None) -> str:
        if parent is None:
            return self.draft_prompt.format(task=self.task)
        if isinstance(parent, str):
            parent = Answer(parent)
        if not isinstance(parent, Answer):
            raise TypeError(f"a refiner revises an Answer or text, not {type(parent).__name__}")
        feedback = _feedback_on(parent)
        return self.revise_prompt.format(task=self.task, answer=parent.text, feedback=feedback)

    def _refine(
        self, ask: Callable[[str], Any], score: Callable[[str], Any], parent: Answer | str | None
    ) -> Steps[_Call, Outcome[Answer]]:
        prompt = encodable(self._prompt(parent))
        add_notes(prompt=prompt)
        answer, asking = yield from _ask_for_answer(ask, prompt)
        add_notes(reply=answer.text)
        with metered() as meter, scoring():
            try:
                verdict = read_verdict((yield score, answer.text), answer.text)
            except (Exception, SystemExit) as error:
                message = f"the scorer failed with {error_text(error)} on this answer:\n"
                message += printable(redact(answer.text))
                cost, tags = _cost_if_all_seen(asking + meter.usage), self._unscored.add(answer)
                raise ScorerError(message, answer, cost, tags) from scrub(error)
            except BaseException as interrupt:
                self._unscored.add(answer)
                vars(interrupt)["answer"] = answer
                raise
        scorers = meter.usage
        if verdict.cost is not None:
            # So that the meters around this call see the stated cost too.
            report_usage(Usage(cost=max(verdict.cost - scorers.known_cost, 0)))
            scorers = replace(scorers, cost=verdict.cost)
        notes = {"prompt": prompt, "reply": answer.text, "feedback": verdict.feedback}
        return Outcome(
            replace(answer, score=verdict.score, feedback=verdict.feedback),
            verdict.score,
            _cost_if_all_seen(asking + scorers),
            metrics=verdict.metrics,
            notes={**(verdict.notes or {}), **notes},
        )


class refiner(_RefinerBase):
    """A generator for `search` and `step`, whose states are `Answer`s.

    `score(text)` returns a score, `(score, feedback)` or `Outcome(feedback, score, ...)`. The score
    and the feedback go into the prompt that revises that answer. A score of None marks an answer
    that can be repaired but cannot win. A result's cost covers the model and the scorer.

    If the scorer raises, a `ScorerError` carries the answer, and the list `unscored` keeps it.

    >>> class Terse:
    ...     def text(self, prompt):
    ...         return "Salt water."
    >>> generate = refiner(Terse(), "Describe the sea.", lambda text: (0.2, "Say more."))
    >>> generate(None).state
    Answer(text='Salt water.', score=0.2, feedback='Say more.', truncated=False)
    """

    def _check_model_and_scorer(self) -> None:
        super()._check_model_and_scorer()
        if is_async(self.score) or is_async(self.llm.text):
            raise TypeError("the scorer or the model is async; use arefiner")

    @property
    def rescore(self) -> Callable[[Any], Any] | None:
        """If the scorer is a `judge`, how a search has an answer rated again."""
        return self.score.rescore if isinstance(self.score, judge) else None

    def __call__(self, parent: Answer | str | None = None) -> Outcome[Answer]:
        steps = self._refine(self.llm.text, self.score, parent)
        return run_steps(steps, lambda call: call[0](call[1]))


class arefiner(_RefinerBase):
    """`refiner` as an async generator function. A plain scorer or model runs in a thread.

    >>> from treequest.llm import ChatModel
    >>> async def score(text):
    ...     return 0.2, "Say more."
    >>> generate = arefiner(ChatModel("your-model"), "Describe the sea.", score)
    >>> asyncio.run(generate(None)).state
    Answer(text=..., score=0.2, feedback='Say more.', truncated=False)
    """

    @property
    def rescore(self) -> Callable[[Any], Any] | None:
        """If the scorer is a `judge`, the async function by which a search has an answer rated."""
        return self.score.arescore if isinstance(self.score, judge) else None

    async def __call__(self, parent: Answer | str | None = None) -> Outcome[Answer]:
        ask = getattr(self.llm, "atext", self.llm.text)
        score = self.score.acall if isinstance(self.score, judge) else self.score
        return await arun_steps(self._refine(ask, score, parent), _without_blocking)


def _ask_for_answer(ask: Callable[[str], Any], prompt: str) -> Steps[_Call, tuple[Answer, Usage]]:
    with metered() as meter:
        try:
            answer = Answer((yield ask, prompt))
        except ModelError as error:
            if isinstance(error, InvalidReplyError):
                add_notes(reply=error.text)
            if not (isinstance(error, TruncatedReplyError) and error.text.strip()):
                if meter.usage is not NO_USAGE:
                    error.cost = _cost_if_all_seen(meter.usage)
                raise
            # It is paid for, and the scorer can tell what it is worth.
            answer = Answer(error.text, truncated=True)
        if (current_call() or meter).usage is NO_USAGE:
            # A model that reports nothing has an unknown price, which is not the same as free.
            report_usage(Usage(calls=1))
    if not isinstance(answer.text, str):
        raise TypeError(f"the model's `text` must return text, not {answer.text!r}")
    return answer, meter.usage


def _cost_if_all_seen(seen: Usage) -> float | None:
    """None leaves it to the search, whose meter also sees the threads that a scorer starts."""
    call = current_call()
    return None if call and call.usage.calls > seen.calls else seen.cost


def _feedback_on(parent: Answer) -> str:
    call = current_call()
    better = "lower" if call and call.direction == "minimize" else "higher"
    remarks = [
        # `:g` would show scores that differ in their seventh digit as equal.
        "" if parent.score is None else f"Score: {parent.score:.10g} ({better} is better)",
        "It was cut off before its end." if parent.truncated else "",
        parent.feedback,
    ]
    return "\n".join(filter(None, remarks)) or "It has no score."


async def _without_blocking(call: _Call) -> Any:
    function, text = call
    result = function(text) if is_async(function) else asyncio.wrap_future(in_thread(*call))
    while inspect.isawaitable(result):
        result = await result
    return result

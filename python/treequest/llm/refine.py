"""A generator that drafts an answer at the root, and revises its parent's answer elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from treequest.calls.call import is_async
from treequest.calls.feedback import Feedback, read_feedback
from treequest.calls.outcome import Outcome
from treequest.calls.usage import (
    NO_USAGE,
    Meter,
    Usage,
    add_notes,
    current_call,
    metered,
    report_usage,
)
from treequest.llm.errors import InvalidReplyError, ModelError, TruncatedReplyError
from treequest.llm.judging import judge
from treequest.llm.prompting import check_filled, check_template, encodable
from treequest.llm.protocol import Model, check_model, scoring, without_blocking
from treequest.redaction import error_text, printable, redact, scrub
from treequest.run.context import Context
from treequest.run.stages import Stages
from treequest.text import state_text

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

_ATTEMPTS_SHOWN = 4
_ATTEMPT_LENGTH = 400
_EXAMPLE_LENGTH = 4000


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


class ScorerError(RuntimeError):
    """A refiner's scorer failed. `answer` is the `Answer`, with no score, and `cost` its cost."""

    answer: Answer
    cost: float | None = None


@dataclass
class _Request:
    prompt: str
    reply: Any = None
    truncated: bool = False


class _RefinerBase(ABC):
    def __init__(
        self,
        llm: Model | Callable[[str], Any],
        task: str,
        score: Callable[..., Any],
        *,
        draft_prompt: str = DRAFT_PROMPT,
        revise_prompt: str = REVISE_PROMPT,
    ) -> None:
        self.llm = llm
        self.task = check_filled("task", task)
        self.score = replace(score, task=score.task or task) if isinstance(score, judge) else score
        if not callable(score):
            raise TypeError(f"score must be a function of an answer's text, not {score!r}")
        if isinstance(llm, type) or not callable(llm):
            check_model("llm", llm, "text")
        self.draft_prompt = check_template("draft_prompt", draft_prompt, ["task"], ["attempts"])
        self.revise_prompt = check_template(
            "revise_prompt", revise_prompt, ["answer"], ["task", "feedback", "attempts"]
        )
        self.unscored: list[Answer] = []
        """The answers on which the scorer failed, until it has scored them."""

    @abstractmethod
    def _propose(self, parent: Answer | str | None, context: Context | None = None) -> Any: ...

    @abstractmethod
    def _judge(self, answer: Answer | str, *example: Any) -> Any: ...

    @property
    def stages(self) -> Stages | None:
        """How a search stores the answer before it is scored. A subclass that does more in
        `__call__` is called whole."""
        if type(self).__call__ not in (refiner.__call__, arefiner.__call__):
            return None
        return Stages(
            self._propose,
            self._judge,
            settings=getattr(self.score, "score_settings", None),
            reads_context="{attempts" in self.draft_prompt + self.revise_prompt,
            as_state=_as_answer,
            with_feedback=self._with_feedback,
            on_failure=self._failed,
        )

    @property
    def _ask(self) -> Callable[[str], Any]:
        ask: Callable[[str], Any] = getattr(self.llm, "text", self.llm)  # type: ignore[arg-type]
        return ask

    def _prompt(self, parent: Answer | str | None, context: Context | None) -> str:
        attempts = _describe_attempts(context)
        if parent is None:
            return self.draft_prompt.format(task=self.task, attempts=attempts)
        if not isinstance(parent, Answer | str):
            raise TypeError(f"a refiner revises an Answer or text, not {type(parent).__name__}")
        answer = _as_answer(parent)
        if context and answer.score is None:
            answer = replace(answer, score=context.score)
        feedback = "\n\n".join([_feedback_on(answer), *_describe_examples(context)])
        return self.revise_prompt.format(
            task=self.task, answer=parent, feedback=feedback, attempts=attempts
        )

    @contextmanager
    def _asking(self, parent: Answer | str | None, context: Context | None) -> Iterator[_Request]:
        request = _Request(encodable(self._prompt(parent, context)))
        add_notes(prompt=request.prompt)
        with metered() as meter:
            try:
                yield request
            except ModelError as error:
                if isinstance(error, InvalidReplyError):
                    add_notes(reply=error.text)
                if not (isinstance(error, TruncatedReplyError) and error.text.strip()):
                    if meter.usage is not NO_USAGE:
                        error.cost = _cost_if_all_seen(meter)
                    raise
                # It is paid for, and the scorer can tell what it is worth.
                request.reply = error.text
                request.truncated = True
            if (current_call() or meter).usage is NO_USAGE:
                # A model that reports nothing has an unknown price, which is not the same as free.
                report_usage(Usage(calls=1))
        if not isinstance(request.reply, str):
            raise TypeError(f"the model must return text, not {request.reply!r:.80}")

    def _with_feedback(self, answer: Answer | str, feedback: Feedback) -> Answer:
        self.unscored[:] = [other for other in self.unscored if other is not answer]
        unscored: Answer = _as_answer(answer)
        return replace(unscored, score=feedback.score, feedback=feedback.text)

    def _failed(self, answer: Answer, error: BaseException) -> ScorerError:
        if not any(other is answer for other in self.unscored):
            self.unscored.append(answer)
        text = printable(redact(answer.text))
        failure = ScorerError(f"the scorer failed with {error_text(error)} on this answer:\n{text}")
        failure.answer = answer
        failure.__cause__ = scrub(error)
        return failure

    @contextmanager
    def _keeping(self, proposed: Outcome[Answer], meter: Meter) -> Iterator[None]:
        """With no search to store the answer, it travels on the scorer's exception."""
        try:
            yield
        except (Exception, SystemExit) as error:
            failure = self._failed(proposed.state, error)
            failure.cost = _cost_if_all_seen(meter)
            raise failure from failure.__cause__
        except BaseException as interrupt:
            self.unscored.append(proposed.state)
            vars(interrupt)["answer"] = proposed.state
            raise

    def _whole(
        self, proposed: Outcome[Answer], feedback: Feedback, meter: Meter
    ) -> Outcome[Answer]:
        return Outcome(
            self._with_feedback(proposed.state, feedback),
            feedback.score,
            _cost_if_all_seen(meter),
            metrics=feedback.metrics,
            notes={**(feedback.notes or {}), **(proposed.notes or {}), "feedback": feedback.text},
        )


class refiner(_RefinerBase):
    """A generator for `search` and `step`, whose states are `Answer`s.

    `score(text)` returns a score, `(score, feedback)` or `Outcome(feedback, score, ...)`. The score
    and the feedback go into the prompt that revises that answer. A score of None marks an answer
    that can be repaired but cannot win. A result's cost covers the model and the scorer. Under
    `search(examples=...)` it is `score(text, example)`, and the prompt has the worst examples.

    `llm` is a model, or any function from a prompt to text. A search stores each answer before it
    is scored. Called by hand, a refiner does both, and a `ScorerError` carries the answer.

    >>> class Terse:
    ...     def text(self, prompt):
    ...         return "Salt water."
    >>> generate = refiner(Terse(), "Describe the sea.", lambda text: (0.2, "Say more."))
    >>> generate(None).state
    Answer(text='Salt water.', score=0.2, feedback='Say more.', truncated=False)
    """

    def __init__(
        self,
        llm: Model | Callable[[str], str],
        task: str,
        score: Callable[..., Any],
        **prompts: str,
    ) -> None:
        super().__init__(llm, task, score, **prompts)
        if is_async(self.score) or is_async(self._ask):
            raise TypeError("the scorer or the model is async; use arefiner")

    @property
    def rescore(self) -> Callable[[Any], Any] | None:
        """If the scorer is a `judge`, how a search has an answer rated again."""
        return self.score.rescore if isinstance(self.score, judge) else None

    def _propose(
        self, parent: Answer | str | None, context: Context | None = None
    ) -> Outcome[Answer]:
        with self._asking(parent, context) as request:
            request.reply = self._ask(request.prompt)
        return _proposal(request)

    def _judge(self, answer: Answer | str, *example: Any) -> Feedback:
        with metered() as meter, scoring():
            return _feedback(self.score(str(answer), *example), answer, meter)

    def __call__(self, parent: Answer | str | None = None) -> Outcome[Answer]:
        with metered() as meter:
            proposed = self._propose(parent)
            with self._keeping(proposed, meter):
                return self._whole(proposed, self._judge(proposed.state), meter)


class arefiner(_RefinerBase):
    """`refiner` as an async generator function. A plain scorer or model runs in a thread.

    >>> import asyncio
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

    async def _propose(
        self, parent: Answer | str | None, context: Context | None = None
    ) -> Outcome[Answer]:
        ask = getattr(self.llm, "atext", self._ask)
        with self._asking(parent, context) as request:
            request.reply = await without_blocking(ask, request.prompt)
        return _proposal(request)

    async def _judge(self, answer: Answer | str, *example: Any) -> Feedback:
        score = self.score.acall if isinstance(self.score, judge) else self.score
        with metered() as meter, scoring():
            return _feedback(await without_blocking(score, str(answer), *example), answer, meter)

    async def __call__(self, parent: Answer | str | None = None) -> Outcome[Answer]:
        with metered() as meter:
            proposed = await self._propose(parent)
            with self._keeping(proposed, meter):
                return self._whole(proposed, await self._judge(proposed.state), meter)


def _as_answer(state: Any, score: float | None = None) -> Any:
    return Answer(state, score) if isinstance(state, str) else state


def _proposal(request: _Request) -> Outcome[Answer]:
    add_notes(reply=request.reply)
    notes = {"prompt": request.prompt, "reply": request.reply}
    return Outcome(Answer(request.reply, truncated=request.truncated), None, notes=notes)


def _feedback(returned: Any, answer: Answer | str, meter: Meter) -> Feedback:
    feedback = read_feedback(returned, str(answer))
    if feedback.cost is not None:
        # So that the meters around this call see the stated cost too.
        report_usage(Usage(cost=max(feedback.cost - meter.usage.known_cost, 0)))
    return feedback._replace(notes={**(feedback.notes or {}), "feedback": feedback.text})


def _cost_if_all_seen(meter: Meter) -> float | None:
    """None leaves it to the search, whose meter also sees the threads that a scorer starts."""
    call = current_call()
    return None if call and call.usage.calls > meter.usage.calls else meter.usage.cost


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


def _describe_examples(context: Context | None) -> Iterator[str]:
    for worst in context.examples if context else ():
        shown = state_text(worst.example)[:_EXAMPLE_LENGTH]
        verdict = _feedback_on(Answer("", worst.score, worst.feedback[:_EXAMPLE_LENGTH]))
        yield f"It did poorly on this example.\n<example>\n{shown}\n</example>\n{verdict}"


def _describe_attempts(context: Context | None) -> str:
    """The latest answers that were made from the same parent, each cut short."""
    if not (context and context.attempts):
        return "None yet."
    entries = []
    for attempt in context.attempts[-_ATTEMPTS_SHOWN:]:
        text = str(attempt.state)[:_ATTEMPT_LENGTH]
        verdict = _feedback_on(Answer(text, attempt.score, attempt.feedback[:_ATTEMPT_LENGTH]))
        entries.append(f"<attempt>\n{text}\n</attempt>\n{verdict}")
    return "\n\n".join(entries)

"""`propose` and `evaluate` functions that ask a model. A state is the steps so far, as text."""

import random
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from statistics import fmean
from typing import Any

from treequest import _checks
from treequest._core import Tree
from treequest.llm.prompting import check_filled, check_template
from treequest.llm.protocol import Model, check_model
from treequest.store.tasks import content_key
from treequest.text import state_text
from treequest.thoughts import prompts, schemas
from treequest.thoughts.functions import ModelFunction
from treequest.thoughts.questions import Question, describe_model
from treequest.thoughts.session import run_workflow
from treequest.thoughts.workflow import Batch, Ending, Steps, Workflow, WorkflowError, then

Evaluate = Callable[[list[Any]], list[float]]


def proposer(
    llm: Model, task: str, *, count: int = 5, prompt: str = prompts.PROPOSE
) -> Callable[[str], list[str]]:
    """Asks once for up to `count` next steps. Each new state is the old one, a step and a newline.

    A state for which the model has no next step comes back unchanged, and counts as finished.

    >>> from treequest.llm import ChatModel
    >>> propose = proposer(ChatModel("your-model"), "Make 24 from 4, 5, 6 and 10.", count=3)
    >>> len(propose("10 - 4 = 6\\n")) <= 3
    True
    """
    _check_arguments(llm, task, prompt, "state", "count")
    return _Proposer(llm, task, prompt, _checks.integer("count", count, minimum=1))


def valuer(
    llm: Model, task: str, *, samples: int = 1, concurrency: int = 8, prompt: str = prompts.VALUE
) -> Evaluate:
    """Values each state alone, as the mean of `samples` ratings from 1 to 10.

    A search pays once for a state, however often it meets it.

    >>> from treequest.llm import ChatModel
    >>> evaluate = valuer(ChatModel("your-model"), "Make 24 from 4, 5, 6 and 10.", samples=3)
    >>> first, second = evaluate(["10 - 4 = 6", "4 + 5 = 9"])
    """
    _check_arguments(llm, task, prompt, "state")
    return _Valuer(llm, task, prompt, _checks.integer("samples", samples, minimum=1), concurrency)


def voter(
    llm: Model,
    task: str,
    *,
    votes: int = 5,
    concurrency: int = 8,
    seed: int | None = None,
    prompt: str = prompts.VOTE,
) -> Evaluate:
    """Values each state by its share of `votes`, each cast on a newly shuffled list of them all.

    A vote that fails is left out, unless they all fail.

    >>> from treequest.llm import ChatModel
    >>> evaluate = voter(ChatModel("your-model"), "Write a haiku about rain.", votes=4)
    >>> sum(evaluate(["Grey sky", "Wet stones"]))
    1.0
    """
    _check_arguments(llm, task, prompt, "candidates")
    made = _Voter(llm, task, prompt, _checks.integer("votes", votes, minimum=1), concurrency)
    made.seed = None if seed is None else _checks.integer("seed", seed)
    return made


def _check_arguments(llm: Model, task: str, prompt: str, required: str, *optional: str) -> None:
    check_model("llm", llm, "json")
    check_filled("task", task)
    check_template("prompt", prompt, [required], ["task", *optional])


class _DirectCall(Workflow):
    """Makes the requests of a function that the user's own code calls."""

    actions = ("propose", "evaluate")
    activity = "the call"
    _value: Any = None

    def __init__(self, steps: Steps[Any], replies: dict[Hashable, Any], concurrency: int) -> None:
        super().__init__(Tree())
        self._steps, self.replies, self.concurrency = steps, replies, concurrency

    def run(self) -> Steps[None]:
        self._value = yield from self._steps

    def result(self, ending: Ending) -> Any:
        return self._value


class _AskingFunction(ModelFunction):
    def __init__(
        self, llm: Model, task: str, prompt: str, count: int, concurrency: int = 1
    ) -> None:
        self._llm, self.task, self._prompt, self._count = llm, task, prompt, count
        self.concurrency = _checks.integer("concurrency", concurrency, minimum=1)
        self.question, self.model = [task, prompt, count], describe_model(llm)
        self._direct_replies: dict[Hashable, Any] = {}

    def _run_directly(self, steps: Steps[Any], replies: dict[Hashable, Any]) -> Any:
        try:
            call = _DirectCall(steps, replies, self.concurrency)
            return run_workflow(call.activity, call, {"progress": False})
        except WorkflowError as error:
            cause = error.__cause__ or error
        raise cause


class _Proposer(_AskingFunction):
    def call(self, state: Any) -> Any:
        so_far = _checks.text("a proposer's state (use '' for the root)", state)
        if so_far and not so_far.endswith("\n"):
            so_far += "\n"
        prompt = self._prompt.format(task=self.task, state=so_far.rstrip("\n"), count=self._count)
        question = Question(self._llm, partial(schemas.next_steps_schema, self._count))
        return then(question(prompt), partial(self._next_states, so_far))

    def _next_states(self, so_far: str, reply: dict[str, Any]) -> list[str]:
        steps = list(dict.fromkeys(filter(None, map(str.strip, reply["candidates"]))))
        return [f"{so_far}{step}\n" for step in steps[: self._count]] or [so_far] * bool(so_far)

    def __call__(self, state: str) -> list[str]:
        def steps() -> Steps[Any]:
            yield (batch := Batch("propose", self.call, [None], [state]))
            return batch.values[0]

        states: list[str] = self._run_directly(steps(), {})
        return states


class _Valuer(_AskingFunction):
    def steps(self, states: list[Any], level: Hashable, parent: int) -> Steps[list[float]]:
        question = Question(self._llm, schemas.Valuation)
        texts, samples = _texts(states), self._count
        places = {text: place * samples for place, text in enumerate(dict.fromkeys(texts))}
        asked = [
            self._prompt.format(task=self.task, state=it) for it in places for _ in range(samples)
        ]
        keys = [question.key(prompt, index % samples) for index, prompt in enumerate(asked)]
        batch = Batch("evaluate", question, keys, asked, [parent] * len(keys), self.concurrency)
        batch.read = lambda reply, _: reply["rating"]
        yield batch
        return [fmean(batch.values[places[it] + n] for n in range(samples)) for it in texts]

    def __call__(self, states: list[Any]) -> list[float]:
        values: list[float] = self._run_directly(self.steps(states, None, -1), self._direct_replies)
        return values


class _Voter(_AskingFunction):
    compares_states = True
    seed: int | None = None

    def steps(self, states: list[Any], level: Hashable, parent: int) -> Steps[list[float]]:
        texts = _texts(states)
        distinct = list(dict.fromkeys(texts))
        if len(distinct) < 2:
            return [1.0] * len(texts)
        question = Question(self._llm, partial(schemas.vote_schema, len(distinct)))
        # The keys leave out the order shown, so that a resume finds the votes already cast.
        poll = question.key(self._prompt, self.task, distinct, level)
        rng = random.Random(None if self.seed is None else content_key([self.seed, distinct]))
        ballots = [rng.sample(distinct, len(distinct)) for _ in range(self._count)]
        keys = [(poll, vote) for vote in range(self._count)]
        listings = (prompts.numbered("attempt", shown) for shown in ballots)
        asked = [self._prompt.format(task=self.task, candidates=it) for it in listings]
        batch = Batch("evaluate", question, keys, asked, [parent] * len(keys), self.concurrency)
        batch.read = lambda reply, vote: ballots[vote][reply["best"] - 1]
        batch.tolerated = (Exception,)
        yield batch
        if not batch.values:
            raise batch.first_error()
        tally = Counter(batch.values.values())
        # Only the first of equal states gets their votes, so that copies do not fill the beam.
        return [tally.pop(text, 0) / len(batch.values) for text in texts]

    def __call__(self, states: list[Any]) -> list[float]:
        values: list[float] = self._run_directly(self.steps(states, None, -1), self._direct_replies)
        self._direct_replies = {}
        return values


def _texts(states: list[Any]) -> list[str]:
    return [state_text(state).rstrip("\n") for state in states]

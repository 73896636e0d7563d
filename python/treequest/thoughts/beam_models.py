"""`propose` and `evaluate` functions that ask a model. A state is the steps so far, as text."""

import random
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from statistics import fmean
from typing import Any, cast

from treequest import _checks
from treequest._core import Tree
from treequest.llm.prompting import check_filled, check_template
from treequest.llm.protocol import Model, check_model
from treequest.store.tasks import content_key
from treequest.text import state_text
from treequest.thoughts.driver import run_workflow
from treequest.thoughts.exploration import NO_VALUE, ROOT, ModelFunction, without_unusable_replies
from treequest.thoughts.prompts import PROPOSE, VALUE, VOTE, numbered
from treequest.thoughts.schemas import (
    Question,
    Valuation,
    describe_model,
    next_steps_schema,
    vote_schema,
)
from treequest.thoughts.workflow import Batch, Ending, ResultT, Steps, Workflow, WorkflowError, then

Evaluate = Callable[[list[Any]], list[float]]


def proposer(
    llm: Model, task: str, *, count: int = 5, prompt: str = PROPOSE
) -> Callable[[str], list[str]]:
    """Asks once for up to `count` next steps. Each new state is the old one, a step and a newline.

    A state for which the model has no next step comes back unchanged, and counts as finished.

    >>> from treequest.llm import ChatModel
    >>> propose = proposer(ChatModel("your-model"), "Make 24 from 4, 5, 6 and 10.", count=3)
    >>> len(propose("10 - 4 = 6\\n")) <= 3
    True
    """
    check_template("prompt", prompt, ["state"], ["task", "count"])
    return _Proposer(llm, task, prompt, _checks.integer("count", count, minimum=1))


def valuer(
    llm: Model, task: str, *, samples: int = 1, concurrency: int = 8, prompt: str = VALUE
) -> Evaluate:
    """Values each state alone, as the mean of `samples` ratings from 1 to 10.

    A search pays once for a state, however often it meets it, and drops one that the model will
    not rate. Called by hand, the valuer gives such a state 0.

    >>> from treequest.llm import ChatModel
    >>> evaluate = valuer(ChatModel("your-model"), "Make 24 from 4, 5, 6 and 10.", samples=3)
    >>> first, second = evaluate(["10 - 4 = 6", "4 + 5 = 9"])
    """
    check_template("prompt", prompt, ["state"], ["task"])
    return _Valuer(llm, task, prompt, _checks.integer("samples", samples, minimum=1), concurrency)


def voter(
    llm: Model,
    task: str,
    *,
    votes: int = 5,
    concurrency: int = 8,
    seed: int | None = None,
    prompt: str = VOTE,
) -> Evaluate:
    """Values each state by its share of `votes`, each cast on a newly shuffled list of them all.

    A vote that fails is left out, unless they all fail.

    >>> from treequest.llm import ChatModel
    >>> evaluate = voter(ChatModel("your-model"), "Write a haiku about rain.", votes=4)
    >>> sum(evaluate(["Grey sky", "Wet stones"]))
    1.0
    """
    check_template("prompt", prompt, ["candidates"], ["task"])
    made = _Voter(llm, task, prompt, _checks.integer("votes", votes, minimum=1), concurrency)
    if seed is not None:
        made.seed = _checks.integer("seed", seed)
    return made


class _DirectCall(Workflow[Any]):
    """Makes the requests of a function that the user's own code calls."""

    actions = ("propose", "evaluate")
    activity = "the call"
    _value: Any = None

    def __init__(self, steps: Steps[Any]) -> None:
        super().__init__(Tree())
        self._steps = steps

    def run(self) -> Steps[None]:
        self._value = yield from self._steps

    def result(self, ending: Ending) -> Any:
        return self._value


class _AskingFunction(ModelFunction):
    def __init__(
        self, llm: Model, task: str, prompt: str, count: int, concurrency: int = 1
    ) -> None:
        check_model("llm", llm, "json")
        self._llm = llm
        self.task = check_filled("task", task)
        self._prompt = prompt
        self._count = count
        self.concurrency = _checks.integer("concurrency", concurrency, minimum=1)
        self.question = [task, prompt, count]
        self.model = describe_model(llm)
        self._direct_replies: dict[Hashable, Any] = {}

    def _run_directly(self, steps: Steps[ResultT], replies: dict[Hashable, Any]) -> ResultT:
        call = _DirectCall(steps)
        call.replies = replies
        call.concurrency = self.concurrency
        try:
            return cast(ResultT, run_workflow(call.activity, call, {"progress": False}))
        except WorkflowError as error:
            cause = error.__cause__ or error
        raise cause


class _Proposer(_AskingFunction):
    def call(self, state: Any) -> Any:
        so_far = _checks.text("a proposer's state (use '' for the root)", state)
        if so_far and not so_far.endswith("\n"):
            so_far += "\n"
        prompt = self._prompt.format(task=self.task, state=so_far.rstrip("\n"), count=self._count)
        question = Question(self._llm, partial(next_steps_schema, self._count))
        return then(question(prompt), partial(self._next_states, so_far))

    def _next_states(self, so_far: str, reply: dict[str, Any]) -> list[str]:
        steps = list(dict.fromkeys(filter(None, map(str.strip, reply["candidates"]))))
        if so_far and not steps:
            return [so_far]
        return [f"{so_far}{step}\n" for step in steps[: self._count]]

    def __call__(self, state: str) -> list[str]:
        def steps() -> Steps[Any]:
            yield (batch := Batch("propose", self.call, [None], [state]))
            return batch.values[0]

        return list(self._run_directly(steps(), {}))


class _Valuer(_AskingFunction):
    def steps(self, states: list[Any], level: Hashable, parent: int) -> Steps[list[float]]:
        question = Question(self._llm, Valuation)
        texts = _texts(states)
        ratings: dict[str, list[float]] = {text: [] for text in texts}
        rated = [text for text in ratings for _ in range(self._count)]
        asked = [self._prompt.format(task=self.task, state=text) for text in rated]
        keys = [question.key(prompt, index % self._count) for index, prompt in enumerate(asked)]
        batch = Batch("evaluate", question, keys, asked, [parent] * len(keys), self.concurrency)
        batch.read = lambda reply, _: reply["rating"]
        yield from without_unusable_replies(batch)
        for index, rating in batch.values.items():
            ratings[rated[index]].append(rating)
        return [fmean(ratings[text]) if ratings[text] else NO_VALUE for text in texts]

    def __call__(self, states: list[Any]) -> list[float]:
        values = self._run_directly(self.steps(states, None, ROOT), self._direct_replies)
        return [0.0 if value is NO_VALUE else value for value in values]


class _Voter(_AskingFunction):
    compares_states = True
    seed: int | None = None

    def steps(self, states: list[Any], level: Hashable, parent: int) -> Steps[list[float]]:
        texts = _texts(states)
        distinct = list(dict.fromkeys(texts))
        if len(distinct) < 2:
            return [1.0] * len(texts)
        question = Question(self._llm, partial(vote_schema, len(distinct)))
        # The keys leave out the order shown, so that a resume finds the votes already cast.
        poll = question.key(self._prompt, self.task, distinct, level)
        rng = random.Random(None if self.seed is None else content_key([self.seed, distinct]))
        ballots = [rng.sample(distinct, len(distinct)) for _ in range(self._count)]
        keys = [(poll, vote) for vote in range(self._count)]
        listings = (numbered("attempt", shown) for shown in ballots)
        asked = [self._prompt.format(task=self.task, candidates=listing) for listing in listings]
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
        values = self._run_directly(self.steps(states, None, ROOT), self._direct_replies)
        self._direct_replies = {}
        return values


def _texts(states: list[Any]) -> list[str]:
    return [state_text(state).rstrip("\n") for state in states]

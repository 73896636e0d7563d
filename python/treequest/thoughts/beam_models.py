"""`propose` and `evaluate` functions that ask a model. A state is the steps so far, as text."""

import logging
import random
from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import Any

from treequest import _checks
from treequest.llm.prompting import check_filled, check_template
from treequest.llm.protocol import Model, check_model
from treequest.redaction import error_text
from treequest.text import state_text
from treequest.thoughts import prompts, schemas
from treequest.thoughts.concurrency import for_each

Evaluate = Callable[[list[Any]], list[float]]

logger = logging.getLogger("treequest.thoughts")


def proposer(
    llm: Model, task: str, *, count: int = 5, prompt: str = prompts.PROPOSE
) -> Callable[[str], list[str]]:
    """Asks once for up to `count` next steps. Each new state is the old one, a step and a newline.

    A state for which the model has no next step goes on unchanged, so a finished answer survives.
    """
    _check_arguments(llm, task, prompt, "state", "count")
    count = _checks.integer("count", count, minimum=1)
    schema = schemas.next_steps_schema(count)

    def propose(state: str) -> list[str]:
        so_far = _checks.text("a proposer's state (use '' for the root)", state)
        if so_far and not so_far.endswith("\n"):
            so_far += "\n"
        question = prompt.format(task=task, state=so_far.rstrip("\n"), count=count)
        candidates = schemas.ask(llm, question, schema).candidates
        steps = list(dict.fromkeys(filter(None, map(str.strip, candidates))))[:count]
        return [f"{so_far}{step}\n" for step in steps] or ([so_far] if so_far else [])

    return propose


def valuer(
    llm: Model, task: str, *, samples: int = 1, concurrency: int = 8, prompt: str = prompts.VALUE
) -> Evaluate:
    """Values each state alone, as the mean of `samples` ratings from 1 to 10.

    It remembers its ratings, so a repeated state or a resumed search pays for none twice.
    """
    _check_arguments(llm, task, prompt, "state")
    samples = _checks.integer("samples", samples, minimum=1)
    concurrency = _checks.integer("concurrency", concurrency, minimum=1)
    ratings: dict[str, list[float]] = {}

    def rate(text: str) -> None:
        question = prompt.format(task=task, state=text)
        ratings[text].append(schemas.ask(llm, question, schemas.Valuation).rating)

    def evaluate(states: list[Any]) -> list[float]:
        texts = _texts(states)
        lacking = {text: samples - len(ratings.setdefault(text, [])) for text in texts}
        for_each(rate, list(Counter(lacking).elements()), concurrency)
        return [fmean(ratings[text]) for text in texts]

    return evaluate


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

    A vote that fails is logged and left out, unless they all fail.
    """
    _check_arguments(llm, task, prompt, "candidates")
    votes = _checks.integer("votes", votes, minimum=1)
    concurrency = _checks.integer("concurrency", concurrency, minimum=1)
    rng = random.Random(None if seed is None else _checks.integer("seed", seed))
    # The votes of a level that Ctrl-C stopped, for when the search is resumed.
    unfinished: dict[tuple[str, ...], list[str]] = {}

    def evaluate(states: list[Any]) -> list[float]:
        texts = _texts(states)
        distinct = tuple(dict.fromkeys(texts))
        if len(distinct) < 2:
            return [1.0] * len(texts)
        schema = schemas.vote_schema(len(distinct))
        chosen = unfinished.setdefault(distinct, [])
        errors: list[Exception] = []

        def vote(shown: list[str]) -> None:
            question = prompt.format(task=task, candidates=prompts.numbered("attempt", shown))
            try:
                chosen.append(shown[schemas.ask(llm, question, schema).best - 1])
            except Exception as error:
                errors.append(error)
                logger.warning("A vote failed with %s", error_text(error))

        ballots = [rng.sample(distinct, len(distinct)) for _ in range(votes - len(chosen))]
        for_each(vote, ballots, concurrency)
        unfinished.pop(distinct, None)
        if not chosen:
            raise errors[0]
        tally = Counter(chosen)
        # Only the first of equal states gets their votes, so that copies do not fill the beam.
        return [tally.pop(text, 0) / len(chosen) for text in texts]

    return evaluate


def _check_arguments(llm: Model, task: str, prompt: str, required: str, *optional: str) -> None:
    check_model("llm", llm, "json")
    check_filled("task", task)
    check_template("prompt", prompt, [required], ["task", *optional])


def _texts(states: list[Any]) -> list[str]:
    return [state_text(state).rstrip("\n") for state in states]

"""A simulated prompt task, and GEPA's results on it. It needs only `gepa`, not this package.

    python benches/prompt_world.py gepa.json [--runs 10]

A prompt holds some of a task's hidden rules, and perhaps wrong ones. An example is usually passed
if the prompt holds the rules that it needs. A failure may hint at a missing rule. A revision may
take up a hint, lose a rule, or add a wrong one. Money is counted in examples scored.
"""

import argparse
import itertools
import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

FIRST_SEED = 3_000_000
BUDGETS = [300, 600, 1200, 2400, 4800, 9600, 19200]
VALIDATION_SIZES = [10, 25, 50, 100]
MINIBATCHES = [3, 6, 12]
HELD_OUT = 500
MONEY_PER_VALIDATION_EXAMPLE = 250
"""GEPA's own time grows with the square of its steps, so small settings get no large budgets."""


@dataclass(frozen=True)
class Task:
    rules: int = 12
    examples: int = 300
    price: float = 10
    """Of a proposal."""
    most_needed: int = 2
    """The most rules that one example needs."""
    skew: float = 0
    """Rule n is needed in proportion to `n ** -skew`."""
    passes: float = 0.9
    guesses: float = 0.2
    """The chance of passing without the rules."""
    hints: float = 0.7
    adopts: float = 0.5
    loses: float = 0.2
    errs: float = 0.2
    harm: float = 0.05
    """The share of passes that each wrong rule costs."""


TASKS = {
    "12 rules, proposals cost 10": Task(),
    "12 rules, proposals cost 50": Task(price=50),
    "16 rules, careless revisions, cost 5": Task(16, price=5, adopts=0.3, loses=0.35, errs=0.35),
    "24 uneven rules, 1,000 examples": Task(24, 1000, 20, most_needed=3, skew=1),
    "14 rules, rare hints, 100 examples": Task(14, 100, 20, most_needed=1, hints=0.3, harm=0.03),
    # No constant was tuned on this one.
    "20 rules, many wrong ones": Task(
        20,
        200,
        15,
        skew=0.5,
        passes=0.8,
        guesses=0.05,
        hints=0.9,
        adopts=0.6,
        loses=0.1,
        errs=0.3,
        harm=0.04,
    ),
}


class Prompt(NamedTuple):
    rules: frozenset[int] = frozenset()
    wrong: int = 0


class World:
    """One draw of a task. It keeps the bill."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task = task
        self.rng = random.Random(seed)
        self.bill = 0.0
        self.train = [self._example() for _ in range(task.examples)]
        self.held_out = [self._example() for _ in range(HELD_OUT)]

    def _example(self) -> frozenset[int]:
        weights = [(rule + 1) ** -self.task.skew for rule in range(self.task.rules)]
        count = self.rng.randint(1, self.task.most_needed)
        return frozenset(self.rng.choices(range(self.task.rules), weights, k=count))

    def _chance(self, prompt: Prompt, example: frozenset[int]) -> float:
        chance = self.task.passes if example <= prompt.rules else self.task.guesses
        return chance * (1 - self.task.harm) ** prompt.wrong

    def quality(self, prompt: Prompt) -> float:
        return fmean(self._chance(prompt, example) for example in self.held_out)

    def score(self, prompt: Prompt, example: frozenset[int]) -> tuple[float, str]:
        """The feedback is the number of a missing rule, or empty."""
        self.bill += 1
        if self.rng.random() < self._chance(prompt, example):
            return 1.0, ""
        missing = sorted(example - prompt.rules)
        if missing and self.rng.random() < self.task.hints:
            return 0.0, str(self.rng.choice(missing))
        return 0.0, ""

    def revise(self, prompt: Prompt, feedback: Iterable[str]) -> Prompt:
        """The reviser reads three hints at most, however many it is given."""
        task, rng = self.task, self.rng
        self.bill += task.price
        rules = set(prompt.rules)
        if rules and rng.random() < task.loses:
            rules.remove(rng.choice(sorted(rules)))
        hints = [int(text) for text in feedback if text][:3]
        rules.update(hint for hint in hints if rng.random() < task.adopts)
        wrong = prompt.wrong
        if wrong and rng.random() < task.loses:
            wrong -= 1
        return Prompt(frozenset(rules), wrong + (rng.random() < task.errs))


class Adapter:
    """GEPA's view of a world, in which a prompt's text is its place in a list."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.prompts = [Prompt()]

    def evaluate(self, batch: list[Any], candidate: Any, capture_traces: bool = False) -> Any:
        from gepa import EvaluationBatch

        prompt = self.prompts[int(candidate["prompt"])]
        scores, feedback = zip(*(self.world.score(prompt, row) for row in batch), strict=True)
        return EvaluationBatch(list(feedback), list(scores), list(feedback))

    def make_reflective_dataset(self, candidate: Any, batch: Any, components: Any) -> Any:
        return {"prompt": [{"feedback": text} for text in batch.trajectories]}

    def propose_new_texts(self, candidate: Any, dataset: Any, components: Any) -> Any:
        feedback = [row["feedback"] for row in dataset["prompt"]]
        self.prompts.append(self.world.revise(self.prompts[int(candidate["prompt"])], feedback))
        return {"prompt": str(len(self.prompts) - 1)}

    def log(self, message: str) -> None:
        """GEPA's log is not wanted."""


def gepa_curve(task: Task, seed: int, validation: int | None, minibatch: int | None) -> list[float]:
    """The held-out quality of GEPA's choice at each budget. It may finish its step."""
    import gepa

    world = World(task, seed)
    adapter = Adapter(world)
    curve: list[float] = []
    most = MONEY_PER_VALIDATION_EXAMPLE * (validation or task.examples)
    budgets = [budget for budget in BUDGETS if budget <= most]

    def is_spent(state: Any) -> bool:
        while len(curve) < len(budgets) and world.bill >= budgets[len(curve)]:
            scores = state.program_full_scores_val_set
            best = state.program_candidates[scores.index(max(scores))]
            curve.append(world.quality(adapter.prompts[int(best["prompt"])]))
        return len(curve) == len(budgets)

    gepa.optimize(
        {"prompt": "0"},
        # With no validation set of its own, GEPA validates on all the examples.
        trainset=world.train[validation:] or world.train,
        valset=world.train[:validation],
        adapter=adapter,
        reflection_minibatch_size=minibatch,
        stop_callbacks=is_spent,
        logger=adapter,
        track_best_outputs=False,
        seed=seed,
    )
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    settings = [(None, None), *itertools.product(VALIDATION_SIZES, MINIBATCHES)]
    results: dict[str, dict[str, list[float]]] = {}
    for name, task in TASKS.items():
        for validation, minibatch in settings:
            seeds = range(FIRST_SEED, FIRST_SEED + arguments.runs)
            curves = [gepa_curve(task, seed, validation, minibatch) for seed in seeds]
            label = f"{validation}, {minibatch}" if validation else "default"
            means = [fmean(qualities) for qualities in zip(*curves, strict=True)]
            results.setdefault(name, {})[label] = means
            arguments.output.write_text(json.dumps(results))


if __name__ == "__main__":
    main()

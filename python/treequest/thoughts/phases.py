"""A deliberation under way: the workflow, with one generator for each phase that asks a model."""

import logging
import random
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from treequest import _checks, _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.llm.errors import InvalidReplyError
from treequest.llm.protocol import Model
from treequest.thoughts.criteria import Criterion, calibrated_scores, list_criteria, weighted_total
from treequest.thoughts.deliberation import Branch, Deliberation, DeliberationState, branch_fields
from treequest.thoughts.prompts import Prompts, numbered
from treequest.thoughts.schemas import Hypothesis, Question, assessment_schema, ranking_schema
from treequest.thoughts.workflow import Batch, Ending, Steps, StorableWorkflow

_CLAIM = ("name", "argument", "signals")
_UNSCORED: dict[str, Any] = {"raw_score": None, "reasoning": "", "blind_spot": ""}

logger = logging.getLogger("treequest.thoughts")


class Phases(StorableWorkflow[Deliberation]):
    """`plan` says which of them to run."""

    actions = ("branch", "score", "rerank", "conclude")
    activity = "the deliberation"

    def __init__(
        self,
        start: Deliberation,
        plan: Callable[["Phases"], Steps[None]],
        prompts: Prompts,
        concurrency: int = 1,
    ) -> None:
        if not isinstance(prompts, Prompts):
            raise TypeError(f"prompts must be a Prompts object, not {type(prompts).__name__}")
        super().__init__(_core.calls_alone(start.records.tree))
        self.concurrency = _checks.integer("concurrency", concurrency, minimum=1)
        self.current = start
        self.usage = start.usage
        self._plan = plan
        self._prompts = prompts
        self._with_replies_so_far: Callable[[], Deliberation] | None = None

    def run(self) -> Steps[None]:
        return self._plan(self)

    def branch(self, guides: dict[str, str], llm: Model) -> Steps[None]:
        case = self.current.case
        done = {branch.lens for branch in self.current.branches}
        asked = {
            lens: self._prompts.branch.format(case=case, lens=f"{lens}: {guide}" if guide else lens)
            for lens, guide in guides.items()
            if lens not in done
        }

        def make_branch(lens: str, reply: dict[str, Any]) -> Branch:
            lists = tuple(reply["signals"]), tuple(reply["counter_evidence"])
            return Branch(lens, reply["name"], reply["argument"], *lists)

        self.activity = "branching"
        question = Question(llm, Hypothesis)
        yield from self._fill_branches("branch", question, asked, make_branch, bool(done))

    def score(self, llm: Model, criteria: tuple[Criterion, ...] | None) -> Steps[None]:
        start = self.current
        if criteria is not None and criteria != start.criteria:
            blank = [replace(branch, ratings={}, **_UNSCORED) for branch in start.branches]
            start = self.current = replace(_unranked(start, blank), criteria=criteria)
        unscored = {branch.lens: branch for branch in start.branches if branch.raw_score is None}
        asked = {
            lens: self._prompts.score.format(
                case=start.case,
                hypothesis=branch_fields(branch, *_CLAIM, "counter_evidence"),
                criteria=list_criteria(start.criteria),
            )
            for lens, branch in unscored.items()
        }

        def add_ratings(lens: str, reply: dict[str, Any]) -> Branch:
            total = weighted_total(reply["ratings"], start.criteria)
            return replace(unscored[lens], **reply, raw_score=total)

        self.activity = "scoring"
        question = Question(llm, partial(assessment_schema, start.criteria))
        any_done = len(unscored) < len(start.branches)
        yield from self._fill_branches("score", question, asked, add_ratings, any_done)

    def _fill_branches(
        self,
        action: str,
        question: Question,
        asked: dict[str, str],
        make: Callable[[str, dict[str, Any]], Branch],
        any_done: bool,
    ) -> Steps[None]:
        """Makes or replaces each lens's branch. The phase fails only if it ends with none."""
        start = self.current
        lenses = list(asked)
        keys = [question.key(prompt, lens) for lens, prompt in asked.items()]
        batch = Batch(action, question, keys, list(asked.values()), None, self.concurrency)
        batch.tolerated = (Exception,)

        def so_far() -> Deliberation:
            made = {
                lens: make(lens, batch.values[index])
                for index, lens in enumerate(lenses)
                if index in batch.values
            }
            failures = {lens: why for lens, why in start.failures.items() if lens not in made}
            for index, reason in sorted(batch.failures.items()):
                failures[lenses[index]] = f"{self.activity} failed with {reason}"
            branches = {branch.lens: branch for branch in start.branches} | made
            changed = _unranked(start, branches.values()) if made else start
            return replace(changed, failures=failures)

        self._with_replies_so_far = so_far
        yield batch
        self.current = so_far()
        self._with_replies_so_far = None
        if not batch.values and not any_done:
            raise batch.first_error()

    def rerank(self, llm: Model, seed: int | None) -> Steps[None]:
        self.activity = "reranking"
        branches = self.current.branches
        order = sorted(branches, key=lambda branch: -(branch.raw_score or 0))
        reasoning = ""
        fallback = None
        if len(branches) > 1:
            yield (batch := self._ranking(llm, seed))
            if fallback := batch.failures.get(0):
                logger.warning("The ranking fell back to the raw order: %s", fallback)
            else:
                positions, reasoning = batch.values[0]
                order = [branches[position] for position in positions]
        scores = calibrated_scores(len(order))
        ranked = (
            replace(branch, rank=place + 1, calibrated_score=scores[place], kept=None)
            for place, branch in enumerate(order)
        )
        self.current = replace(
            self.current,
            branches=tuple(ranked),
            ranking_reasoning=reasoning,
            ranking_fallback=fallback,
            conclusion=None,
        )

    def _ranking(self, llm: Model, seed: int | None) -> Batch:
        start = self.current
        branches = start.branches
        texts = [
            branch_fields(branch, *_CLAIM, "counter_evidence", "blind_spot") for branch in branches
        ]
        shown = random.Random(seed).sample(range(len(branches)), len(branches))
        fill = partial(
            self._prompts.rerank.format, case=start.case, criteria=list_criteria(start.criteria)
        )

        def read(reply: dict[str, Any], _index: int) -> tuple[list[int], str]:
            legend = ", ".join(f"{n} is {branches[at].lens}" for n, at in enumerate(shown, 1))
            reasoning = f"{reply['reasoning']}\n(As the judge saw them, {legend}.)"
            return [shown[number - 1] for number in reply["order"]], reasoning

        question = Question(llm, partial(ranking_schema, len(branches)))
        # The key leaves out the shuffle, so that a resume with no seed finds the ranking.
        key = question.key(fill(hypotheses=texts), [branch.lens for branch in branches], seed)
        prompt = fill(hypotheses=numbered("hypothesis", [texts[at] for at in shown]))
        tolerated = InvalidReplyError, ValueError
        return Batch("rerank", question, [key], [prompt], read=read, tolerated=tolerated)

    def conclude(self, llm: Model, schema: type[BaseModel]) -> Steps[None]:
        self.activity = "concluding"
        kept = numbered("finding", [branch_fields(branch, *_CLAIM) for branch in self.current.kept])
        prompt = self._prompts.conclude.format(hypotheses=kept, case=self.current.case)
        question = Question(llm, schema, returns_instance=True)
        yield (batch := Batch("conclude", question, [question.key(prompt)], [prompt]))
        conclusion = batch.values[0]
        if not isinstance(conclusion, schema):
            # A schema that is defined inside a function comes back from a checkpoint as its twin.
            conclusion = schema.model_construct(**dict(conclusion))
        self.current = replace(self.current, conclusion=conclusion)

    def result(self, ending: Ending) -> Deliberation:
        so_far = self._with_replies_so_far() if self._with_replies_so_far else self.current
        replies = self.all_replies()
        return replace(
            so_far, usage=self.usage, stop_reason=ending, _calls=self.tree, _replies=replies
        )

    def all_replies(self) -> dict[Hashable, Any]:
        """This run uses no earlier one, so a phase that is called again asks again."""
        return {**(self.current._replies or {}), **self.replies}

    def default_task(self) -> str:
        """Each reply has its prompt in its key, so other lenses or criteria may share the task."""
        return self.current.case

    def settings(self) -> dict[str, Any]:
        return {"case": self.current.case}

    def blank_state(self) -> SearchState[Any]:
        return DeliberationState(Tree())

    def adopt(self, stored: Tree[Any]) -> None:
        self.tree = _core.calls_alone(stored)

    def state_to_store(self, ending: Ending) -> SearchState[Any]:
        return self.result(ending).search_tree


def _unranked(deliberation: Deliberation, branches: Iterable[Branch]) -> Deliberation:
    """With other branches, and so without what followed from the former ones."""
    bare = tuple(
        replace(branch, rank=None, calibrated_score=None, kept=None) for branch in branches
    )
    return replace(
        deliberation, branches=bare, ranking_reasoning="", ranking_fallback=None, conclusion=None
    )

"""A staged call: the answer is proposed, then stored, and only then scored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from treequest import _core
from treequest.calls.feedback import Feedback
from treequest.run.context import declares_context
from treequest.run.options import Generator, Scorer
from treequest.store.tasks import content_key


@dataclass(frozen=True)
class Stages:
    """What a library generator offers as its `stages`. The last three run in the search's own
    process, whatever the executor."""

    propose: Generator
    score: Scorer
    settings: Any = None
    """JSON that changes whenever the scores would, if there is any."""
    reads_context: bool | None = None
    """By default, whether `propose` declares that parameter."""
    as_state: Callable[[Any, float | None], Any] | None = None
    """Turns a `start` and its score into a state."""
    with_feedback: Callable[[Any, Feedback], Any] | None = None
    """The state of an answer that has been scored."""
    on_failure: Callable[[Any, BaseException], BaseException] | None = None
    """Is told of an answer on which the scorer raised, and gives the error to report."""


class Functions:
    """The user's functions for one problem, by what each call is for."""

    def __init__(
        self,
        generators: Mapping[str, Generator],
        score: Any,
        rescore: Any,
        has_tree: bool,
        has_examples: bool,
    ) -> None:
        self.stages = _stages_by_action(generators, score)
        if has_examples:
            if len(self.stages) < len(generators) or not has_tree or rescore:
                raise TypeError(
                    "examples= needs score= or a refiner for every action, and an algorithm whose "
                    "state has a tree. It takes the place of rescore="
                )
            rescore = False
            # The parent's worst examples come in the context, whatever a refiner's prompts ask for.
            self.stages = {
                action: replace(own, reads_context=None) for action, own in self.stages.items()
            }
        self.proposers = dict(generators)
        self.proposers.update({action: own.propose for action, own in self.stages.items()})
        self.read_context = {action for action in generators if self._reads_context(action)}
        self.revises_states = any(stages.with_feedback for stages in self.stages.values())
        self.first_stages = next(iter(self.stages.values()), None)
        """For a start, and for the answers of an action that is gone."""
        self.rescore = _choose_rescore(
            rescore, generators, len(self.stages) == len(generators), has_tree
        )

    def _reads_context(self, action: str) -> bool:
        declared = self.stages[action].reads_context if action in self.stages else None
        return declares_context(self.proposers[action]) if declared is None else declared

    def stages_of(self, action: str | None) -> Stages | None:
        if action in self.proposers:
            return self.stages.get(action)
        return self.first_stages

    def scorer(self, role: str, action: str | None) -> Scorer:
        """The function that scores an answer of this action."""
        stages = self.stages_of(action)
        if callable(self.rescore) and (role == "rescore" or stages is None):
            return self.rescore
        assert stages is not None
        return stages.score

    def unscorable_actions(self) -> list[str]:
        if callable(self.rescore):
            return []
        return [action for action in self.proposers if action not in self.stages]

    def settings(self) -> str:
        """A digest of the scorers' settings, or nothing unless they all declare them."""
        declared = [stages.settings for stages in self.stages.values()]
        if len(declared) < len(self.proposers) or any(one is None for one in declared):
            return ""
        return content_key(set(map(content_key, declared)))


def _stages_by_action(generators: Mapping[str, Generator], score: Any) -> dict[str, Stages]:
    offered = {action: getattr(one, "stages", None) for action, one in generators.items()}
    own = {action: stages for action, stages in offered.items() if isinstance(stages, Stages)}
    if score is None:
        return own
    if not callable(score):
        raise TypeError(f"score must be a function from an answer to its score, not {score!r:.80}")
    if own:
        raise TypeError(f"the action {next(iter(own))!r} has a scorer of its own; leave score= out")
    settings = getattr(score, "score_settings", None)
    return {action: Stages(propose, score, settings) for action, propose in generators.items()}


def _choose_rescore(
    rescore: Any, generators: Mapping[str, Generator], is_staged: bool, has_tree: bool
) -> Scorer | bool:
    """`True` stands for the scorer itself. The default is a generator's `rescore` attribute."""
    if rescore is None and has_tree:
        offered = (getattr(generator, "rescore", None) for generator in generators.values())
        rescore = next(filter(callable, offered), None)
    if rescore is None or rescore is False:
        return False
    if rescore is True and not is_staged:
        raise TypeError("rescore=True measures with score=, so give that, or a function as rescore")
    if rescore is not True and not callable(rescore):
        raise TypeError(
            f"rescore must be a function from a state to a fresh score, or a bool, not {rescore!r}"
        )
    if not has_tree:
        raise TypeError("rescore= needs an algorithm whose state has a tree")
    if _core.MEASURING_ACTION in generators:
        raise ValueError(
            f"measurements are recorded as the action {_core.MEASURING_ACTION!r}, "
            "so your own action needs another name"
        )
    chosen: Scorer | bool = rescore
    return chosen

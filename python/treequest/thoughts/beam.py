"""The breadth-first search of "Tree of Thoughts" (Yao et al., 2023, algorithm 1)."""

from array import array
from collections.abc import Callable
from typing import Any, Unpack

from treequest import _checks, _core
from treequest.algos.state import SearchState
from treequest.thoughts.driver import WorkflowOptions, arun_workflow, run_workflow
from treequest.thoughts.exploration import ROOT, Evaluate, Exploration, ModelFunction, Propose
from treequest.thoughts.results import StateT, ThoughtResult
from treequest.thoughts.workflow import Ending, Steps


class BeamResult(ThoughtResult[StateT]):
    """What `beam_search` found. `top_k`, `render` and `save` accept it.

    >>> found = beam_search(1, lambda n: [n + 1, n * 3], lambda level: level, steps=2, breadth=2)
    >>> found.beam, found.best_path
    ([(9, 9.0), (6, 6.0)], [3, 9])
    """

    _beam: list[int]

    @property
    def beam(self) -> list[tuple[StateT, float]]:
        """The best `breadth` finished `(state, value)` pairs, or else those of the last level."""
        nodes = map(self.tree.get_node, self._beam)
        return [(node.state, node.score) for node in nodes]  # type: ignore[misc]

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        if "_level" in fields:
            self._convert(vars(self).pop("_level"))

    def _convert(self, level: Any) -> None:
        """From a pickle of version 0.4.0."""
        self._beam = list(level.survivors if level.depth else ())
        _core.set_answers(self.tree, self._beam)
        was_cut_short = any(level.proposals.values())
        self.stop_reason = "error" if was_cut_short else "finished"
        self.solved = bool(self._beam) and not was_cut_short
        self.depth = level.depth
        self.task = None
        self.pending = [new for node in level.survivors for new in level.proposals.get(node, ())]
        self.pending_values = level.values
        self._replies = {
            node.expand_idx: [child.state for child in node.children]
            for node in self.tree.get_nodes()
            if node.depth < level.depth
        } | level.proposals


class _Level:
    """Pickles of version 0.4.0 name this class, and the next."""


class _CheckedValues(array):  # type: ignore[type-arg]
    pass


def beam_search(
    root: StateT,
    propose: Propose[StateT],
    evaluate: Evaluate[StateT],
    *,
    steps: int,
    breadth: int,
    done: Callable[[StateT], object] | None = None,
    concurrency: int = 1,
    resume: BeamResult[StateT] | None = None,
    **options: Unpack[WorkflowOptions],
) -> BeamResult[StateT]:
    """Grows `steps` levels from `root`. The best `breadth` of each go on, the earlier of equals.

    A state is finished if it is `steps` deep or has no next step. The answer is the best of those.

    >>> from treequest import thoughts
    >>> closeness = lambda level: [-abs(24 - n) for n in level]
    >>> thoughts.beam_search(1, lambda n: [n + 3, n * 2, n * 3], closeness, steps=3, breadth=4)
    BeamResult(depth=3, candidates=24, best=(24, 0.0))

    Args:
        propose: Gives the states that follow one state. `concurrency` of these run at once.
        evaluate: Gives a finite number, on any scale, for each state of a level.
        done: Tells a solution from a dead end. With it, only a state that passes is finished.
        resume: An earlier result to carry on from, in place of `root`, to `steps` levels in all.
        options: `checkpoint`, `task`, `budget`, `max_cost`, `time_limit`, `grace`, `executor` and
            `progress`, as for `treequest.search`. With functions of your own, a checkpoint
            needs a `task`. A limit returns the work so far.

    `propose` and `evaluate` may be async. An error raises `WorkflowError`. That and
    `KeyboardInterrupt` have the work so far in `result`.
    """
    search = BeamSearch(root, propose, evaluate, done, steps, resume, breadth, concurrency)
    return run_workflow("beam_search", search, options)


async def abeam_search(
    root: StateT,
    propose: Propose[StateT],
    evaluate: Evaluate[StateT],
    *,
    steps: int,
    breadth: int,
    done: Callable[[StateT], object] | None = None,
    concurrency: int = 1,
    resume: BeamResult[StateT] | None = None,
    **options: Unpack[WorkflowOptions],
) -> BeamResult[StateT]:
    """As `beam_search`. Async functions run on the caller's event loop, and plain ones on threads.

    >>> import asyncio
    >>> from treequest import thoughts
    >>> async def propose(n):
    ...     return [n + 1, n * 3]
    >>> asyncio.run(thoughts.abeam_search(1, propose, list, steps=2, breadth=1)).beam
    [(9, 9.0)]
    """
    search = BeamSearch(root, propose, evaluate, done, steps, resume, breadth, concurrency)
    return await arun_workflow("abeam_search", search, options)


class BeamSearchState(SearchState[StateT]):
    """Checkpoints name this class."""


class BeamSearch(Exploration[BeamResult[Any]]):
    title = "Beam search"
    state_class = BeamSearchState
    result_class = BeamResult

    def __init__(
        self,
        root: Any,
        propose: Any,
        evaluate: Any,
        done: Any,
        steps: int,
        resume: Any,
        breadth: int,
        concurrency: int,
    ) -> None:
        super().__init__(root, propose, evaluate, done, steps, resume)
        self._breadth = _checks.integer("breadth", breadth, minimum=1)
        self._proposals_at_once = _checks.integer("concurrency", concurrency, minimum=1)
        self.concurrency = max(self.concurrency, self._proposals_at_once)
        # A share of the votes can be compared only with the others of its level.
        is_relative = isinstance(evaluate, ModelFunction) and evaluate.compares_states
        self.repeats_finished_states = is_relative and done is None
        self._level: list[int] = []
        self._finished: list[int] = []
        self._best_finished: list[int] = []

    def run(self) -> Steps[None]:
        """Finished states wait outside the beam, where no hopeful partial one can push them out."""
        beam = [ROOT]
        while beam and self.depth < self.steps:
            nodes, ended = yield from self.expand(beam, self._proposals_at_once)
            if ended and self.done is None and self.depth:
                self._finish(ended)
            if not nodes:
                return
            self.depth += 1
            level = self.ranked(nodes)
            if self.done and (solutions := set(filter(self.is_done, nodes))):
                self._finish([node for node in level if node in solutions])
                level = [node for node in level if node not in solutions]
            self._level = level
            beam = level[: self._breadth]
        if self.done is None:
            self._finish(self._level)

    def _finish(self, ranked: list[int]) -> None:
        """Each list has later nodes than the last, so a stable sort keeps the earlier of equals."""
        self.is_solved = True
        self._finished += ranked
        contenders = self._best_finished + ranked[: self._breadth]
        self._best_finished = self.ranked(contenders)[: self._breadth]

    def answers(self, is_final: bool) -> list[int]:
        if is_final:
            return self.ranked(self._finished) or self._level
        return self._best_finished or self._level[: self._breadth]

    def result(self, ending: Ending) -> BeamResult[Any]:
        result = super().result(ending)
        result._beam = self.answers(is_final=False)
        return result

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "breadth": self._breadth, "done": self.done is not None}

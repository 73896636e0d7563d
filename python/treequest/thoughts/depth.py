"""The depth-first search of "Tree of Thoughts" (Yao et al., 2023, algorithm 2)."""

import math
from collections.abc import Callable
from typing import Any, Unpack

from treequest import _checks
from treequest.algos.state import SearchState
from treequest.thoughts.driver import WorkflowOptions, arun_workflow, run_workflow
from treequest.thoughts.exploration import ROOT, Evaluate, Exploration, Propose
from treequest.thoughts.results import StateT, ThoughtResult
from treequest.thoughts.workflow import Steps


def depth_first(
    root: StateT,
    propose: Propose[StateT],
    evaluate: Evaluate[StateT],
    *,
    steps: int,
    threshold: float | None = None,
    done: Callable[[StateT], object] | None = None,
    resume: ThoughtResult[StateT] | None = None,
    **options: Unpack[WorkflowOptions],
) -> ThoughtResult[StateT]:
    """Goes into the best child first, the earlier of equals, and goes back from a dead end.

    It stops at the first state that is done. If there is none, or a limit ends it first, the
    result has the deepest state, and its `stop_reason` says why.

    >>> from treequest import thoughts
    >>> room = lambda level: [24 - n for n in level]
    >>> moves, is_24 = lambda n: [n + 3, n * 2, n * 3], lambda n: n == 24
    >>> thoughts.depth_first(1, moves, room, steps=3, threshold=0, done=is_24).best_path
    [4, 8, 24]

    Args:
        propose: Gives the states that follow one state.
        evaluate: Gives a finite number, on any scale, for each of one state's children.
        steps: The greatest depth.
        threshold: A child whose value is below this is skipped.
        done: Tells a solution. By default, a state is done if it is `steps` deep.
        resume: An earlier result to carry on from, in place of `root`.
        options: `checkpoint`, `task`, `budget`, `max_cost`, `time_limit`, `grace`, `executor` and
            `progress`, as for `treequest.search`. With functions of your own, a checkpoint
            needs a `task`. `budget` counts the calls of both functions.

    `propose` and `evaluate` may be async. An error raises `WorkflowError`. That and
    `KeyboardInterrupt` have the work so far in `result`.
    """
    search = DepthFirst(root, propose, evaluate, done, steps, resume, threshold)
    return run_workflow("depth_first", search, options)


async def adepth_first(
    root: StateT,
    propose: Propose[StateT],
    evaluate: Evaluate[StateT],
    *,
    steps: int,
    threshold: float | None = None,
    done: Callable[[StateT], object] | None = None,
    resume: ThoughtResult[StateT] | None = None,
    **options: Unpack[WorkflowOptions],
) -> ThoughtResult[StateT]:
    """As `depth_first`. Async functions run on the caller's event loop, and plain ones on threads.

    >>> import asyncio
    >>> from treequest import thoughts
    >>> async def propose(n):
    ...     return [n + 1, n * 3]
    >>> asyncio.run(thoughts.adepth_first(1, propose, list, steps=2)).best_state
    9
    """
    search = DepthFirst(root, propose, evaluate, done, steps, resume, threshold)
    return await arun_workflow("adepth_first", search, options)


class DepthFirstState(SearchState[StateT]):
    """Checkpoints name this class."""


class DepthFirst(Exploration[ThoughtResult[Any]]):
    title = "Depth-first search"
    state_class = DepthFirstState
    result_class = ThoughtResult

    def __init__(
        self,
        root: Any,
        propose: Any,
        evaluate: Any,
        done: Any,
        steps: int,
        resume: Any,
        threshold: float | None,
    ) -> None:
        super().__init__(root, propose, evaluate, done, steps, resume)
        self._threshold = -math.inf
        if threshold not in (None, -math.inf):
            self._threshold = _checks.number("threshold", threshold)
        # Only depth makes a state done then, so work that is complete early must get there.
        self.repeats_finished_states = done is None
        self._best: int | None = None

    def run(self) -> Steps[None]:
        values = self.values
        stack = [(ROOT, 0)]
        while stack:
            node, depth = stack.pop()
            if node != ROOT:
                self.is_solved = self.is_done(node) if self.done else depth == self.steps
                best = self._best
                if best is None or (depth, values[node]) > (self.depth, values[best]):
                    self._best = node
                    self.depth = depth
                if self.is_solved:
                    self._best = node
                    return
            if depth < self.steps:
                children, _ = yield from self.expand([node])
                promising = [child for child in children if values[child] >= self._threshold]
                stack += [(child, depth + 1) for child in reversed(self.ranked(promising))]

    def answers(self, is_final: bool) -> list[int]:
        return [] if self._best is None else [self._best]

    def settings(self) -> dict[str, Any]:
        own = {"steps": self.steps, "threshold": self._threshold, "done": self.done is not None}
        return {**super().settings(), **own}

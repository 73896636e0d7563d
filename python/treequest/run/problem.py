"""One search of a run: its generators, its algorithm, and its state, new or resumed."""

import dataclasses
import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.algos.base import Algorithm
from treequest.algos.native import NativeAlgorithm
from treequest.algos.state import SearchState
from treequest.calls.outcome import Outcome
from treequest.errors import CheckpointError, InvalidResultError
from treequest.ranker import top_k
from treequest.run.examples import Examples
from treequest.run.loading import describe_name
from treequest.run.options import Generator, Options
from treequest.run.result import SearchResult, StopReason, result_of
from treequest.run.stages import Functions
from treequest.store.checkpoint import Checkpoint
from treequest.store.tasks import Task, content_key
from treequest.store.writing import WaitingAnswer, Writer

_SHOWN_LIMITS = ("budget", "max_cost", "time_limit", "timeout", "concurrency")


class Problem:
    def __init__(
        self,
        generators: Mapping[str, Generator],
        algorithm: Algorithm[Any, Any],
        options: Options,
        score: Any,
        name: Any = None,
    ) -> None:
        self.generators = generators
        self.algorithm = algorithm
        self.options = options
        self.name = name
        """In a dataset."""
        self._start = _check_start(options.start)
        self.state = algorithm.init_tree()
        # A user's own state class need not have a tree, but the records need one to live in.
        self._spare_tree: Tree[Any] = Tree.with_root_node()
        if options.root_state is not None:
            _core.set_root_state(self.state.tree, options.root_state)
        self.direction = self.tree.direction
        self.examples = None
        if options.examples is not None or options.holdout is not None:
            self.examples = Examples(options.examples, options.holdout)
        self.functions = Functions(
            generators, score, options.rescore, self.has_own_tree, self.examples is not None
        )
        self.writer: Writer | None = None
        self.is_resumed = False
        self.unreadable_nodes: list[int] = []
        self.waiting: dict[int, WaitingAnswer] = {}
        """The answers that await their first score, by call."""

    @property
    def has_own_tree(self) -> bool:
        return isinstance(getattr(self.state, "tree", None), Tree)

    @property
    def tree(self) -> Tree[Any]:
        tree = getattr(self.state, "tree", None)
        return tree if isinstance(tree, Tree) else self._spare_tree

    def task(self) -> Task:
        """What keys it in a checkpoint: `task=`, or else its refiners' task, or else its root."""
        task = self.options.task
        if self.name is not None:
            return Task.of(self.name if task is None else [task, self.name], "task")
        if task is not None:
            return Task.of(task, "task")
        if tasks := self._generator_tasks():
            return Task.of(tasks[0] if len(tasks) == 1 else tasks, "generator")
        return Task.of(self.options.root_state, "root_state")

    def _generator_tasks(self) -> list[str]:
        texts = [getattr(generator, "task", None) for generator in self.generators.values()]
        return sorted({text for text in texts if isinstance(text, str)})

    def open(self, checkpoint: Checkpoint) -> Writer:
        """Resumes this problem's search, if the checkpoint has it."""
        self.writer, stored = checkpoint.claim(self.task(), self.state, self.tree)
        self.writer.about |= self._description()
        if stored is not None:
            self.state, self._spare_tree, self.unreadable_nodes = stored
            self.is_resumed = True
            self.waiting = checkpoint.read_waiting(self.writer.key, self.tree)
        if _core.example_count(self.tree) and not self.examples:
            raise CheckpointError(
                f"checkpoint {checkpoint.path} holds a search on examples; give examples= to "
                "resume it, or task= to start another"
            )
        self._check_same_seed(self.writer, checkpoint)
        if self.name is not None:
            self._check_same_problem(self.writer, checkpoint)
        return self.writer

    def _description(self) -> dict[str, Any]:
        """What `show` and `load_results` say of it."""
        options = self.options
        limits = {name: getattr(options.limits, name) for name in _SHOWN_LIMITS}
        limits["budget_each"] = options.budget_each
        about: dict[str, Any] = {
            "target_score": options.target_score,
            "run_started_at": time.time(),
            "limits": {name: limit for name, limit in limits.items() if limit != math.inf},
        }
        if self.name is not None:
            about |= describe_name(self.name, options.task)
        return about

    def _check_same_seed(self, writer: Writer, checkpoint: Checkpoint) -> None:
        """A resume goes on with the stored random stream, so another seed would be ignored."""
        stored = (writer.stored_about or {}).get("seed")
        seed = self.options.seed
        if seed is None:
            seed = getattr(self.options.algorithm, "seed", None)
        given = None if seed is None else str(seed)
        if None not in (stored, given) and stored != given:
            raise CheckpointError(
                f"checkpoint {checkpoint.path} holds this search with seed={stored}, not {given}; "
                "give each seed its own task=, or leave the seed out to resume"
            )
        writer.about["seed"] = given or stored

    def _check_same_problem(self, writer: Writer, checkpoint: Checkpoint) -> None:
        """Names such as 0, 1 and 2 recur in other datasets, whose answers would be wrong here."""
        stored = (writer.stored_about or {}).get("generator_tasks", [])
        given = [content_key(text)[:16] for text in self._generator_tasks()]
        if stored and given and set(stored).isdisjoint(given):
            raise CheckpointError(
                f"checkpoint {checkpoint.path} has another task under the name {self.name!r}; "
                "give this problem another name, or use another file"
            )
        writer.about["generator_tasks"] = given or stored

    def enter_start(self) -> None:
        """Each solution is labelled by its content, so that a resume finds it there."""
        if not self._start:
            return
        if not self.has_own_tree:
            raise TypeError("start= needs an algorithm whose state has a tree")
        tree = self.tree
        entered = {node.trial_id for node in tree.root.children} if self.is_resumed else set()
        stages = self.functions.first_stages
        for state, score in self._start:
            if (label := f"start-{content_key(state)[:16]}") in entered:
                continue
            if stages and stages.as_state:
                state = stages.as_state(state, score)
            solution: Any = Outcome(state, score)
            tree.add_node(solution, -1, label)

    def result(self, reason: StopReason) -> SearchResult[Any]:
        algorithm, tree = self.algorithm, self.tree
        if isinstance(algorithm, NativeAlgorithm):
            has_score = bool(_core.best_since(tree, 0, 1))
        else:
            has_score = bool(algorithm.get_state_score_pairs(self.state))
        [(state, score)] = top_k(self.state, algorithm, 1) if has_score else [(None, None)]
        result = result_of(self.state, tree, reason)
        calls = result.calls
        if not isinstance(self.state, SearchState):
            # Its trials are in Python, and one that awaits a new call has its place in the budget.
            running = getattr(getattr(self.state, "trial_store", None), "running_trials", ())
            calls += len(set(running) - {answer.trial_id for answer in self.waiting.values()})
        return dataclasses.replace(
            result,
            best_state=state,
            best_score=score,
            algorithm=algorithm,
            calls=calls,
            _waiting=self.waiting,
        )


def _check_start(start: Iterable[Any] | None) -> list[tuple[Any, float | None]]:
    if start is None:
        return []
    try:
        return [_core.check_result(solution, True) for solution in start]
    except (TypeError, InvalidResultError) as error:
        raise TypeError(f"start must be a list of (state, score) pairs: {error}") from None

"""What the two searches over thoughts share: growing a tree with `propose` and `evaluate`."""

import math
from abc import abstractmethod
from array import array
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Set
from functools import partial
from inspect import isawaitable
from itertools import chain
from typing import Any, ClassVar, TypeAlias, TypeVar

from treequest import _checks, _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.errors import CheckpointError
from treequest.llm.errors import InvalidReplyError, RefusalError
from treequest.redaction import redact
from treequest.store.tasks import content_key
from treequest.thoughts.results import StateT, ThoughtResult
from treequest.thoughts.workflow import (
    BARE_TREE,
    Batch,
    Ending,
    Failure,
    Steps,
    StorableWorkflow,
    describe_early_end,
    then,
)
from treequest.vis.presentation import Presentation

Propose: TypeAlias = Callable[[StateT], Iterable[StateT] | Awaitable[Iterable[StateT]]]
Evaluate: TypeAlias = Callable[[list[StateT]], Iterable[float] | Awaitable[Iterable[float]]]
FoundT = TypeVar("FoundT", bound=ThoughtResult[Any])

ROOT = -1
NO_VALUE = math.nan
"""Of a candidate that its model would not rate. Its node is unscored, and the search drops it."""
_LONGEST_LABEL = 40


class ModelFunction:
    """A `propose` or `evaluate` that asks a model. A search makes and stores each request."""

    task: str
    question: list[Any]
    """All that decides what is asked."""
    model: list[str | None]
    concurrency = 1
    compares_states = False
    """Whether its values mean nothing outside their level."""

    def call(self, state: Any) -> Any:
        """A proposer's one request."""
        raise TypeError("a valuer or a voter is an evaluate, and cannot be the propose")

    def steps(self, states: list[Any], level: Hashable, parent: int) -> Steps[list[float]]:
        """An evaluator's requests. `level` tells these states from equal ones at another time."""
        raise TypeError("a proposer is a propose, and cannot be the evaluate")


def without_unusable_replies(batch: Batch) -> Steps[None]:
    """A model that declines one candidate, or cannot finish its reply, ends only that candidate."""
    batch.tolerated = (InvalidReplyError,)
    yield batch
    # With no usable reply at all, the fault is more likely in the model's settings.
    for error in batch.errors.values():
        if not batch.values and not isinstance(error, RefusalError):
            raise error


class Exploration(StorableWorkflow[FoundT]):
    """Nodes are numbered in the order that they are added, which is the same in every replay."""

    actions = ("propose", "evaluate")
    title: ClassVar[str]
    state_class: ClassVar[type[SearchState[Any]]]
    result_class: type[FoundT]
    repeats_finished_states = False
    """Whether a proposer's state with no next step goes on unchanged, as its own child."""

    def __init__(
        self, root: Any, propose: Any, evaluate: Any, done: Any, steps: int, resume: Any
    ) -> None:
        self._functions = {"propose": propose, "evaluate": evaluate}
        if done is not None:
            self._functions["done"] = done
        for name, function in self._functions.items():
            if not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
        if resume is None:
            super().__init__(_core.new_tree(BARE_TREE, root))
        elif type(resume) is self.result_class:
            super().__init__(_core.fork(resume))
            self.replies = dict(resume._replies)
            self.usage = resume.usage
        else:
            expected = self.result_class.__name__
            raise TypeError(f"resume must be a {expected}, not {type(resume).__name__}")
        self.activity = f"the {self.title.lower()}"
        self.propose = propose
        self.evaluate = evaluate
        self.done = done
        self.steps = _checks.integer("steps", steps, minimum=1)
        if isinstance(evaluate, ModelFunction):
            self.concurrency = evaluate.concurrency
        self.depth = 0
        self.is_solved = False
        # By node, as far as this run has come. A resumed tree may be further on.
        self.states: list[Any] = []
        self.values: list[float] = []
        self._root = _core.root_state(self.tree)
        self._state = self.state_class(self.tree)
        self._proposing: Batch | None = None
        self._evaluating: Batch | None = None

    @abstractmethod
    def answers(self, is_final: bool) -> list[int]:
        """The finished nodes, best first, or else the most advanced. Until the end, a few do."""

    def expand(
        self, parents: list[int], concurrency: int = 1
    ) -> Steps[tuple[list[int], list[int]]]:
        """Gives the new nodes that have a value, and the parents that had no next step."""
        first = len(self.states)
        is_replay = len(self.tree) - 1 > first
        if is_replay and not all(node in self.replies for node in parents):
            raise _took_another_path()
        given = [self._root] if parents[0] == ROOT else [self.states[node] for node in parents]
        proposals = yield from self._propose(parents, given, concurrency)
        drops_repeats = isinstance(self.propose, ModelFunction) and not self.repeats_finished_states
        states: list[Any] = []
        owners: list[int] = []
        ended = []
        for index, parent in enumerate(parents):
            if (children := proposals.get(index)) is None:
                continue
            if not children or (drops_repeats and children == [given[index]]):
                ended.append(parent)
            else:
                states += children
                owners += [parent] * len(children)
        if is_replay:
            self.values += self._stored_values(first, owners)
        elif states:
            values = yield from self._evaluate(states, parents, first)
            _core.add_nodes(self.tree, states, values, owners)
            self.values += values
        self.states += states
        self._proposing = self._evaluating = None
        nodes = range(first, len(self.states))
        return [node for node in nodes if self.values[node] is not NO_VALUE], ended

    def _propose(
        self, parents: list[int], given: list[Any], concurrency: int
    ) -> Steps[dict[int, list[Any]]]:
        """The next states, by each parent's place in the list, unless the model gave none."""
        call = partial(_call_on_copy, self.propose)
        batch = Batch("propose", call, parents, given, parents, concurrency, _check_states)
        self._proposing = batch
        if isinstance(self.propose, ModelFunction):
            batch.function = self.propose.call
            yield from without_unusable_replies(batch)
            # The tree grows without these, so a resume must not ask again.
            for index, reason in batch.failures.items():
                self.replies[parents[index]] = Failure(reason)
        else:
            yield batch
        return batch.values

    def _stored_values(self, first: int, owners: list[int]) -> list[float]:
        numbers = range(first, min(first + len(owners), len(self.tree) - 1))
        nodes = list(map(self.tree.get_node, numbers))
        if [node.parent and node.parent.expand_idx for node in nodes] != owners:
            raise _took_another_path()
        return [NO_VALUE if node.score is None else node.score for node in nodes]

    def _evaluate(self, states: list[Any], parents: list[int], first: int) -> Steps[list[float]]:
        key = (first, *parents)
        parent = parents[0] if len(parents) == 1 else ROOT
        if isinstance(self.evaluate, ModelFunction):
            return (yield from self.evaluate.steps(states, key, parent))
        call = partial(_call_for_list, self.evaluate)
        read = partial(_check_values, len(states))
        self._evaluating = batch = Batch("evaluate", call, [key], [states[:]], [parent], 1, read)
        yield batch
        values: list[float] = batch.values[0]
        return values

    def is_done(self, node: int) -> bool:
        verdict = self.done(self.states[node])
        if isawaitable(verdict):
            getattr(verdict, "close", bool)()
            raise TypeError("done must be a plain function, not an async one")
        return bool(verdict)

    def ranked(self, nodes: Iterable[int]) -> list[int]:
        """Best first. Equals keep their order."""
        return sorted(nodes, key=self.values.__getitem__, reverse=True)

    def result(self, ending: Ending) -> FoundT:
        proposed = self._proposing.values if self._proposing else {}
        errors = self._evaluating.errors if self._evaluating else {}
        return self.result_class(
            search_tree=self.state_to_store(ending),
            stop_reason="exhausted" if ending == "finished" and not self.is_solved else ending,
            solved=self.is_solved,
            depth=self.depth,
            usage=self.usage,
            task=self.task,
            pending=list(chain.from_iterable(proposed[index] for index in sorted(proposed))),
            pending_values=getattr(errors.get(0), "answer", None),
            _replies=self.replies,
        )

    def describe_progress(self) -> str:
        return f"depth={self.depth}/{self.steps}, candidates={len(self.states)}"

    def state_to_store(self, ending: Ending) -> SearchState[Any]:
        _core.set_answers(self.tree, self.answers(is_final=ending != "running"))
        lead = "No state is finished, so the best shown is partial."
        if self.is_solved:
            lead = "Only finished states are ranked as answers."
        if ending != "finished":
            lead = f"{describe_early_end(ending)} {lead}"
        vars(self._state)["presentation"] = Presentation(self.title, lead, chart=False)
        return self._state

    def blank_state(self) -> SearchState[Any]:
        return self._state

    def adopt(self, stored: Tree[Any]) -> None:
        self.tree = stored
        self._state = self.state_class(stored)

    def settings(self) -> dict[str, Any]:
        return {
            f"task or prompt in {name}": function.question
            for name, function in self._functions.items()
            if isinstance(function, ModelFunction)
        }

    def default_task(self) -> str | None:
        """It is text, and short enough to be listed whole, so that a user can pass it as `task`."""
        functions = self._functions.values()
        if not all(isinstance(function, ModelFunction) for function in functions):
            return None
        # Stored keys depend on this shape, the empty set included.
        wording = [set(), [[function.question, function.model] for function in functions]]
        digest = content_key([self.title, self._root, self.settings(), wording])[:12]
        words = redact(self.propose.task).split()
        return " ".join([digest, *words])[: len(digest) + _LONGEST_LABEL].rstrip()


def _took_another_path() -> CheckpointError:
    return CheckpointError(
        "the search to resume went another way than this one; give it the breadth, threshold and "
        "done that it had, or start a new search with another task="
    )


def _call_for_list(function: Callable[[Any], Any], argument: Any) -> Any:
    """A generator does its work when it is read, which must happen inside the call."""
    result = function(argument)
    return result if type(result) is list else then(result, _read_if_lazy)


def _call_on_copy(propose: Callable[[Any], Any], state: Any) -> Any:
    """So that `state.append(step)` cannot change the tree. A deep copy would break states that are
    known by their identity, and take quadratic time on those that refer to their parents."""
    return _call_for_list(propose, state.copy() if type(state) in (list, dict, set) else state)


def _read_if_lazy(result: Any) -> Any:
    if not isinstance(result, Iterator):
        return result
    items: list[Any] = []
    try:
        items.extend(result)
    except Exception as error:
        if items:
            vars(error)["answer"] = items
        raise
    return items


def _check_states(proposed: Any, _index: int) -> list[Any]:
    if type(proposed) is not list and not _lists_items(proposed):
        raise TypeError(f"propose must return a list of states, not {proposed!r:.200}")
    states = list(proposed)
    for state in states:
        if state is None:
            raise TypeError("propose returned None among its states; None stands for the root")
    return states


def _check_values(count: int, values: Any, _index: int) -> list[float]:
    expected = f"evaluate must return one finite number for each of the level's {count} states"
    if type(values) is not list and (not _lists_items(values) or isinstance(values, Set)):
        raise TypeError(f"{expected}, not {values!r:.200}")
    listed = list(values)
    if len(listed) != count:
        raise ValueError(f"{expected}, but returned {len(listed)}")
    try:
        checked = array("d", listed).tolist()
    except TypeError as error:
        raise TypeError(f"{expected}: {error}") from None
    if not all(map(math.isfinite, checked)):
        index = list(map(math.isfinite, checked)).index(False)
        raise ValueError(f"{expected}, but returned {checked[index]} at index {index}")
    return checked


def _lists_items(value: Any) -> bool:
    """Text and mappings iterate too, but over what nobody meant."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)

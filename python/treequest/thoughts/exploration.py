"""What the two searches over thoughts share: growing a tree with `propose` and `evaluate`."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from inspect import isawaitable
from itertools import chain
from typing import Any, ClassVar

from treequest import _checks, _core
from treequest._core import Tree
from treequest.algos.state import SearchState
from treequest.errors import CheckpointError
from treequest.redaction import redact
from treequest.store.tasks import content_key
from treequest.text import state_text
from treequest.thoughts.captures import captures, is_prose, plain_data
from treequest.thoughts.functions import (
    ModelFunction,
    as_list,
    call_on_copy,
    check_states,
    check_values,
)
from treequest.thoughts.results import ThoughtResult
from treequest.thoughts.workflow import (
    BARE_TREE,
    Batch,
    Ending,
    Steps,
    StorableWorkflow,
    describe_early_end,
)
from treequest.vis.presentation import Presentation

ROOT = -1
_LONGEST_LABEL = 40


class Exploration(StorableWorkflow):
    """Nodes are numbered in the order that they are added, which is the same in every replay."""

    actions = ("propose", "evaluate")
    title: ClassVar[str]
    state_class: ClassVar[type[SearchState[Any]]]
    result_class: ClassVar[type[ThoughtResult[Any]]]
    repeats_finished_states = False
    """Whether a proposer's state with no next step goes on unchanged, as its own child."""

    def __init__(
        self, root: Any, propose: Any, evaluate: Any, done: Any, steps: int, resume: Any
    ) -> None:
        for name, function in (("propose", propose), ("evaluate", evaluate), ("done", done)):
            if not callable(function) and (name != "done" or function is not None):
                raise TypeError(f"{name} must be a function, not {function!r}")
        if resume is not None and type(resume) is not self.result_class:
            expected = self.result_class.__name__
            raise TypeError(f"resume must be a {expected}, not {type(resume).__name__}")
        super().__init__(_core.fork(resume) if resume else _core.new_tree(BARE_TREE, root))
        if resume:
            self.replies, self.usage = dict(resume._replies), resume.usage
        self.activity = f"the {self.title.lower()}"
        self.propose, self.evaluate, self.done = propose, evaluate, done
        self.steps = _checks.integer("steps", steps, minimum=1)
        self.concurrency = evaluate.concurrency if isinstance(evaluate, ModelFunction) else 1
        self.depth = 0
        self.is_solved = False
        # By node, as far as this run has come. A resumed tree may be further on.
        self.states: list[Any] = []
        self.values: list[float] = []
        self._root = _core.root_state(self.tree)
        self._state = self.state_class(self.tree)
        self._proposing: Batch | None = None
        self._evaluating: Batch | None = None
        self._call_propose = (
            propose.call if isinstance(propose, ModelFunction) else partial(call_on_copy, propose)
        )
        self._call_evaluate = partial(as_list, evaluate)

    @abstractmethod
    def answers(self, is_final: bool) -> list[int]:
        """The finished nodes, best first, or else the most advanced. Until the end, a few do."""

    def expand(self, parents: list[int], concurrency: int = 1) -> Steps[tuple[range, list[int]]]:
        """Gives the new nodes, which have their values, and the parents that had no next step."""
        first = len(self.states)
        is_replay = len(self.tree) - 1 > first
        if is_replay and not all(node in self.replies for node in parents):
            raise _took_another_path()
        given = [self._root] if parents[0] == ROOT else [self.states[node] for node in parents]
        self._proposing = batch = Batch(
            "propose", self._call_propose, parents, given, parents, concurrency, check_states
        )
        yield batch
        drops_repeats = isinstance(self.propose, ModelFunction) and not self.repeats_finished_states
        states, owners, ended = [], [], []
        for index, parent in enumerate(parents):
            children = batch.values[index]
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
        return range(first, len(self.states)), ended

    def _stored_values(self, first: int, owners: list[int]) -> list[float]:
        numbers = range(first, min(first + len(owners), len(self.tree) - 1))
        nodes = list(map(self.tree.get_node, numbers))
        if [node.parent and node.parent.expand_idx for node in nodes] != owners:
            raise _took_another_path()
        return [node.score for node in nodes]

    def _evaluate(self, states: list[Any], parents: list[int], first: int) -> Steps[list[float]]:
        key, parent = (first, *parents), parents[0] if len(parents) == 1 else ROOT
        if isinstance(self.evaluate, ModelFunction):
            return (yield from self.evaluate.steps(states, key, parent))
        read = partial(check_values, len(states))
        self._evaluating = batch = Batch(
            "evaluate", self._call_evaluate, [key], [states[:]], [parent], 1, read
        )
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

    def result(self, ending: Ending) -> ThoughtResult[Any]:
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
        found = (
            "Only finished states are ranked as answers."
            if self.is_solved
            else "No state is finished, so the best shown is partial."
        )
        lead = found if ending == "finished" else f"{describe_early_end(ending)} {found}"
        vars(self._state)["presentation"] = Presentation(self.title, lead, chart=False)
        return self._state

    def blank_state(self) -> SearchState[Any]:
        return self._state

    def adopt(self, stored: Tree[Any]) -> None:
        self.tree, self._state = stored, self.state_class(stored)

    def settings(self) -> dict[str, Any]:
        functions = {"propose": self.propose, "evaluate": self.evaluate}
        return {
            f"task or prompt in {name}": function.question
            for name, function in functions.items()
            if isinstance(function, ModelFunction)
        }

    def _captured(self) -> dict[str, Any]:
        functions = {"propose": self.propose, "evaluate": self.evaluate, "done": self.done}
        captured = {}
        for role, function in functions.items():
            if isinstance(function, ModelFunction):
                captured[role] = function
            elif function is not None:
                captured |= {f"`{name}` in {role}": it for name, it in captures(function).items()}
        return captured

    def default_task(self) -> str:
        """It is text, and short enough to be listed whole, so that a user can pass it as `task`."""
        captured = self._captured().values()
        models = [it for it in captured if isinstance(it, ModelFunction)]
        wording = [
            {it for it in captured if is_prose(it)},
            [[it.question, it.model] for it in models],
        ]
        digest = content_key([self.title, self._root, self.settings(), wording])[:12]
        label = redact(models[0].task if models else state_text(self._root))
        return " ".join([digest, *label.split()])[: len(digest) + _LONGEST_LABEL].rstrip()

    def surroundings(self) -> dict[str, list[Any]]:
        captured = self._captured().items()
        return {name: plain_data(value) for name, value in captured if not is_prose(value)}


def _took_another_path() -> CheckpointError:
    return CheckpointError(
        "the search to resume went another way than this one; give it the breadth, threshold and "
        "done that it had, or start a new search with another task="
    )

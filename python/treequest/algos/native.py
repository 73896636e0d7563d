"""What every built-in algorithm shares: the Python side of the core's engine."""

import copy
import json
import logging
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from treequest import _checks, _core
from treequest._core import Node, Tree
from treequest.algos.base import Algorithm
from treequest.algos.state import SearchState
from treequest.redaction import error_text
from treequest.trial import Trial
from treequest.types import GenerateFnType, NodeStateT, StateScoreType, TrialId

SearchStateT = TypeVar("SearchStateT", bound=SearchState[Any])

logger = logging.getLogger("treequest.trial")


class NativeAlgorithm(Algorithm[NodeStateT, SearchStateT]):
    """A subclass names its policy and its state class, and lists its options in `_describe`."""

    _policy: ClassVar[str]
    _state_class: ClassVar[type[SearchState[Any]]] = SearchState

    seed: int | None = None
    direction: str | None = None
    score_range: tuple[float, float] | None = None
    # The options as the core checked them. Assigning to any attribute clears this.
    _options: _core.Options | None = None
    _patched = False

    def _describe(self) -> dict[str, Any]:
        """The options of the core's policy, with their types checked."""
        return {}

    def _compile(self) -> _core.Options:
        seed = self.seed
        if seed is not None:
            seed = _checks.integer("seed", seed, 0) % 2**64
        config = json.dumps({self._policy: self._describe()})
        options = _core.Options(
            config, seed, _minimizes(self.direction), _check_range(self.score_range)
        )
        object.__setattr__(self, "_options", options)
        # Every step reads it, and an instance's own attributes are read faster than its class's.
        object.__setattr__(self, "_patched", self._patched)
        return options

    def _set_scale(self, direction: str | None, score_range: tuple[float, float] | None) -> None:
        """Ends each constructor. What is left out stays out of the `repr`."""
        # Not through `vars`, which would slow every later read of an attribute.
        if direction is not None:
            self.direction = direction
        if score_range is not None:
            self.score_range = score_range
        self._compile()

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        object.__setattr__(self, "_options", None)
        if name in _METHODS_BEHIND_STEP:
            object.__setattr__(self, "_patched", True)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_options"}

    def __repr__(self) -> str:
        public = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(public)})"

    def init_tree(self, root_state: NodeStateT | None = None) -> SearchStateT:
        """A new search. Generators get `root_state` as the parent of a fresh draft.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> state, trial = algo.ask(algo.init_tree("my own draft"), ["model"])
        >>> trial.parent_state
        'my own draft'
        """
        tree = _core.new_tree(self._options or self._compile(), root_state)
        return self._state_class(tree)  # type: ignore[return-value]

    def step(
        self,
        state: SearchStateT,
        generate_fn: Mapping[str, GenerateFnType[NodeStateT]],
        inplace: bool = False,
    ) -> SearchStateT:
        if type(generate_fn) is not dict and not isinstance(generate_fn, Mapping):
            raise TypeError(f"generate_fn must map action names to functions, not {generate_fn!r}")
        if inplace:
            return self._step_in_place(state, generate_fn)
        cls = type(self)
        overridden = cls.tell is not _TELL or cls.ask is not _ASK or cls.ask_batch is not _ASK_BATCH
        options = self._options or self._compile()
        if overridden or self._patched:
            tree = _core.fork(state)
            try:
                return self._step_in_place(_state_with_tree(state, tree), generate_fn)
            except BaseException:
                _core.withdraw(state, tree)
                raise
        tree, action, parent_state = _core.propose(state, options, generate_fn)
        try:
            _core.commit(tree, generate_fn[action](parent_state))
        except BaseException:
            _core.withdraw(state, tree)
            raise
        return _state_with_tree(state, tree)

    def _step_in_place(
        self, state: SearchStateT, generate_fn: Mapping[str, GenerateFnType[NodeStateT]]
    ) -> SearchStateT:
        state, trial = self.ask(state, list(generate_fn))
        try:
            return self.tell(state, trial.trial_id, generate_fn[trial.action](trial.parent_state))
        except BaseException as error:
            _core.fail(state, self._options or self._compile(), trial.trial_id, error_text(error))
            raise

    def ask(
        self, state: SearchStateT, actions: Iterable[str]
    ) -> tuple[SearchStateT, Trial[NodeStateT]]:
        if type(self).ask_batch is not _ASK_BATCH or self._patched:
            return super().ask(state, actions)  # type: ignore[arg-type]
        return state, _core.ask(state, self._options or self._compile(), actions)

    def ask_batch(
        self, state: SearchStateT, batch_size: int, actions: Iterable[str]
    ) -> tuple[SearchStateT, list[Trial[NodeStateT]]]:
        return state, _core.ask_batch(state, self._options or self._compile(), batch_size, actions)

    def tell(
        self, state: SearchStateT, trial_id: TrialId, result: StateScoreType[NodeStateT]
    ) -> SearchStateT:
        if problem := _core.tell(state, self._options or self._compile(), trial_id, result):
            logger.warning("Trial %s %s", trial_id, problem)
        return state

    def fail(self, state: SearchStateT, trial_id: TrialId, reason: str = "") -> SearchStateT:
        if problem := _core.fail(state, self._options or self._compile(), trial_id, str(reason)):
            logger.warning("Trial %s %s", trial_id, problem)
        return state

    def add_result(
        self,
        state: SearchStateT,
        result: StateScoreType[NodeStateT],
        *,
        parent: int | Node[NodeStateT] = -1,
        action: str | None = None,
    ) -> SearchStateT:
        """Enters an existing solution as a node, in place. It fills no queue slot.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> state = algo.add_result(algo.init_tree(), ("last week's answer", 0.8))
        >>> state = algo.add_result(state, ("its revision", 0.9), parent=0)
        >>> state.tree.best().depth
        2
        """
        if action is not None:
            _checks.text("action", action)
        _core.add_result(state, self._options or self._compile(), result, parent, action)
        return state

    def has_free_slot(self, state: SearchStateT, actions: Iterable[str]) -> bool:
        """False if `ask` would now repeat a queued slot, so that one result would be surplus.

        >>> import treequest as tq
        >>> algo = tq.StandardMCTS(samples_per_action=2)
        >>> state, trials = algo.ask_batch(algo.init_tree(), 2, ["model"])
        >>> algo.has_free_slot(state, ["model"])
        False
        """
        return _core.has_free_slot(state, self._options or self._compile(), actions)

    def get_state_score_pairs(self, state: SearchStateT) -> list[StateScoreType[NodeStateT]]:
        # Asking for none of the best checks that the state is this algorithm's.
        _core.top_pairs(state, self._options or self._compile(), 0)
        return state.tree.get_state_score_pairs()


# The fast paths apply only while nobody has overridden or patched what they skip.
_METHODS_BEHIND_STEP = ("ask", "ask_batch", "tell")
_ASK = NativeAlgorithm.ask
_ASK_BATCH = NativeAlgorithm.ask_batch
_TELL = NativeAlgorithm.tell
_FAIL = NativeAlgorithm.fail
_GET_PAIRS = NativeAlgorithm.get_state_score_pairs


def _minimizes(direction: object) -> bool | None:
    if direction is None:
        return None
    if direction not in ("maximize", "minimize"):
        raise ValueError(f"direction must be 'maximize' or 'minimize', not {direction!r}")
    return bool(direction == "minimize")


def _check_range(score_range: object) -> tuple[float, float] | None:
    if score_range is None:
        return None
    if not isinstance(score_range, tuple | list) or len(score_range) != 2:
        raise TypeError(f"score_range must be (low, high), not {score_range!r}")
    low, high = (_checks.number("each end of score_range", end) for end in score_range)
    return low, high


def core_options(algorithm: Algorithm[Any, Any]) -> _core.Options | None:
    """What the core needs to run an algorithm by itself, unless Python has a part in it."""
    if not isinstance(algorithm, NativeAlgorithm):
        return None
    parts = (*_METHODS_BEHIND_STEP, "fail")
    methods = {getattr(getattr(algorithm, name), "__func__", None) for name in parts}
    if methods != {_ASK, _ASK_BATCH, _TELL, _FAIL}:
        return None
    return algorithm._options or algorithm._compile()


def native_top_pairs(
    algorithm: Algorithm[NodeStateT, Any] | None, state: Any, k: int
) -> list[StateScoreType[NodeStateT]] | None:
    """Up to `k` best pairs from the core, or `None` if the algorithm lists its pairs itself."""
    k = min(k, 2**32)
    if algorithm is None:
        return _core.top_pairs(state, None, k)
    if getattr(algorithm.get_state_score_pairs, "__func__", None) is not _GET_PAIRS:
        return None
    native: NativeAlgorithm[NodeStateT, Any] = algorithm  # type: ignore[assignment]
    return _core.top_pairs(state, native._options or native._compile(), k)


def _state_with_tree(state: SearchStateT, tree: Tree[Any]) -> SearchStateT:
    successor = object.__new__(type(state))
    if len(state.__dict__) > 1:
        # Attributes that the user added must not be shared with the state that stays as it was.
        successor.__dict__ = copy.deepcopy(state.__dict__, {id(state.tree): tree})
    successor.tree = tree
    return successor

"""The interface of a search algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

from treequest.trial import Trial, TrialStore
from treequest.types import GenerateFnType, NodeStateT, StateScoreType, TrialId

AlgoStateT = TypeVar("AlgoStateT")


class Algorithm(ABC, Generic[NodeStateT, AlgoStateT]):
    """An algorithm holds only its options. Everything that a search learns is in its state.

    Use `step` to have it call your generators, or `ask` and `tell` to call them yourself.
    Subclass it for an algorithm of your own.

    >>> import treequest as tq
    >>> algo = tq.ABMCTSA()
    >>> state = algo.init_tree()
    >>> for _ in range(5):
    ...     state = algo.step(state, {"model": lambda parent: ("an answer", 0.5)})
    >>> tq.top_k(state, algo, k=1)
    [('an answer', 0.5)]
    """

    @abstractmethod
    def init_tree(self) -> AlgoStateT:
        """The state of a search that has not started.

        >>> import treequest as tq
        >>> tq.ABMCTSA().init_tree().tree.root.children
        []
        """

    @abstractmethod
    def step(
        self,
        state: AlgoStateT,
        generate_fn: Mapping[str, GenerateFnType[NodeStateT]],
        inplace: bool = False,
    ) -> AlgoStateT:
        """Calls one generator, and returns a state with its result added.

        Unless `inplace`, the given state stays as it was. Under a built-in algorithm the two share
        the nodes' state objects, so a generator must not change its parent.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> before = algo.init_tree()
        >>> after = algo.step(before, {"model": lambda parent: ("a draft", 0.5)})
        >>> algo.get_state_score_pairs(before), algo.get_state_score_pairs(after)
        ([], [('a draft', 0.5)])
        """

    @abstractmethod
    def ask_batch(
        self, state: AlgoStateT, batch_size: int, actions: list[str]
    ) -> tuple[AlgoStateT, list[Trial[NodeStateT]]]:
        """Starts exactly `batch_size` trials. A built-in algorithm changes `state` in place.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> state, trials = algo.ask_batch(algo.init_tree(), 3, ["small", "large"])
        >>> len(trials), len(state.trial_store.running_trials)
        (3, 3)
        """

    def ask(self, state: AlgoStateT, actions: list[str]) -> tuple[AlgoStateT, Trial[NodeStateT]]:
        """Starts one trial. A built-in algorithm changes `state` in place.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> state, trial = algo.ask(algo.init_tree(), ["model"])
        >>> trial.action, trial.parent_state
        ('model', None)
        """
        state, trials = self.ask_batch(state, batch_size=1, actions=actions)
        return state, trials[0]

    @abstractmethod
    def tell(
        self, state: AlgoStateT, trial_id: TrialId, result: StateScoreType[NodeStateT]
    ) -> AlgoStateT:
        """Enters a trial's `(state, score)`. Trials may be told in any order.

        A built-in algorithm changes `state` in place. For a bad result it raises
        `InvalidResultError` and changes nothing, so the trial can be told again.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> state, trial = algo.ask(algo.init_tree(), ["model"])
        >>> algo.tell(state, trial.trial_id, ("a draft", 0.5)).tree.best().state
        'a draft'
        """

    def fail(self, state: AlgoStateT, trial_id: TrialId, reason: str = "") -> AlgoStateT:
        """Makes a trial `INVALID` in `state.trial_store`. That frees its slot and adds no node.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> state, trial = algo.ask(algo.init_tree(), ["model"])
        >>> state = algo.fail(state, trial.trial_id, "timed out")
        >>> state.trial_store.finished_trials[trial.trial_id].error
        'timed out'
        """
        store = getattr(state, "trial_store", None)
        if isinstance(store, TrialStore):
            store.fail_trial(trial_id, reason)
        return state

    @abstractmethod
    def get_state_score_pairs(self, state: AlgoStateT) -> list[StateScoreType[NodeStateT]]:
        """Every `(state, score)` in creation order, without the root.

        >>> import treequest as tq
        >>> algo = tq.ABMCTSA()
        >>> state = algo.step(algo.init_tree(), {"model": lambda parent: ("a draft", 0.5)})
        >>> algo.get_state_score_pairs(state)
        [('a draft', 0.5)]
        """

"""The interface of a search algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

from treequest.trial import Trial, TrialStore
from treequest.types import GenerateFnType, NodeStateT, StateScoreType, TrialId

AlgoStateT = TypeVar("AlgoStateT")


class Algorithm(ABC, Generic[NodeStateT, AlgoStateT]):
    """An algorithm holds only its options. Everything that a search learns is in its state."""

    @abstractmethod
    def init_tree(self) -> AlgoStateT:
        """The state of a search that has not started."""

    @abstractmethod
    def step(
        self,
        state: AlgoStateT,
        generate_fn: Mapping[str, GenerateFnType[NodeStateT]],
        inplace: bool = False,
    ) -> AlgoStateT:
        """Calls one generator, and returns a state with its result added."""

    @abstractmethod
    def ask_batch(
        self, state: AlgoStateT, batch_size: int, actions: list[str]
    ) -> tuple[AlgoStateT, list[Trial[NodeStateT]]]:
        """Starts `batch_size` trials."""

    def ask(self, state: AlgoStateT, actions: list[str]) -> tuple[AlgoStateT, Trial[NodeStateT]]:
        """Starts one trial."""
        state, trials = self.ask_batch(state, batch_size=1, actions=actions)
        return state, trials[0]

    @abstractmethod
    def tell(
        self, state: AlgoStateT, trial_id: TrialId, result: StateScoreType[NodeStateT]
    ) -> AlgoStateT:
        """Enters a trial's `(state, score)`."""

    def fail(self, state: AlgoStateT, trial_id: TrialId, reason: str = "") -> AlgoStateT:
        """Ends a trial that has no result. By default, this marks it in `state.trial_store`."""
        store = getattr(state, "trial_store", None)
        if isinstance(store, TrialStore):
            store.fail_trial(trial_id, reason)
        return state

    @abstractmethod
    def get_state_score_pairs(self, state: AlgoStateT) -> list[StateScoreType[NodeStateT]]:
        """Every `(state, score)` in creation order, without the root."""

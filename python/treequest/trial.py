"""Trials, and a store of them for algorithms of your own."""

import dataclasses
import logging
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeAlias, TypeVar

from treequest import _core
from treequest._core import Node
from treequest.types import NodeId, TrialId

StateT = TypeVar("StateT")

TrialStatus: TypeAlias = Literal["RUNNING", "INVALID", "COMPLETE"]

logger = logging.getLogger(__name__)


def get_current_dt_str() -> str:
    """The time in UTC, as ISO 8601 text."""
    return _core.now_text()


@dataclass(frozen=True)
class Trial(Generic[StateT]):
    """One requested call: run `action` on `parent_state`, then `tell` the result by `trial_id`.

    >>> import treequest as tq
    >>> algo = tq.ABMCTSA()
    >>> state, trial = algo.ask(algo.init_tree(), ["model"])
    >>> trial.action, trial.node_to_expand, trial.trial_status
    ('model', -1, 'RUNNING')
    """

    trial_id: TrialId
    node_to_expand: NodeId
    action: str
    score: float | None = None
    parent_state: StateT | None = None
    created_at: str = field(default_factory=get_current_dt_str)
    completed_at: str | None = None
    trial_status: TrialStatus = "RUNNING"
    error: str | None = None
    """The reason given to `fail`."""


@dataclass
class TrialStore(Generic[StateT]):
    """Trial bookkeeping for an `Algorithm` of your own. Built-in ones keep theirs in the core.

    >>> from treequest.algos.tree import Tree
    >>> store = TrialStore()
    >>> trial = store.create_trial(Tree().root, "model")
    >>> store.get_finished_trial(trial.trial_id, 0.5).trial_status
    'COMPLETE'
    """

    running_trials: dict[TrialId, Trial[StateT]] = field(default_factory=dict)
    finished_trials: dict[TrialId, Trial[StateT]] = field(default_factory=dict)

    def create_trial(self, node: Node[StateT], action: str) -> Trial[StateT]:
        """Starts a trial that runs `action` on the state of `node`."""
        trial_id = _core.new_trial_id(len(self.running_trials) + len(self.finished_trials))
        trial = Trial(trial_id, node.expand_idx, action, parent_state=node.state)
        self.running_trials[trial_id] = trial
        return trial

    def get_finished_trial(self, trial_id: TrialId, score: float) -> Trial[StateT] | None:
        """Completes a running trial. For any other id, it warns and returns `None`."""
        if trial_id in self.running_trials:
            # Checked first, so that a bad score leaves the trial to be told again.
            _core.check_result((trial_id, score), False)
            score = float(score)
        return self._finish(trial_id, "COMPLETE", score, None)

    def fail_trial(self, trial_id: TrialId, reason: str = "") -> Trial[StateT] | None:
        """Makes a running trial `INVALID`. For any other id, it warns and returns `None`."""
        return self._finish(trial_id, "INVALID", None, reason)

    def _finish(
        self, trial_id: TrialId, status: TrialStatus, score: float | None, error: str | None
    ) -> Trial[StateT] | None:
        trial = self.running_trials.pop(trial_id, None)
        if trial is None:
            logger.warning("Trial %s is not running, so nothing changed", trial_id)
            return None
        self.finished_trials[trial_id] = finished = dataclasses.replace(
            trial, trial_status=status, score=score, error=error, completed_at=get_current_dt_str()
        )
        return finished

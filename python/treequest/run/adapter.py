"""Runs an algorithm whose `ask` and `tell` are Python: a user's own, or a subclass of ours."""

from collections import deque
from typing import Any

from treequest import _core
from treequest.algos.native import NativeAlgorithm
from treequest.calls.outcome import Outcome
from treequest.errors import InvalidResultError
from treequest.run.problem import Problem
from treequest.trial import Trial


class Adapter:
    def __init__(self, problem: Problem, run: _core.Run) -> None:
        self._problem, self._run, self._algorithm = problem, run, problem.algorithm
        self._is_native = isinstance(problem.algorithm, NativeAlgorithm)
        self.trials: dict[int, Trial[Any]] = {}
        """By ticket, until they have an answer."""
        self._overdue: dict[int, str] = {}
        store = getattr(problem.state, "trial_store", None)
        if not self._is_native and not _core.recorded(problem.tree)[1]:
            self._record_earlier_calls(store)
        goal = problem.options.target_score, problem.options.budget_each
        self.index = run.add_problem(problem.tree, None, problem.generators, *goal)
        self._unfinished: deque[Trial[Any]] = deque()
        answered = {answer.trial_id for answer in problem.waiting.values()}
        for trial in list(getattr(store, "running_trials", {}).values()):
            if trial.trial_id in answered:
                continue
            if trial.action in problem.generators:
                self._unfinished.append(trial)
            else:
                self._fail(trial.trial_id, "its action was withdrawn while it was running")

    def _record_earlier_calls(self, store: Any) -> None:
        """A stored state may know of calls that have no record, and they count against `budget`."""
        tree, action = self._problem.tree, next(iter(self._problem.generators))
        if store is None:
            pairs = self._algorithm.get_state_score_pairs(self._problem.state)
            earlier = [((action, -1), score) for _, score in pairs if self._problem.is_resumed]
        else:
            trials = store.finished_trials.values()
            earlier = [((it.action, it.node_to_expand), it.score) for it in trials]
        for origin, score in earlier:
            _core.Run.record_earlier_call(tree, origin, score)

    def _set_state(self, state: Any) -> None:
        self._problem.state = state
        self._run.set_tree(self.index, self._problem.tree)

    def start(self, actions: list[str], now: float) -> tuple[int, Trial[Any]] | None:
        problem, algorithm = self._problem, self._algorithm
        trial = next((it for it in self._unfinished if it.action in actions), None)
        if trial is not None:
            self._unfinished.remove(trial)
        elif (
            isinstance(algorithm, NativeAlgorithm)
            and self._run.is_busy(self.index)
            and not algorithm.has_free_slot(problem.state, actions)
        ):
            self._run.set_aside(self.index)
            return None
        else:
            state, trial = algorithm.ask(problem.state, actions)
            self._set_state(state)
        parent = trial.node_to_expand if problem.has_own_tree else -1
        ticket = self._run.begin(self.index, trial.action, parent, now, trial.trial_id)
        self.trials[ticket] = trial
        return ticket, trial

    def release(self, ticket: int) -> str:
        """The call has given an answer. It returns the id of its trial."""
        self._overdue.pop(ticket, None)
        return self.trials.pop(ticket).trial_id

    def tell(self, trial_id: str, result: Any) -> tuple[int | None, bool]:
        """Gives the node that was made, and whether the algorithm had a place for the answer."""
        problem = self._problem
        state, score = _core.check_result(result, True)
        size = len(problem.tree)
        if score is None and not self._is_native:
            self._fail(trial_id, "its answer has no score")
            return None, False
        # Only the core can place an answer whose trial has failed meanwhile.
        if self._is_native and trial_id not in problem.state.trial_store.running_trials:
            return None, True
        told: Any = Outcome(state, None) if score is None else (state, score)
        try:
            self._set_state(self._algorithm.tell(problem.state, trial_id, told))
        except InvalidResultError:
            raise
        except Exception as error:
            raise InvalidResultError(f"the algorithm's tell raised {error!r}") from error
        if not problem.has_own_tree:
            problem.tree.add_node(told, -1, trial_id, validate_score_range=False)
        return (size - 1 if len(problem.tree) > size else None), True

    def end(self, ticket: int, status: str, reason: str) -> None:
        was_overdue = self._overdue.pop(ticket, None) is not None
        if status == "timeout":
            # Only the core can place a late result whose trial has failed, so others stay running.
            self._overdue[ticket] = reason
            if self._is_native:
                self._fail(self.trials[ticket].trial_id, reason)
            return
        trial = self.trials.pop(ticket, None)
        if trial and status in ("failed", "refused") and not (was_overdue and self._is_native):
            self._fail(trial.trial_id, reason)

    def close(self) -> None:
        for ticket, reason in list(self._overdue.items()):
            self.end(ticket, "failed", reason)

    def _fail(self, trial_id: str, reason: str) -> None:
        self._set_state(self._algorithm.fail(self._problem.state, trial_id, reason))

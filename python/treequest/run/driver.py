"""The calls of tree searches, from their start to their record: one problem or many."""

import copy
import sys
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from treequest import _core
from treequest._core import Tree
from treequest.algos.native import core_options
from treequest.calls.call import Call
from treequest.calls.driver import Driver, failure_receipt, logger
from treequest.calls.feedback import Feedback, read_feedback
from treequest.calls.limits import Limits
from treequest.calls.outcome import Outcome, Receipt, make_receipt
from treequest.calls.usage import NO_USAGE
from treequest.calls.workers import Workers
from treequest.errors import CheckpointError, InvalidResultError, ResultTypeError
from treequest.redaction import error_text
from treequest.run.adapter import Adapter
from treequest.run.context import Context, ScoredExample, context_of
from treequest.run.problem import Problem
from treequest.run.result import Report, StopReason
from treequest.store.checkpoint import Checkpoint
from treequest.store.writing import WaitingAnswer
from treequest.text import answer_text, state_text

_IMMUTABLE = frozenset({type(None), str, bytes, int, float, bool, complex, object})
_FREE = Receipt(cost=0.0)
# What one example says is no verdict on the answer.
_NO_VERDICT = Feedback(None)
# A run stopped for the first of these that any of its problems did.
_REASONS: list[StopReason] = ["time_limit", "max_cost", "budget", "error", "target_score"]


class SearchDriver(Driver):
    def __init__(
        self,
        problems: Sequence[Problem],
        limits: Limits,
        workers: Workers,
        checkpoint: Checkpoint | None,
    ) -> None:
        super().__init__(limits, workers.now())
        self.problems = problems
        self._checkpoint = checkpoint
        self._on_result = problems[0].options.on_result
        self._copies_arguments = not workers.copies_arguments or workers.scorers is not None
        self._adapters: dict[int, Adapter] = {}
        self._changed = set(range(len(problems)))
        self._has_announced_retirement = False
        self.share_calls()
        for index, problem in enumerate(problems):
            self._add_problem(index, problem)
        self._is_observed = bool(checkpoint or self._adapters or self._on_result)
        """Whether a result goes anywhere but into the core."""
        for index, problem in enumerate(problems):
            if self.run.retired(index) and self.run.stop(index, workers.now())[0] == "max_cost":
                # No new score can be bought, so the file keeps the old ones for the old scorer.
                problem.writer = None

    def share_calls(self) -> None:
        """Tells the core how to divide the calls between the problems. By default, in turn."""

    def _add_problem(self, index: int, problem: Problem) -> None:
        if algorithm := core_options(problem.algorithm):
            goal = problem.options.target_score, problem.options.budget_each
            self.run.add_problem(problem.tree, algorithm, problem.generators, *goal)
        else:
            self._adapters[index] = Adapter(problem, self.run)
        for node in problem.unreadable_nodes:
            self.run.close_node(index, node)
        functions = problem.functions
        if functions.rescore:
            self.run.allow_measuring(index)
        has_new_examples = problem.examples is not None and self.run.allow_examples(
            index, problem.examples.declared(), bool(functions.read_context)
        )
        if functions.stages or functions.rescore:
            waiting = [
                call
                for call, answer in problem.waiting.items()
                if functions.stages_of(answer.action)
            ]
            declared = functions.settings(), functions.unscorable_actions(), bool(functions.stages)
            self.run.allow_scoring(index, *declared, waiting, has_new_examples)

    @property
    def is_resumed(self) -> bool:
        return any(problem.is_resumed for problem in self.problems)

    @abstractmethod
    def results(self, reason: StopReason, now: float) -> Any:
        """The work so far."""

    def attach_work(self, error: BaseException, now: float) -> None:
        reason: StopReason = "error" if isinstance(error, Exception) else "interrupted"
        # Through `vars`, since an exception class may be frozen.
        vars(error)["search_result"] = self.results(reason, now)
        error.add_note("The work finished so far is in this exception's `search_result`.")

    def start(self, now: float, may_propose: bool, is_stopping: bool) -> Call | None:
        while started := self.run.start(now, may_propose, is_stopping):
            ticket, index, action, state, role, subject = started
            if self._checkpoint:
                self._changed.add(index)
            problem = self.problems[index]
            if ticket is None:
                if not (asked := self._adapters[index].start(action, now)):
                    continue
                ticket, trial = asked
                action = trial.action
                state = trial.parent_state
            if role is None:
                function = problem.functions.proposers[action]
                if action in problem.functions.read_context:
                    function = partial(function, context=self._context(problem, ticket))
            elif role == "first":
                answer = problem.waiting[subject]
                state = answer.state
                stages = problem.functions.stages.get(answer.action)
                function = stages.score if stages else problem.functions.scorer(role, answer.action)
            else:
                self._announce_retirement(index)
                function = problem.functions.scorer(role, problem.tree.get_node(subject).action)
            if role and problem.examples:
                function = problem.examples.scorer(function, role, self.run.example(ticket))
            if type(state) not in _IMMUTABLE and self._copies_arguments:
                state = _own_copy(state, problem.tree)
            call = Call(ticket, index, action, function, state)
            call.direction = problem.direction
            if role:
                call.role = role
                call.subject = subject
            return call
        return None

    def _context(self, problem: Problem, ticket: int) -> Context:
        training = problem.examples.training if problem.examples else []
        worst = self.run.worst_examples(ticket)
        examples = tuple(
            ScoredExample(training[place], score, text) for place, score, text in worst
        )
        context = context_of(problem.tree, self.run.identify(ticket)[0], examples)
        copied: Context = _own_copy(context, problem.tree)
        return copied

    def answer(self, call: Call, now: float) -> None:
        """A result that is refused goes on record, and travels on the exception as `result`."""
        problem = self.problems[call.problem]
        if self._checkpoint:
            self._changed.add(call.problem)
        try:
            if call.role is None and call.action not in problem.functions.stages:
                self._enter_result(call, problem, now)
            elif call.role is None:
                self._store_answer(call, problem, now)
            elif call.role == "first":
                self._enter_first_score(call, problem, now)
            else:
                self._enter_measurement(call, problem, now)
        except (InvalidResultError, CheckpointError) as error:
            error.result = result = call.result
            if not call.role:
                self._keep(problem, self._trial_id(call), result)
            cost = getattr(result, "cost", None)
            self.end(call, "rejected", failure_receipt(call, error_text(error), cost, result), now)
            if problem.name is not None:
                error.add_note(
                    f"It came from the action {call.action!r} of the problem {problem.name!r}."
                )
            raise

    def _enter_result(self, call: Call, problem: Problem, now: float) -> None:
        result = call.result
        if type(result) is not tuple and isinstance(result, Outcome):
            receipt = result._receipt(call)
            result = result.state, result.score
        else:
            receipt = None if call.usage is NO_USAGE and not call.notes else make_receipt(call)
        if not self._is_observed:
            self.run.answer(call.ticket, result, receipt, call.seconds, now)
            return
        trial_id = self._trial_id(call)
        score = self._add_node(call, trial_id, result, receipt, now)
        if adapter := self._adapters.get(call.problem):
            adapter.release(call.ticket)
        if self._on_result:
            report = Report(result[0], score, call.action, _cost(receipt), trial_id, problem.name)
            self.callbacks.append(partial(self._on_result, report))

    def _store_answer(self, call: Call, problem: Problem, now: float) -> None:
        """The runner commits it before its scorer starts."""
        state = call.result
        receipt = stated_score = None
        if type(state) is not str and isinstance(state, Outcome):
            receipt = state._receipt(call)
            stated_score = state.score
            state = state.state
        elif call.usage is not NO_USAGE or call.notes:
            receipt = make_receipt(call)
        if state is None:
            raise ResultTypeError("with score=, a generator must return its answer, not None")
        trial_id = self._trial_id(call) if self._is_observed else ""
        answer = WaitingAnswer(state, call.action, trial_id, _cost(receipt) if receipt else 0.0)
        if problem.writer:
            problem.writer.keep_waiting(self.run.identify(call.ticket)[0], answer, problem.tree)
        text = state if type(state) is str else state_text(state)
        problem.waiting[self.run.store(call.ticket, text, receipt, call.seconds, now)] = answer
        if self._adapters and (adapter := self._adapters.get(call.problem)):
            adapter.release(call.ticket)
        if stated_score is not None:
            raise TypeError(
                "with score=, a generator returns only its answer, or Outcome(answer, None, cost), "
                f"but this one has the score {stated_score!r:.80}"
            )

    def _enter_first_score(self, call: Call, problem: Problem, now: float) -> None:
        answer = problem.waiting[call.subject]
        is_bare = type(call.result) is float and call.usage is NO_USAGE and not call.notes
        if is_bare and not (self._is_observed or problem.functions.revises_states):
            self.run.answer(call.ticket, (answer.state, call.result), _FREE, call.seconds, now)
            del problem.waiting[call.subject]
            return
        state = answer.state
        feedback = read_feedback(call.result, state)
        receipt = _scoring_receipt(call, feedback)
        stages = problem.functions.stages_of(answer.action)
        if stages and stages.with_feedback:
            state = stages.with_feedback(state, _NO_VERDICT if problem.examples else feedback)
        self._add_node(call, answer.trial_id, (state, feedback.score), receipt, now)
        del problem.waiting[call.subject]
        if self._on_result:
            cost = answer.cost + _cost(receipt)
            report = Report(
                state, feedback.score, answer.action, cost, answer.trial_id, problem.name, feedback
            )
            self.callbacks.append(partial(self._on_result, report))

    def _enter_measurement(self, call: Call, problem: Problem, now: float) -> None:
        node = problem.tree.get_node(call.subject)
        feedback = read_feedback(call.result, node.state)
        receipt = _scoring_receipt(call, feedback, call.function is problem.functions.rescore)
        stages = problem.functions.stages_of(node.action)
        revised = None
        if call.role == "score" and stages and stages.with_feedback:
            revised = stages.with_feedback(
                node.state, _NO_VERDICT if problem.examples else feedback
            )
            if problem.writer:
                problem.writer.keep_revised(call.subject, revised, problem.tree)
        self.run.answer(call.ticket, (True, feedback.score), receipt, call.seconds, now)
        if revised is not None:
            node.state = revised

    def _add_node(
        self, call: Call, trial_id: str, result: Any, receipt: Receipt | None, now: float
    ) -> float | None:
        problem = self.problems[call.problem]
        if problem.writer:
            problem.writer.prepare(_core.check_result(result, True)[0], problem.tree)
        node = None
        if adapter := self._adapters.get(call.problem):
            node, has_place = adapter.tell(trial_id, result)
            if not has_place:
                receipt = (receipt or Receipt())._replace(answer=answer_text(result))
        return self.run.answer(call.ticket, result, receipt, call.seconds, now, node)

    def _announce_retirement(self, index: int) -> None:
        if self._has_announced_retirement or not (count := self.run.retired(index)):
            return
        self._has_announced_retirement = True
        name = self.problems[index].name
        whose = "" if name is None else f" of {name!r} (and of any other such problem)"
        remedy = "are scored again from the best down"
        if not self.problems[index].writer:
            remedy = "max_cost leaves nothing for new ones; raise it"
        print(
            f"treequest: the scorer has changed, so the {count} stored answer(s){whose} "
            f"lose their scores, and {remedy}",
            file=sys.stderr,
        )

    def fail(self, call: Call, error: BaseException, now: float) -> None:
        problem = self.problems[call.problem]
        if call.role == "first":
            answer = problem.waiting[call.subject]
            self._keep(problem, answer.trial_id, (answer.state, None))
        elif not call.role and (state := getattr(error, "answer", None)) is not None:
            self._keep(problem, self._trial_id(call), (state, None))
        super().fail(call, error, now)
        if call.role == "first":
            stages = problem.functions.stages_of(answer.action)
            if stages and stages.on_failure:
                self.last_errors[call.problem] = stages.on_failure(answer.state, error)

    def end(
        self,
        call: Call,
        status: str,
        receipt: Receipt | None,
        now: float,
        retry_after: float | None = None,
    ) -> None:
        self._changed.add(call.problem)
        try:
            if (adapter := self._adapters.get(call.problem)) and not call.role:
                adapter.end(call.ticket, status, (receipt and receipt.error) or "")
        finally:
            super().end(call, status, receipt, now, retry_after)

    def _trial_id(self, call: Call) -> str:
        if adapter := self._adapters.get(call.problem):
            return adapter.trials[call.ticket].trial_id
        return self.run.identify(call.ticket)[1] or ""

    def _keep(self, problem: Problem, trial_id: str, result: Any) -> None:
        if problem.writer:
            problem.writer.keep_rejected(trial_id, result, problem.tree)

    def stop_reasons(self, cause: Any, now: float) -> tuple[StopReason, list[StopReason]]:
        """Why the run stopped, and why each problem did. `cause` is as for `note_stop`."""
        stops: list[Any] = [self.run.stop(index, now)[0] for index in range(len(self.problems))]
        reasons: list[Any] = [stop if stop in _REASONS else cause or "error" for stop in stops]
        return cause or min(reasons, key=_REASONS.index), reasons

    def note_stop(self, cause: str | None, now: float) -> None:
        if not self._checkpoint:
            return
        whole, reasons = self.stop_reasons(cause, now)
        for problem, reason in zip(self.problems, reasons, strict=True):
            if problem.writer:
                problem.writer.about |= {"stop_reason": reason, "run_stop_reason": whole}
        self._changed.update(range(len(reasons)))

    def commit(self) -> None:
        if self._checkpoint and self._changed:
            changed = [self.problems[index] for index in sorted(self._changed)]
            self._checkpoint.commit(
                [(one.writer, one.state, one.tree) for one in changed if one.writer]
            )
            self._changed.clear()

    def close(self) -> None:
        try:
            for index, adapter in self._adapters.items():
                adapter.close()
                self._changed.add(index)
            for index in range(len(self.problems)):
                self._announce_retirement(index)
            self.commit()
            if any(self.run.retired(index) is None for index in range(len(self.problems))):
                logger.warning("The run ended before the stored scores could be checked.")
        finally:
            if self._checkpoint:
                self._checkpoint.close()


def _scoring_receipt(
    call: Call, feedback: Feedback, must_state_cost: bool = False
) -> Receipt | None:
    """A scorer that states no cost and calls no model is free."""
    notes = feedback.notes
    if feedback.text:
        notes = {**(notes or {}), "feedback": feedback.text}
    cost = feedback.cost
    if cost is None and call.usage is NO_USAGE and not must_state_cost:
        if not (notes or call.notes or feedback.metrics):
            return _FREE
        cost = 0.0
    return make_receipt(call, cost, feedback.metrics, notes)


def _cost(receipt: Receipt | None) -> float:
    return (receipt and receipt.cost) or 0.0


def _own_copy(state: Any, tree: Tree[Any]) -> Any:
    """So that a call cannot change the tree. `state` itself, if it cannot change or be copied."""
    if isinstance(state, tuple) and _IMMUTABLE.issuperset(map(type, state)):
        return state
    try:
        return copy.deepcopy(state, {id(tree): tree})
    except Exception:
        return state

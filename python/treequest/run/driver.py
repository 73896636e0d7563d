"""The driver of tree searches: one problem or many, with one checkpoint."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from treequest import _core
from treequest.algos.frugal import FrugalSearch
from treequest.algos.native import core_options
from treequest.calls.call import Call
from treequest.calls.driver import Driver, failure_receipt
from treequest.calls.limits import Limits
from treequest.calls.outcome import Outcome
from treequest.calls.receipt import Receipt, make_receipt
from treequest.calls.usage import NO_USAGE
from treequest.calls.workers import Workers
from treequest.errors import CheckpointError, InvalidResultError
from treequest.redaction import error_text
from treequest.run.adapter import Adapter
from treequest.run.copying import IMMUTABLE, own_copy
from treequest.run.measuring import measured_score
from treequest.run.problem import Problem
from treequest.run.result import Report
from treequest.store.checkpoint import Checkpoint
from treequest.text import answer_text


class SearchDriver(Driver):
    def __init__(
        self,
        problems: Sequence[Problem],
        limits: Limits,
        workers: Workers,
        checkpoint: Checkpoint | None,
        on_result: Callable[[Report[Any]], Any] | None,
    ) -> None:
        super().__init__(limits, workers.now())
        self.problems, self._checkpoint, self._on_result = problems, checkpoint, on_result
        self._copies_parents = not workers.copies_arguments
        self._adapters: dict[int, Adapter] = {}
        self._changed = set(range(len(problems)))
        algorithm = problems[0].algorithm
        if len(problems) > 1 and isinstance(algorithm, FrugalSearch) and core_options(algorithm):
            self.run.learn_across_problems()
        for index, problem in enumerate(problems):
            if options := core_options(problem.algorithm):
                goal = problem.target_score, problem.budget
                self.run.add_problem(problem.tree, options, problem.generators, *goal)
            else:
                self._adapters[index] = Adapter(problem, self.run)
            if problem.rescore:
                self.run.allow_measuring(index)
            for node in problem.unreadable_nodes:
                self.run.close_node(index, node)

    def start(self, now: float) -> Call | None:
        while started := self.run.start(now):
            ticket, index, action, parent = started
            self._changed.add(index)
            if ticket is None:
                if not (asked := self._adapters[index].start(action, now)):
                    continue
                ticket, action, parent = asked[0], asked[1].action, asked[1].parent_state
            problem = self.problems[index]
            if type(parent) not in IMMUTABLE and self._copies_parents:
                parent = own_copy(parent, problem.tree)
            call = Call(ticket, index, action, problem.functions[action], parent)
            call.direction = problem.direction
            return call
        return None

    def answer(self, call: Call, now: float) -> None:
        """A result that is refused goes on record, and travels on the exception as `result`."""
        result, problem = call.result, self.problems[call.problem]
        self._changed.add(call.problem)
        if problem.rescore and self._is_measurement(call):
            return self._enter_measurement(call, now)
        trial_id = self._trial_id(call) if self._on_result or self._adapters else ""
        try:
            if type(result) is not tuple and isinstance(result, Outcome):
                receipt = result._receipt(call)
                result = result.state, result.score
            else:
                receipt = None if call.usage is NO_USAGE and not call.notes else make_receipt(call)
            if problem.writer:
                problem.writer.prepare(_core.check_result(result, True)[0], problem.tree)
            node = None
            if self._adapters and (adapter := self._adapters.get(call.problem)):
                node, has_place = adapter.tell(call.ticket, result)
                if not has_place:
                    receipt = _with_answer(receipt, answer_text(result))
            score = self.run.answer(call.ticket, result, receipt, call.seconds, now, node)
        except (InvalidResultError, CheckpointError) as error:
            self._keep(call, call.result)
            self._reject(call, error, now)
            raise
        if self._on_result:
            cost = (receipt and receipt[0]) or 0.0
            report = Report(result[0], score, call.action, cost, trial_id, problem.name)
            self.callbacks.append(partial(self._on_result, report))

    def _is_measurement(self, call: Call) -> bool:
        return call.action not in self.problems[call.problem].generators

    def _enter_measurement(self, call: Call, now: float) -> None:
        result = call.result
        try:
            receipt = result._receipt(call) if isinstance(result, Outcome) else make_receipt(call)
            self.run.answer(call.ticket, (True, measured_score(result)), receipt, call.seconds, now)
        except InvalidResultError as error:
            self._reject(call, error, now)
            raise

    def _reject(self, call: Call, error: InvalidResultError | CheckpointError, now: float) -> None:
        error.result = result = call.result
        receipt = failure_receipt(call, error_text(error), getattr(result, "cost", None), result)
        self.end(call, "rejected", receipt, now)
        if (name := self.problems[call.problem].name) is not None:
            error.add_note(f"It came from the action {call.action!r} of the problem {name!r}.")

    def fail(self, call: Call, error: BaseException, now: float) -> None:
        answer = getattr(error, "answer", None)
        if answer is not None and not self._is_measurement(call):
            self._keep(call, (answer, None))
        super().fail(call, error, now)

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
            if (adapter := self._adapters.get(call.problem)) and not self._is_measurement(call):
                adapter.end(call.ticket, status, (receipt and receipt[4]) or "")
        finally:
            super().end(call, status, receipt, now, retry_after)

    def _trial_id(self, call: Call) -> str:
        if adapter := self._adapters.get(call.problem):
            return adapter.trials[call.ticket].trial_id
        return self.run.identify(call.ticket)[1] or ""

    def _keep(self, call: Call, result: Any) -> None:
        problem = self.problems[call.problem]
        if problem.writer:
            problem.writer.keep_rejected(self._trial_id(call), result, problem.tree)

    def commit(self) -> None:
        if self._checkpoint and self._changed:
            changed = [self.problems[index] for index in sorted(self._changed)]
            self._checkpoint.commit([(it.writer, it.state, it.tree) for it in changed if it.writer])
            self._changed.clear()

    def close(self) -> None:
        try:
            for index, adapter in self._adapters.items():
                adapter.close()
                self._changed.add(index)
            self.commit()
        finally:
            if self._checkpoint:
                self._checkpoint.close()


def _with_answer(receipt: Receipt | None, text: str) -> Receipt:
    cost, is_partial, tokens_in, tokens_out, error, _, metrics, notes = receipt or _EMPTY
    return cost, is_partial, tokens_in, tokens_out, error, text, metrics, notes


_EMPTY: Receipt = (None, False, 0, 0, None, None, None, None)

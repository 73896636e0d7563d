"""A running search's state and totals, and the checkpoint that keeps them."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from treequest import _checks, _core
from treequest._core import Tree
from treequest.algos.base import Algorithm
from treequest.algos.native import NativeAlgorithm
from treequest.calls.outcome import Outcome
from treequest.errors import CheckpointError, InvalidResultError
from treequest.ranker import top_k
from treequest.run.result import Report, SearchResult, StopReason
from treequest.store.database import Database, PathLike
from treequest.store.reading import load_checkpoint
from treequest.store.writing import Writer, algorithm_name
from treequest.text import state_text
from treequest.trial import Trial


class Ledger:
    def __init__(self, algorithm: Algorithm[Any, Any], root_state: Any) -> None:
        self.algorithm = algorithm
        self._native = algorithm if isinstance(algorithm, NativeAlgorithm) else None
        self.state = algorithm.init_tree()
        # A user's own state class need not have a tree, but costs need one to live in.
        self._spare_tree: Tree[Any] = Tree.with_root_node()
        if root_state is not None:
            _core.set_root_state(self.state.tree, root_state)
        self._database: Database | None = None
        self._writer: Writer | None = None
        self._changed = False
        self._count()

    @property
    def _tree(self) -> Tree[Any]:
        tree = getattr(self.state, "tree", None)
        return tree if isinstance(tree, Tree) else self._spare_tree

    def _count(self) -> None:
        accounts = _core.accounts(self._tree)
        self.cost = math.fsum(account.cost for account in accounts)
        finished = self.trials("finished_trials")
        self.failures = sum(trial.error is not None for trial in finished)
        pairs = self.algorithm.get_state_score_pairs(self.state)
        self.best_score = max((score for _, score in pairs), default=-math.inf)
        has_store = hasattr(self.state, "trial_store")
        self.calls = len(finished) + len(self.trials("running_trials")) if has_store else len(pairs)

    def trials(self, which: str) -> list[Trial[Any]]:
        return list(getattr(getattr(self.state, "trial_store", None), which, {}).values())

    def open_checkpoint(self, path: PathLike) -> None:
        """Resumes the search in the file, or starts the file."""
        self._database = Database(Path(path))
        writer = Writer(self._database)
        if self._database.exists:
            state, tree = load_checkpoint(self._database.path)
            self._check_same_search(state, tree, path)
            self.state, self._spare_tree = state, tree
            self._count()
            writer.resume(tree)
        else:
            writer.commit(self.state, self._tree)
        self._writer = writer

    def _check_same_search(self, state: Any, tree: Tree[Any], path: PathLike) -> None:
        stored, given = algorithm_name(state, tree), algorithm_name(self.state, self._tree)
        if stored != given:
            raise CheckpointError(
                f"checkpoint {path} holds a search by {stored}, not {given}; "
                "pass that algorithm, or use another file"
            )
        root, stored_root = _core.root_state(self._tree), _core.root_state(tree)
        # States need not support ==, so their text is compared, less any memory addresses.
        texts = {re.sub(" at 0x[0-9a-fA-F]+", "", state_text(it)) for it in (root, stored_root)}
        if root is not None and len(texts) > 1:
            raise CheckpointError(
                f"checkpoint {path} has another root_state; "
                "use another file, or leave root_state out to resume with the stored one"
            )

    def has_free_slot(self, actions: list[str]) -> bool:
        return self._native is None or self._native.has_free_slot(self.state, actions)

    def ask(self, actions: list[str]) -> Trial[Any]:
        self.state, trial = self.algorithm.ask(self.state, actions)
        self.calls += 1
        self._changed = True
        return trial

    def fail(self, trial: Trial[Any], reason: str) -> None:
        self.state = self.algorithm.fail(self.state, trial.trial_id, reason)
        self.failures += 1
        self._changed = True

    def keep_remains(self, trial: Trial[Any], error: BaseException) -> None:
        """A call that failed after it was paid for says so, with `cost` and `answer` attributes."""
        with suppress(InvalidResultError):
            self._charge(trial, getattr(error, "cost", 0.0))
        if self._writer and (answer := getattr(error, "answer", None)) is not None:
            self._writer.reject(trial.trial_id, (answer, None), self._tree)

    def tell(self, trial: Trial[Any], result: Any, late: bool = False) -> Report[Any]:
        """A refused result leaves its trial running, and travels on the exception as `result`."""
        self._changed = True
        try:
            priced = type(result) is not tuple and isinstance(result, Outcome)
            cost = self._charge(trial, result.cost) if priced else 0.0
            state, score = _core.check_result(result, False)
            if self._writer:
                self._writer.check_state(state, self._tree)
            # Only the built-in algorithms have a place for a result that comes after its timeout.
            if self._native or not late:
                self.state = self.algorithm.tell(self.state, trial.trial_id, (state, score))
        except (InvalidResultError, CheckpointError) as error:
            error.result = result
            if self._writer:
                self._writer.reject(trial.trial_id, result, self._tree)
            raise
        if not late:
            self.best_score = max(self.best_score, score)
        return Report(state, score, trial.action, cost, trial.trial_id)

    def _charge(self, trial: Trial[Any], amount: Any) -> float:
        try:
            cost = _checks.number("an Outcome's cost", amount, 0)
        except (TypeError, ValueError) as error:
            raise InvalidResultError(str(error)) from None
        if cost:
            _core.charge(self._tree, trial.action, cost)
            self.cost += cost
        return cost

    def commit(self) -> None:
        if self._writer and self._changed:
            self._writer.commit(self.state, self._tree)
            self._changed = False

    def result(self, reason: StopReason) -> SearchResult[Any]:
        found = self.best_score > -math.inf
        [(state, score)] = top_k(self.state, self.algorithm, 1) if found else [(None, None)]
        return SearchResult(
            state, score, reason, self.calls, self.failures, self.cost, self.state, self.algorithm
        )

    def close(self) -> None:
        if self._database:
            self._database.close()

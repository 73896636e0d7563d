"""Picking the best answers out of a search."""

from operator import itemgetter
from typing import Any, TypeVar

from treequest import _checks, _core
from treequest.algos.base import Algorithm
from treequest.algos.native import native_top_pairs
from treequest.types import NodeStateT, RankingFnType

AlgoStateT = TypeVar("AlgoStateT")


class MeasuredPair(tuple[Any, Any]):
    """A `(state, estimate)` pair that also has its node's `error` and count of `measurements`."""

    error: float | None
    measurements: int

    def __repr__(self) -> str:
        error = "" if self.error is None else f" ± {self.error:.2g}"
        return f"({self[0]!r}, {self[1]:.6g}{error}, measurements={self.measurements})"


def _measured_pair(node: _core.Node[Any]) -> MeasuredPair:
    pair = MeasuredPair((node.state, node.estimate))
    pair.error, pair.measurements = node.error, node.measurements
    return pair


def top_k(
    state: AlgoStateT,
    algorithm: Algorithm[NodeStateT, AlgoStateT] | None,
    k: int,
    ranking_fn: RankingFnType[NodeStateT] | None = None,
) -> list[tuple[NodeStateT, float]]:
    """The `k` best `(state, score)` pairs, the earlier node first among equals.

    With `ranking_fn`, the first `k` of what it returns for the list of all pairs.
    `algorithm` may be `None` for any state that has a `tree`.
    After `beam_search` or `depth_first`, only the finished states count.
    After a search with `rescore`, the scores are estimates, and each pair is a `MeasuredPair`.
    Raises `RuntimeError` if the search has fewer than `k` nodes with a score.

    >>> import treequest as tq
    >>> scores = iter([0.2, 0.9, 0.5])
    >>> result = tq.search(lambda parent: ("an answer", next(scores)), budget=3)
    >>> tq.top_k(result.search_tree, result.algorithm, k=2)
    [('an answer', 0.9), ('an answer', 0.5)]
    """
    if type(k) is not int or k < 0:
        k = _checks.integer("k", k, minimum=0)
    tree = getattr(state, "tree", None)
    if isinstance(tree, _core.Tree) and tree.measurements:
        return _top_estimates(tree, k, ranking_fn)
    best = native_top_pairs(algorithm, state, k) if ranking_fn is None else None
    if best is not None:
        pairs = best
    elif isinstance(tree, _core.Tree) and (answers := _core.answers(tree)) is not None:
        every_pair = tree.get_state_score_pairs()
        pairs = [every_pair[number] for number in sorted(answers)]
    elif algorithm is not None:
        pairs = algorithm.get_state_score_pairs(state)
    else:
        pairs = state.tree.get_state_score_pairs()  # type: ignore[attr-defined]
    if best is None:
        pairs = [pair for pair in pairs if pair[1] is not None]
    if len(pairs) < k:
        raise _too_few(k, len(pairs))
    if best is not None:
        return best
    if ranking_fn:
        return ranking_fn(pairs)[:k]
    minimize = getattr(tree, "direction", None) == "minimize"
    return sorted(pairs, key=itemgetter(1), reverse=not minimize)[:k]


def _top_estimates(
    tree: _core.Tree[NodeStateT], k: int, ranking_fn: RankingFnType[NodeStateT] | None
) -> list[tuple[NodeStateT, float]]:
    numbers = _core.best_estimated(tree, len(tree) if ranking_fn else min(k, len(tree)))
    if len(numbers) < k:
        raise _too_few(k, len(numbers))
    nodes = map(tree.get_node, sorted(numbers) if ranking_fn else numbers)
    pairs: list[tuple[NodeStateT, float]] = list(map(_measured_pair, nodes))
    return ranking_fn(pairs)[:k] if ranking_fn else pairs


def _too_few(k: int, count: int) -> RuntimeError:
    return RuntimeError(f"cannot extract top-{k} states from a search that has {count}")

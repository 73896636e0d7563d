"""Picking the best answers out of a search."""

from operator import itemgetter
from typing import TypeVar

from treequest import _checks
from treequest.algos.base import Algorithm
from treequest.algos.native import native_top_pairs
from treequest.types import NodeStateT, RankingFnType

AlgoStateT = TypeVar("AlgoStateT")


def top_k(
    state: AlgoStateT,
    algorithm: Algorithm[NodeStateT, AlgoStateT] | None,
    k: int,
    ranking_fn: RankingFnType[NodeStateT] | None = None,
) -> list[tuple[NodeStateT, float]]:
    """The `k` best `(state, score)` pairs, the earlier node first among equals.

    With `ranking_fn`, the first `k` of what it returns for the list of all pairs.
    `algorithm` may be `None` for any state that has a `tree`.
    Raises `RuntimeError` if the search has fewer than `k` nodes with a score.

    >>> import treequest as tq
    >>> scores = iter([0.2, 0.9, 0.5])
    >>> result = tq.search(lambda parent: ("an answer", next(scores)), budget=3)
    >>> tq.top_k(result.search_tree, result.algorithm, k=2)
    [('an answer', 0.9), ('an answer', 0.5)]
    """
    if type(k) is not int or k < 0:
        k = _checks.integer("k", k, minimum=0)
    best = native_top_pairs(algorithm, state, k) if ranking_fn is None else None
    if best is not None:
        pairs = best
    elif algorithm is not None:
        pairs = algorithm.get_state_score_pairs(state)
    else:
        pairs = state.tree.get_state_score_pairs()  # type: ignore[attr-defined]
    if best is None:
        pairs = [pair for pair in pairs if pair[1] is not None]
    if len(pairs) < k:
        raise RuntimeError(f"cannot extract top-{k} states from a search that has {len(pairs)}")
    if best is not None:
        return best
    if ranking_fn:
        return ranking_fn(pairs)[:k]
    minimize = getattr(getattr(state, "tree", None), "direction", None) == "minimize"
    return sorted(pairs, key=itemgetter(1), reverse=not minimize)[:k]

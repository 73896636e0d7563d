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
    Raises `RuntimeError` if the search has fewer than `k` nodes.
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
    if len(pairs) < k:
        raise RuntimeError(f"cannot extract top-{k} states from a search that has {len(pairs)}")
    if best is not None:
        return best
    ranked = ranking_fn(pairs) if ranking_fn else sorted(pairs, key=itemgetter(1), reverse=True)
    return ranked[:k]

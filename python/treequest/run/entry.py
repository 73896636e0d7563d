"""The two entry points. They differ only in how they wait."""

import asyncio
import queue
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, TypeAlias, TypedDict, Unpack

from treequest.algos.base import Algorithm
from treequest.calls.outcome import Outcome
from treequest.run.interrupts import InterruptGuard
from treequest.run.result import Report, SearchResult
from treequest.run.session import Session
from treequest.store.database import PathLike
from treequest.types import NodeStateT

Result: TypeAlias = tuple[NodeStateT, float] | Outcome[NodeStateT]
# The parent's type is left open, so that the result alone decides the type of the states.
GenerateFn: TypeAlias = Callable[[Any], Result[NodeStateT] | Awaitable[Result[NodeStateT]]]

# Windows does not interrupt a long wait for Ctrl-C.
_LONGEST_WAIT = 0.5


class SearchOptions(TypedDict, total=False):
    budget: int | None
    concurrency: int
    target_score: float | None
    checkpoint: PathLike | None
    algorithm: Algorithm[Any, Any] | None
    executor: Executor | None
    time_limit: float | None
    max_cost: float | None
    timeout: float | None
    root_state: Any
    seed: int | None
    progress: bool | None
    on_result: Callable[[Report[Any]], Any] | None


def search(
    generate: GenerateFn[NodeStateT] | Mapping[str, GenerateFn[NodeStateT]],
    **options: Unpack[SearchOptions],
) -> SearchResult[NodeStateT]:
    """Runs a search, and returns its best answer.

    Any exception that leaves, `KeyboardInterrupt` too, has the work so far as `search_result`.

    Args:
        generate: `generate(parent_state)` returns `(state, score)` or an `Outcome`. Give one
            function, or one for each action by name. They may be async.
        budget: the most calls to make, failed ones included, over all runs on a checkpoint.
        concurrency: the most calls at once.
        target_score: no call starts once a result scores this much.
        checkpoint: a file that keeps every result. If it exists, the search resumes from it.
        algorithm: any `Algorithm`. By default, `FrugalSearch()`.
        executor: where calls run, such as a process pool or Dask's `client.get_executor()`.
        time_limit: seconds after which this run returns, without waiting for running calls.
        max_cost: no call starts once the costs in `Outcome`s are expected to reach this.
        timeout: seconds after which a call counts as failed.
        root_state: the parent of a fresh draft.
        seed: makes selection repeatable.
        progress: whether to show a bar. By default, only on a terminal or in a notebook.
        on_result: called with a `Report` after each result has been stored. It may be async.
    """
    signals: queue.SimpleQueue[None] = queue.SimpleQueue()
    session = Session(generate, lambda: signals.put(None), None, **options)
    with InterruptGuard() as guard, session:
        for wait in session.waits():
            guard.allow()
            if isinstance(wait, float):
                session.workers.run_deferred()
                with suppress(queue.Empty):
                    signals.get(timeout=min(wait, _LONGEST_WAIT))
            else:
                session.workers.on_loop(wait).result()
            guard.hold()
    return session.result


async def asearch(
    generate: GenerateFn[NodeStateT] | Mapping[str, GenerateFn[NodeStateT]],
    **options: Unpack[SearchOptions],
) -> SearchResult[NodeStateT]:
    """As `search`. Async generators run on the caller's event loop, and plain ones on threads."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        # An abandoned call may end after the loop has closed.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(arrived.set)

    with Session(generate, wake, loop, **options) as session:
        for wait in session.waits():
            if isinstance(wait, float):
                timer = loop.call_later(min(wait, _LONGEST_WAIT), arrived.set)
                await arrived.wait()
                arrived.clear()
                timer.cancel()
            else:
                await wait
    return session.result

"""A call in another process, and the way back for whatever it gave.

The worker pickles the result itself. If the executor did, one bad object would break the pool.
"""

import asyncio
import pickle
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from treequest.calls.call import Call, await_result, perform
from treequest.calls.pool_workers import protect_this_worker
from treequest.calls.refusals import Refusal, refusal_of
from treequest.calls.signals import HELD
from treequest.calls.usage import NO_USAGE, Usage
from treequest.redaction import error_text, redact_message, scrub
from treequest.text import answer_text

_worker = threading.local()


class WorkerError(RuntimeError):
    """Stands for an error or a result that could not leave its worker process."""


class Reply(NamedTuple):
    pickled: bytes
    """The result and the error, of which one is `None`."""
    cost: Any
    """The explicit one, in case `pickled` does not open."""
    notes: bytes | None
    usage: Usage | None
    seconds: float | None
    refusal: Refusal | None
    traceback: str | None
    spending: tuple[float | None, float, bool, bool]
    """The meter's `needed`, `held`, `is_open_ended` and `is_starved`."""


def perform_whole(call: Call) -> None:
    if not perform(call):
        # One loop per thread, since async clients stay bound to the loop that first used them.
        if not hasattr(_worker, "loop"):
            _worker.loop = asyncio.new_event_loop()
        _worker.loop.run_until_complete(await_result(call))


def perform_remotely(call: Call, begun: Path | None) -> Reply:
    """Creating `begun` tells the parent that the call has left the queue."""
    protect_this_worker(HELD)
    if begun:
        with suppress(OSError):
            begun.touch()
    perform_whole(call)
    error, refusal, trace = call.error, None, None
    if error is not None:
        refusal, error = refusal_of(error), scrub(error)
        trace = redact_message("".join(traceback.format_exception(error)))
    cost = getattr(call.result if error is None else error, "cost", None)
    cost = cost if isinstance(cost, int | float) else None
    try:
        pickled = _pickled((call.result, error))
    except Exception as problem:
        pickled = _pickled((None, _stand_in(call.result, error, problem, cost)))
    notes = None
    with suppress(Exception):
        notes = _pickled(call.notes) if call.notes else None
    usage = None if call.usage is NO_USAGE else call.usage
    spending = call.needed, call.held, call.is_open_ended, call.is_starved
    return Reply(pickled, cost, notes, usage, call.seconds, refusal, trace, spending)


def unpack_reply(call: Call, reply: Reply) -> None:
    call.seconds = reply.seconds
    needed, held, call.is_open_ended, call.is_starved = reply.spending
    if needed is not None:
        call.need(needed)
    if reply.usage:
        call.add(reply.usage)
    call.hold(held - call.held)
    with suppress(Exception):
        call.notes = pickle.loads(reply.notes) if reply.notes else None
    try:
        call.result, call.error = pickle.loads(reply.pickled)
    except Exception as problem:
        call.error = _stand_in(None, None, problem, reply.cost)
    if call.error is not None and reply.traceback:
        # Pickling drops the chain of causes, in which a refusal may have shown.
        vars(call.error)["refusal"] = reply.refusal
        BaseException.__setattr__(call.error, "__cause__", WorkerError(reply.traceback))


def _pickled(value: Any) -> bytes:
    try:
        data = pickle.dumps(value, protocol=5)
    except Exception:
        import cloudpickle

        data = cloudpickle.dumps(value, protocol=5)
    # Many exceptions pickle, and then fail to unpickle.
    pickle.loads(data)
    return data


def _stand_in(
    result: Any, error: BaseException | None, problem: Exception, cost: float | None
) -> WorkerError:
    if error is None:
        message = f"the result cannot be sent back from its worker: {error_text(problem)}"
    else:
        message = error_text(error)
    stand_in = WorkerError(message)
    answer = result if error is None else getattr(error, "answer", None)
    vars(stand_in).update(cost=cost, answer=None if answer is None else answer_text(answer))
    return stand_in

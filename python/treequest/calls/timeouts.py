"""Which calls have run past `timeout`, and which of those have used up their `grace`."""

import math
from collections import OrderedDict
from collections.abc import Iterator

from treequest.calls.call import Call
from treequest.calls.workers import Workers

# How often to ask whether a call has left an executor's queue.
_POLL_SECONDS = 0.02


class Timeouts:
    """Each dict is in the order of its deadlines."""

    def __init__(self, timeout: float, grace: float, workers: Workers) -> None:
        self._timeout, self._grace, self._workers = timeout, grace, workers
        self._queued: OrderedDict[Call, None] = OrderedDict()
        self._due: OrderedDict[Call, float] = OrderedDict()
        self._written_off_at: OrderedDict[Call, float] = OrderedDict()

    def add(self, call: Call) -> None:
        self._queued[call] = None

    def remove(self, call: Call) -> None:
        for calls in (self._queued, self._due, self._written_off_at):
            calls.pop(call, None)

    def start_clocks(self, busy: int, now: float) -> None:
        """A call's clock starts when the call does. `busy` counts all that are out."""
        while self._queued:
            call = next(iter(self._queued))
            if not self._workers.running(call).has_begun(call, busy - len(self._queued)):
                return
            del self._queued[call]
            self._due[call] = now + self._timeout

    def newly_overdue(self, now: float) -> Iterator[Call]:
        for call in _passed(self._due, now):
            self._written_off_at[call] = now + self._grace
            yield call

    def newly_written_off(self, now: float) -> Iterator[Call]:
        return _passed(self._written_off_at, now)

    def next_check(self, now: float) -> float:
        firsts = [next(iter(it.values()), math.inf) for it in (self._due, self._written_off_at)]
        return min(*firsts, now + _POLL_SECONDS if self._queued else math.inf)

    @property
    def overdue(self) -> int:
        return len(self._written_off_at)


def _passed(deadlines: OrderedDict[Call, float], now: float) -> Iterator[Call]:
    while deadlines and next(iter(deadlines.values())) <= now:
        yield deadlines.popitem(last=False)[0]

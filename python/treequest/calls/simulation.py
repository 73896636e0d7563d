"""Workers on a simulated clock. Calls overlap in simulated time, and really run one by one."""

import heapq
import math
from collections.abc import Callable

from treequest.calls.call import Call, await_result, perform
from treequest.calls.workers import Workers, run_on_loop


class SimulatedWorkers(Workers):
    is_simulated = True

    def __init__(self, duration: Callable[[Call], float]) -> None:
        """A call is made at the moment that it returns, `duration(call)` after it started."""
        super().__init__()
        self.time = 0.0
        self.now = lambda: self.time
        self.returned: list[int] = []
        """The tickets, in the order that their calls returned."""
        self._duration = duration
        self._running: list[tuple[float, int, Call]] = []

    def start(self, call: Call) -> None:
        heapq.heappush(self._running, (self.time + self._duration(call), call.ticket, call))

    def wait(self, seconds: float) -> None:
        due = self._running[0][0] if self._running else math.inf
        if min(due, seconds) == math.inf:
            raise RuntimeError("the simulated run waits for something that never happens")
        if due - self.time > seconds:
            # Rounding must not leave the clock just short of a deadline.
            self.time = math.nextafter(self.time + seconds, math.inf)
            return
        _, ticket, call = heapq.heappop(self._running)
        self.time = max(self.time, due)
        if not perform(call):
            run_on_loop(await_result(call)).result()
        self.returned.append(ticket)
        self.arrivals.append(call)

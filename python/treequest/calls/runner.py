"""The one loop that makes calls. However it is stopped, it first stores those that are running."""

import asyncio
import inspect
import math
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor
from typing import Any

from treequest.calls.call import Call
from treequest.calls.driver import Driver, logger
from treequest.calls.limits import Limits
from treequest.calls.signals import (
    came_from_a_handler,
    die_of,
    is_asyncios,
    signal_main_thread,
    signals,
)
from treequest.calls.timeouts import Timeouts
from treequest.calls.usage import current_call
from treequest.calls.workers import LocalWorkers, Workers, run_on_loop
from treequest.errors import CheckpointError


def choose_workers(
    limits: Limits,
    executor: Executor | None,
    score_executor: Executor | None,
    loop: asyncio.AbstractEventLoop | None,
) -> Workers:
    workers: Workers
    if executor is None:
        is_untimed = limits.timeout == limits.time_limit == math.inf
        is_serial = limits.concurrency == 1 and (limits.score_concurrency or 1) == 1
        workers = LocalWorkers(loop, inline=loop is None and is_serial and is_untimed)
    else:
        from treequest.calls.executors import ExecutorWorkers

        workers = ExecutorWorkers(loop, executor, limits)
    if score_executor is not None and score_executor is not executor:
        workers.send_scoring_to(choose_workers(limits, score_executor, None, loop))
    return workers


class Runner:
    """`run` and `arun` differ only in how they wait. Both close the driver."""

    def __init__(
        self,
        driver: Driver,
        workers: Workers,
        make_room: Callable[[int], None] | None,
        stop: threading.Event | None = None,
    ) -> None:
        """With a checkpoint, `make_room` raises unless it can keep the replies of so many calls."""
        self._make_room = make_room
        self._stop_asked = stop
        self._driver, self._workers, self._limits = driver, workers, driver.limits
        timeout, grace = self._limits.timeout, self._limits.grace
        self._timeouts = Timeouts(timeout, grace, workers) if timeout < math.inf else None
        self._deadline = workers.now() + self._limits.time_limit
        self._on_time: set[Call] = set()
        self._late: set[Call] = set()
        self._elsewhere: set[Call] = set()
        """Those of both that the scorer's own workers have."""
        self._is_bounded = workers.is_bounded
        self._has_scorers = workers.scorers is not None
        self._most_calls = self._limits.concurrency + (self._limits.score_concurrency or 0)
        self._error: BaseException | None = None
        self._give_up_at: float | None = None
        """Set once the run is stopping."""
        self._signals: list[int] = []
        self._in_user_code = self._said_stalled = self._callback_failed = False
        self._outer_call = current_call()
        inherited = self._outer_call.left if self._outer_call else math.inf
        driver.run.inherit(inherited)
        self._is_capped = min(self._limits.max_cost, inherited) < math.inf
        self._grace_timer: threading.Timer | None = None

    def run(self) -> None:
        self._listen()
        try:
            for wait in self._steps():
                try:
                    if isinstance(wait, float):
                        self._workers.wait(wait)
                    else:
                        run_on_loop(wait).result()
                except BaseException as error:
                    self._interrupt(error, in_callback=not isinstance(wait, float))
        finally:
            self._finish()
            interrupt_handler = self._stop_listening()
        self._raise_what_stopped_it(interrupt_handler)

    async def arun(self) -> None:
        self._listen()
        try:
            for wait in self._steps():
                try:
                    await (self._workers.await_waking(wait) if isinstance(wait, float) else wait)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    self._interrupt(error, in_callback=not isinstance(wait, float))
        finally:
            self._finish()
            interrupt_handler = self._stop_listening()
        # The signal ends the whole program, so the loop's other searches must be stored first.
        while self._signals and signals.listeners:
            await asyncio.sleep(0.01)
        if self._signals and is_asyncios(interrupt_handler) and self._signals[0] == signal.SIGINT:
            interrupt_handler(signal.SIGINT, None)
            await asyncio.sleep(0)
        if self._signals and interrupt_handler is not signal.default_int_handler:
            self._error = asyncio.CancelledError()
        self._raise_what_stopped_it(interrupt_handler)

    def _steps(self) -> Iterator[float | Awaitable[Any]]:
        """Yields how long to wait for a waking, or something that a callback wants awaited."""
        driver, arrivals, clock = self._driver, self._workers.arrivals, self._workers.now
        stop_asked = self._stop_asked
        while True:
            try:
                now = clock()
                while arrivals:
                    self._take(arrivals.popleft(), now)
                if self._timeouts:
                    self._expire(self._timeouts, now)
                if driver.callbacks and self._commit():
                    yield from self._call_back()
                    now = clock()
                if driver.on_progress:
                    driver.on_progress()
                if self._signals or now >= self._deadline or (stop_asked and stop_asked.is_set()):
                    self._stop(None)
                self._launch(now)
                if not arrivals:
                    if (wait := self._time_to_wait(now)) is None:
                        return
                    yield wait
            except GeneratorExit:
                raise
            except BaseException as error:
                if self._give_up_at == -math.inf:
                    raise
                self._interrupt(error)

    def _launch(self, now: float) -> None:
        """A call is on disk before it is sent, so that a crash cannot hide it."""
        driver, workers, on_time = self._driver, self._workers, self._on_time
        unsent: list[Call] = []
        try:
            # A run that is stopping still scores the answers that it has paid for.
            is_stopping = self._give_up_at is not None
            while (count := len(on_time) + len(unsent)) < self._most_calls:
                has_room = not self._is_bounded or self._has_room(count)
                if not (has_room or workers.scorers) or (is_stopping and self._has_given_up(now)):
                    break
                if not (call := driver.start(now, has_room, is_stopping)):
                    break
                unsent.append(call)
                if self._has_scorers and call.role:
                    self._elsewhere.add(call)
            if self._make_room and not self._commit(len(unsent)):
                return
            unsent.reverse()
            while unsent:
                on_time.add(call := unsent[-1])
                call.outer = self._outer_call
                if self._is_capped:
                    call.allowance = driver.run.allowance(call.ticket)
                self._in_user_code = workers.is_inline
                (workers.running(call) if self._has_scorers else workers).start(call)
                self._in_user_code = False
                unsent.pop()
                if self._timeouts:
                    self._timeouts.add(call)
        finally:
            self._in_user_code = False
            for call in unsent:
                on_time.discard(call)
                self._elsewhere.discard(call)
                if call.seconds is None:
                    driver.cancel(call, now)
                elif call not in workers.arrivals:
                    workers.arrivals.append(call)

    def _has_room(self, on_time: int) -> bool:
        here = on_time - len(self._elsewhere)
        return self._workers.has_room(here + len(self._late), here)

    def _take(self, call: Call, now: float) -> None:
        self._on_time.discard(call)
        if self._elsewhere:
            self._elsewhere.discard(call)
        if self._timeouts:
            self._late.discard(call)
            self._timeouts.remove(call)
        error = call.error
        try:
            if call.needed is not None:
                self._driver.report_spending(call)
            if error is None:
                self._driver.answer(call, now)
            elif call.is_lost or _stops_the_program(error) or self._is_cancelled_with(error):
                self._driver.lose(call, now)
                self._stop(error)
            else:
                self._driver.fail(call, error, now)
        except Exception as refusal:
            self._stop(refusal)

    def _is_cancelled_with(self, error: BaseException) -> bool:
        """A loop that shuts down cancels the run and its calls together."""
        return all(isinstance(it, asyncio.CancelledError) for it in (error, self._error))

    def _expire(self, timeouts: Timeouts, now: float) -> None:
        for call in timeouts.newly_overdue(now):
            self._on_time.remove(call)
            self._late.add(call)
            self._driver.time_out(call, now)
        for call in timeouts.newly_written_off(now):
            self._driver.run.write_off(call.ticket)

    def _commit(self, new_calls: int = 0) -> bool:
        try:
            self._driver.commit()
            if new_calls and self._make_room:
                self._make_room(new_calls + len(self._on_time) + len(self._late))
        except CheckpointError as error:
            self._stop(error)
            return False
        return True

    def _call_back(self) -> Iterator[Awaitable[Any]]:
        callbacks = self._driver.callbacks
        while callbacks and not self._callback_failed:
            try:
                self._in_user_code = True
                returned = callbacks.popleft()()
            except BaseException as error:
                self._interrupt(error, in_callback=True)
                break
            finally:
                self._in_user_code = False
            if returned is not None and inspect.isawaitable(returned):
                yield returned
        callbacks.clear()

    def _has_given_up(self, now: float) -> bool:
        is_out_of_grace = self._give_up_at is not None and now >= self._give_up_at
        return is_out_of_grace or not self._limits.grace or len(self._signals) > 1

    def _time_to_wait(self, now: float) -> float | None:
        """`None` if the run is over. Overdue calls alone do not keep it going."""
        if self._give_up_at is None:
            if (until := self._driver.opens_at(now)) is None:
                return None
            until = min(until, self._deadline)
        else:
            scores_at = self._driver.run.scores_at(now)
            if self._has_given_up(now) or not (self._on_time or scores_at):
                return None
            until = min(self._give_up_at, scores_at or math.inf)
        now = self._workers.now()
        if self._timeouts:
            self._timeouts.start_clocks(len(self._on_time) + len(self._late), now)
            until = min(until, self._timeouts.next_check(now))
            if self._late and not self._on_time:
                self._explain_stall(self._timeouts.overdue)
        return float(max(until - now, 0.0))

    def _explain_stall(self, overdue: int) -> None:
        if not overdue and not self._workers.has_room(len(self._late - self._elsewhere), 0):
            raise TimeoutError(
                "every worker of the executor is stuck in a call that is overdue. To resume, run "
                "the same search with a new executor and the same checkpoint"
            )
        if overdue and not self._said_stalled:
            self._said_stalled = True
            message = "No call can start while %d are overdue. Each is written off after %g s."
            logger.warning(message, overdue, self._limits.grace)

    def _stop(self, error: BaseException | None) -> None:
        """Starts no more calls. The first error is the one that is raised at the end."""
        self._error = self._error or error
        if self._give_up_at is not None:
            return
        self._give_up_at = self._workers.now() + self._limits.grace
        running = self._on_time.difference(self._workers.arrivals.copy())
        if not (running and self._limits.grace):
            return
        how_often = ""
        if not self._signals:
            how_often = " twice"
        elif self._signals[0] == signal.SIGINT:
            how_often = " again"
        logger.warning(
            "Stopping. Waiting up to %g s for %d running call(s), which are paid for. "
            "Press Ctrl-C%s to abandon them.",
            self._limits.grace,
            len(running),
            how_often,
        )

    def _interrupt(self, error: BaseException, in_callback: bool = False) -> None:
        """Something was raised in the runner's own thread. A second time, it waits no longer."""
        self._callback_failed |= in_callback
        is_second = self._error is not None and not (in_callback and isinstance(error, Exception))
        self._stop(error)
        if is_second:
            self._give_up_at = -math.inf

    def _finish(self) -> None:
        driver, workers, now = self._driver, self._workers, self._workers.now()
        self._give_up_at = -math.inf
        try:
            while workers.arrivals:
                self._take(workers.arrivals.popleft(), now)
            for call in sorted(self._on_time, key=lambda call: call.ticket):
                driver.lose(call, now)
            for call in self._on_time | self._late:
                if call.future:
                    call.future.cancel()
            driver.note_stop(self._cause(), now)
            driver.close()
        except CheckpointError as unsaved:
            if self._error is not None and not isinstance(self._error, CheckpointError):
                self._error.add_note(f"The last results are not in the checkpoint: {unsaved}")
            self._stop(unsaved)
        except BaseException as error:
            self._stop(error)
        finally:
            workers.close()
            if workers.scorers:
                workers.scorers.close()

    def _cause(self) -> str | None:
        if isinstance(self._error, Exception):
            return "error"
        if self._error or self._signals or (self._stop_asked and self._stop_asked.is_set()):
            return "interrupted"
        return None

    def _listen(self) -> None:
        # A search inside another's call is part of that call, and is left to finish.
        is_outermost = self._outer_call is None and not self._workers.is_simulated
        if is_outermost and threading.current_thread() is threading.main_thread():
            signals.listen(self._on_signal)

    def _on_signal(self) -> None:
        self._signals.append(signals.received[-1])
        self._workers.on_signal()
        if self._workers.scorers:
            self._workers.scorers.on_signal()
        if len(self._signals) > (1 if self._in_user_code else 2):
            raise KeyboardInterrupt
        if self._in_user_code:
            # This thread is busy with the call, so another must end the wait.
            self._stop(None)
            grace = min(self._limits.grace, threading.TIMEOUT_MAX)
            self._grace_timer = threading.Timer(grace, signal_main_thread, [signal.SIGINT])
            self._grace_timer.daemon = True
            self._grace_timer.start()
        self._workers.wake()

    def _stop_listening(self) -> Any:
        if self._grace_timer:
            self._grace_timer.cancel()
        is_listening = self._on_signal in signals.listeners
        return signals.stop_listening(self._on_signal) if is_listening else None

    def _raise_what_stopped_it(self, interrupt_handler: Any) -> None:
        for number in self._signals:
            if number != signal.SIGINT or interrupt_handler == signal.SIG_DFL:
                die_of(number)
        if self._signals and not isinstance(self._error, asyncio.CancelledError):
            raise KeyboardInterrupt from self._error
        if self._error is not None:
            raise self._error


def _stops_the_program(error: BaseException) -> bool:
    """`sys.exit` in a call fails that call, unless a signal handler made it."""
    if isinstance(error, SystemExit):
        return came_from_a_handler(error)
    return not isinstance(error, Exception | asyncio.CancelledError)

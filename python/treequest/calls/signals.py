"""Holds Ctrl-C, SIGTERM and SIGHUP back until the calls that are running have been stored."""

import _thread
import asyncio
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

HELD = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Signals:
    """There is one, which all the runs of the main thread share."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self.listeners: list[Callable[[], None]] = []
        self._replaced: dict[int, Any] = {}

    def listen(self, listener: Callable[[], None]) -> None:
        """`listener` runs inside the handler. A user's own handlers are left alone."""
        if not self.listeners:
            self.received = []
            for number in HELD:
                if _is_default(signal.getsignal(number)):
                    self._replaced[number] = signal.signal(number, self._handle)
        self.listeners.append(listener)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        # Only Ctrl-C hurries a stop. A closing terminal or a supervisor may repeat the others.
        if number == signal.SIGINT or not self.received:
            self.received.append(number)
            for listener in list(self.listeners):
                listener()

    def stop_listening(self, listener: Callable[[], None]) -> Any:
        """The last listener to leave is given the handler that Ctrl-C had."""
        self.listeners.remove(listener)
        return None if self.listeners else self.restore().get(signal.SIGINT)

    def restore(self) -> dict[int, Any]:
        replaced, self._replaced = self._replaced, {}
        for number, handler in replaced.items():
            if signal.getsignal(number) == self._handle:
                signal.signal(number, handler)
        return replaced

    def forget(self) -> None:
        """A forked child must die of these signals as usual."""
        self.restore()
        self.listeners, self.received = [], []


signals = _Signals()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=signals.forget)


def _is_default(handler: Any) -> bool:
    return handler in (signal.SIG_DFL, signal.default_int_handler) or is_asyncios(handler)


def is_asyncios(handler: Any) -> bool:
    """`asyncio.run` sets a handler for Ctrl-C that cancels the main task."""
    method = handler.func if isinstance(handler, partial) else None
    return isinstance(getattr(method, "__self__", None), asyncio.Runner)


def die_of(number: int) -> None:
    """Lets a signal that was held back have its usual effect."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    signal.raise_signal(number)
    # The first process of a container is immune to it.
    raise SystemExit(128 + number)


def signal_main_thread(number: int) -> None:
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        _thread.interrupt_main(signal.Signals(number))


def came_from_a_handler(error: BaseException) -> bool:
    """Whether a signal handler raised it, in the middle of whatever code was running."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(it, "func", it), "__code__", None) for it in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))

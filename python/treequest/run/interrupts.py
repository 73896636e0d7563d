"""Holds Ctrl-C back while a result is half recorded."""

import signal
import threading
from types import FrameType, TracebackType


class InterruptGuard:
    """Inside the guard, Ctrl-C takes effect between `allow` and `hold`, or when pressed twice."""

    def __init__(self) -> None:
        self._allowed = self._pending = self._installed = False

    def __enter__(self) -> "InterruptGuard":
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._handle)
            self._installed = True
        return self

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._allowed or self._pending:
            self._allowed = self._pending = False
            raise KeyboardInterrupt
        self._pending = True

    def allow(self) -> None:
        if self._pending:
            self._handle(signal.SIGINT, None)
        self._allowed = True

    def hold(self) -> None:
        self._allowed = False

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        if self._installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._pending and kind is None:
            raise KeyboardInterrupt

"""Who waits when a request fails. The SDK never does, so that retries do not multiply."""

import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from treequest import _core
from treequest.calls.refusals import Refusal
from treequest.calls.usage import current_call

logger = logging.getLogger("treequest.llm")

LONGEST_WAIT = 600.0

is_scoring: ContextVar[bool] = ContextVar("is_scoring", default=False)
_urls_that_answered: set[str] = set()
# Not the global generator, which a user may have seeded.
_chance = random.SystemRandom()


@contextmanager
def scoring() -> Iterator[None]:
    """Marks the block as scoring an answer, which would be lost if the call were started again."""
    token = is_scoring.set(True)
    try:
        yield
    finally:
        is_scoring.reset(token)


class Retries:
    """The attempts at one request."""

    def __init__(self, model: str, url: str, max_retries: int) -> None:
        self._model, self._url = model, url
        self._retries_left = max_retries
        self._attempt = 0
        self._give_up_at: float | None = None

    def answered(self) -> None:
        _urls_that_answered.add(self._url)

    def delay_after(self, refusal: Refusal | None) -> float | None:
        """The seconds to wait before another attempt, or None to raise the failure."""
        self._attempt += 1
        delay = _core.backoff_seconds(self._attempt, refusal.retry_after if refusal else None)
        # Calls that were refused together should not all come back together.
        delay *= _chance.uniform(1, 1.5)
        call = current_call()
        if refusal and call is not None:
            if not (call.usage.calls or is_scoring.get()):
                # Nothing is lost yet, and the search paces all the calls of this action together.
                return None
            if not refusal.unreachable or self._url in _urls_that_answered:
                return self._wait_to_keep_the_answer(delay)
        self._retries_left -= 1
        return delay if self._retries_left >= 0 and delay <= LONGEST_WAIT else None

    def _wait_to_keep_the_answer(self, delay: float) -> float | None:
        if self._give_up_at is None:
            self._give_up_at = time.monotonic() + LONGEST_WAIT
            _announce(self._model)
        return delay if time.monotonic() + delay <= self._give_up_at else None


_announced_at: dict[str, float] = {}


def _announce(model: str) -> None:
    """Once a minute, however many calls are waiting."""
    now = time.monotonic()
    if now >= _announced_at.get(model, now - 60) + 60:
        _announced_at[model] = now
        logger.warning("%s is busy. Calls that hold a paid answer wait up to ten minutes.", model)

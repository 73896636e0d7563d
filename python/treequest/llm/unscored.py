"""Answers that were paid for but not scored, and their way back from a worker process."""

import uuid
from typing import Any
from weakref import WeakValueDictionary

# The tag of a shelf, and of an answer on it.
Receipt = tuple[str, str]

_shelves: "WeakValueDictionary[str, Shelf]" = WeakValueDictionary()


class Shelf:
    """A copy in another process starts empty, and shares the original's tag."""

    def __init__(self, tag: str | None = None) -> None:
        self.answers: dict[str, Any] = {}
        self._tag = tag or uuid.uuid4().hex
        _shelves.setdefault(self._tag, self)

    def put(self, answer: Any) -> Receipt:
        receipt = self._tag, uuid.uuid4().hex
        self.answers[receipt[1]] = answer
        return receipt

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, (self._tag,)


class ScorerError(RuntimeError):
    """A refiner's scorer failed. `answer` is the `Answer`, with no score, and `cost` its cost."""

    def __init__(self, message: str, answer: Any, cost: float, receipt: Receipt) -> None:
        super().__init__(message)
        self.answer, self.cost, self._receipt = answer, cost, receipt
        # This error is all that a worker sends back, so unpickling it shelves the answer at home.
        if shelf := _shelves.get(receipt[0]):
            shelf.answers[receipt[1]] = answer

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.answer, self.cost, self._receipt), vars(self)

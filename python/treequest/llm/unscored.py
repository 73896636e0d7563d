"""Answers on which the scorer failed, and their way back from a worker process."""

import uuid
from typing import Any
from weakref import WeakValueDictionary

# The tag of a list, and of an answer in it.
Tags = tuple[str, str]

_lists: "WeakValueDictionary[str, UnscoredAnswers]" = WeakValueDictionary()


class UnscoredAnswers:
    """A copy in another process starts empty, and shares the original's tag."""

    def __init__(self, tag: str | None = None) -> None:
        self.by_tag: dict[str, Any] = {}
        self._tag = tag or uuid.uuid4().hex
        _lists.setdefault(self._tag, self)

    def add(self, answer: Any) -> Tags:
        tags = self._tag, uuid.uuid4().hex
        self.by_tag[tags[1]] = answer
        return tags

    def __reduce__(self) -> tuple[Any, ...]:
        return UnscoredAnswers, (self._tag,)


class ScorerError(RuntimeError):
    """A refiner's scorer failed. `answer` is the `Answer`, with no score, and `cost` its cost."""

    def __init__(self, message: str, answer: Any, cost: float | None, tags: Tags) -> None:
        super().__init__(message)
        self.answer, self.cost, self._tags = answer, cost, tags
        # This error is all that a worker sends back, so unpickling it lists the answer at home.
        if answers := _lists.get(tags[0]):
            answers.by_tag[tags[1]] = answer

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.answer, self.cost, self._tags), vars(self)

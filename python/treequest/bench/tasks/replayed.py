"""Tasks that replay a real search, from a published record or from a checkpoint."""

import random
from dataclasses import dataclass
from functools import lru_cache, partial
from statistics import fmean
from typing import Any

from treequest import _core
from treequest.bench.tasks.task import Generators, Task
from treequest.calls.outcome import Outcome
from treequest.store.database import PathLike, file_path, is_sqlite
from treequest.store.reading import load_text


def recorded(path: PathLike, task: Any = None) -> Task:
    """A task that replays the calls of a real search, so that comparing algorithms on it is free.

    A search's result is the rank of its best score among the recorded scores, from 0 to 1.

    >>> import random, treequest as tq
    >>> from treequest import bench
    >>> def generate(parent):
    ...     quality = (parent or 0) + random.gauss(0, 1)
    ...     return quality, quality
    >>> _ = tq.search(generate, budget=200, checkpoint="walk.db", task="walk")
    >>> tasks = {"walk": bench.recorded("walk.db")}
    >>> result = bench.compare(["frugal", "repeated"], tasks, budget=50, seeds=20, workers=1)
    >>> result.saving("walk", "frugal", "repeated") > 1
    True

    Args:
        path: a checkpoint, or a record in JSON. No pickle runs.
        task: picks one search from a checkpoint that has several.
    """
    file = file_path(path)
    try:
        if is_sqlite(file):
            return replay_search(load_text(file, task)[1].tree)
        if task is not None:
            raise ValueError(f"task={task!r} picks from a checkpoint, and this is not one")
        return _replay(file.read_text("utf-8"), [])
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _replay(text: str, start: list[tuple[int, float | None]]) -> Task:
    replay = _parse(text)
    source = _Source(text)
    noisy_range = replay.noisy_range or ()
    scores = [*replay.scores, *noisy_range, *(score for _, score in start if score is not None)]
    return Task(
        source.generators,
        price=fmean(replay.prices) if replay.prices else None,
        score_range=(min(0.0, *scores), max(1.0, *scores)),
        start=start,
        rank=source.rank,
        rescore=source.rescore if noisy_range else None,
        true_score=source.true_score if noisy_range else None,
    )


_parse = lru_cache(maxsize=16)(_core.Replay)


@dataclass(frozen=True, repr=False)
class _Source:
    """A record as text, which can be sent to another process."""

    text: str

    def rank(self, score: float) -> float:
        return _parse(self.text).rank(score)

    def generators(self, rng: random.Random) -> Generators:
        replay = _parse(self.text)

        def generate(action: int, parent: int | None) -> Outcome[int]:
            return Outcome(*replay.call(parent, action, rng.getrandbits(64)))

        return {name: partial(generate, action) for action, name in enumerate(replay.actions)}

    def rescore(self, rng: random.Random, state: int) -> Outcome[int]:
        return Outcome(*_parse(self.text).measure(state, rng.getrandbits(64)))

    def true_score(self, state: int) -> float | None:
        return _parse(self.text).true_score(state)


def replay_search(tree: _core.Tree[Any]) -> Task:
    """Replays start where the search started."""
    return _replay(*_core.record_of(tree))

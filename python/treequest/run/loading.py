"""A dataset's or an experiment's result, from its checkpoint alone."""

import ast
from contextlib import suppress
from typing import Any

from treequest._core import LongText, Summary
from treequest.algos.state import SearchState
from treequest.errors import CheckpointError
from treequest.redaction import redact
from treequest.run.curves import Entry
from treequest.run.dataset import DatasetResult
from treequest.run.experiment import Experiment
from treequest.run.result import result_of
from treequest.store.database import PathLike
from treequest.store.following import FollowedSearch, Follower
from treequest.store.tasks import content_key


def load_results(path: PathLike, task: Any = None) -> Any:
    """The `DatasetResult` or the `Experiment` in a checkpoint, with each answer as its text.

    It needs no generators and runs no pickle. `task` is the one that the run was given, and by
    default that of the latest. A run that is still going, or was killed, has no `stop_reason`.

    >>> import treequest as tq
    >>> problems = {1: lambda parent: ("one", 0.5), 2: lambda parent: ("two", 1.0)}
    >>> _ = tq.search_many(problems, budget=2, checkpoint="numbers.db")
    >>> loaded = tq.load_results("numbers.db")
    >>> loaded[2].best_state, loaded.curve().mean[-1], loaded.stop_reason
    ('two', 0.75, 'budget')
    """
    file = Follower(path)
    if not (searches := dataset_in(file, task)):
        raise CheckpointError(f"checkpoint {file.path} has no dataset with task={task!r:.60}")
    results = {}
    for search in searches:
        reason = search.about.get("stop_reason")
        if reason is None and summary_of(search, file.alive).solved:
            reason = "target_score"
        for node in search.tree.get_nodes():
            if isinstance(node.state, LongText):
                node.state = str(node.state)
        state = SearchState(search.tree)
        results[name_of(search)] = result_of(state, search.tree, reason, file.alive)
    run: Any = latest(searches).about
    dataset = DatasetResult(results, run.get("run_stop_reason"), {}, run.get("target_score"))
    return Experiment(dataset) if "arm" in run else dataset


def describe_name(name: Any, task: Any) -> dict[str, Any]:
    """What a checkpoint notes of a problem, for `name_of` and `dataset_in`."""
    about: dict[str, Any] = {}
    if task is not None:
        about["dataset"] = content_key(task)
    if isinstance(name, Entry):
        about["arm"] = [name.algorithm, name.seed]
        name = name.problem
    return about | {"name": redact(repr(name))}


def name_of(search: FollowedSearch) -> Any:
    """The name that its problem was given, or that name's text if it is no literal."""
    name = search.about.get("name", search.task)
    with suppress(KeyError, ValueError, SyntaxError):
        name = ast.literal_eval(search.about["name"])
    if "arm" in search.about:
        algorithm, seed = search.about["arm"]
        return Entry(algorithm, seed, name)
    return name


def dataset_in(file: Follower, task: Any = None) -> list[FollowedSearch]:
    """The searches that belong with the one that was run last, of this task if one is given."""
    searches = list(file.searches.values())
    if task is not None:
        key = content_key(task)
        searches = [search for search in searches if search.about.get("dataset") == key]
    kind = _kind(latest(searches)) if searches else None
    return [search for search in searches if _kind(search) == kind]


def _kind(search: FollowedSearch) -> object:
    return search.about.get("dataset"), "arm" in search.about


def latest(searches: list[FollowedSearch]) -> FollowedSearch:
    return max(searches, key=lambda search: search.about.get("run_started_at", 0))


def summary_of(search: FollowedSearch, is_running: bool) -> Summary:
    return Summary(search.tree, search.about.get("target_score"), is_running)

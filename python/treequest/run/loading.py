"""A dataset's or an experiment's result, from its checkpoint alone."""

import ast
from contextlib import suppress
from operator import attrgetter
from typing import Any

from treequest._core import Summary
from treequest.run.curves import Entry
from treequest.store.following import FollowedSearch, Follower


def name_of(search: FollowedSearch) -> Any:
    """The name that its problem was given, or that name's text if it is no literal."""
    name = search.task
    with suppress(KeyError, ValueError, SyntaxError):
        name = ast.literal_eval(search.about["name"])
    if "arm" in search.about:
        return Entry(*search.about["arm"], name)
    return name


def summary_of(search: FollowedSearch, is_running: bool) -> Summary:
    return Summary(search.tree, search.about.get("target_score"), is_running)


def latest(file: Follower) -> FollowedSearch:
    """The one written last, whose notes on its run are the newest."""
    return max(file.searches.values(), key=attrgetter("position"))

"""Runs a workflow on the runner."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

from treequest.calls.limits import Limits
from treequest.calls.usage import current_call
from treequest.run.options import Options
from treequest.run.session import Session
from treequest.store.database import PathLike
from treequest.thoughts.driver import WorkflowDriver
from treequest.thoughts.workflow import Workflow


class WorkflowOptions(TypedDict, total=False):
    """They mean what they do in `treequest.search`."""

    budget: int | None
    max_cost: float | None
    time_limit: float | None
    grace: float
    executor: Executor | None
    checkpoint: PathLike | None
    task: Any
    progress: bool | None


def run_workflow(function: str, workflow: Workflow, options: Mapping[str, Any]) -> Any:
    """`function` is the one that the user called."""
    return _session(function, workflow, options).run()


async def arun_workflow(function: str, workflow: Workflow, options: Mapping[str, Any]) -> Any:
    return await _session(function, workflow, options).arun()


def _session(function: str, workflow: Workflow, given: Mapping[str, Any]) -> Session:
    options = Options.check(function, given, WorkflowOptions.__annotations__)
    options = replace(options, limits=Limits.check({**given, "concurrency": workflow.concurrency}))
    if options.progress is None and current_call() is not None:
        options = replace(options, progress=False)
    return Session(options, partial(WorkflowDriver, workflow, options))

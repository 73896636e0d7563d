"""Whatever stops a workflow, the exception carries what was already paid for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from treequest.redaction import error_text, scrub


class WorkflowError(RuntimeError):
    """A workflow stopped early. `result` holds its work so far; pass that as `resume=`."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


@contextmanager
def keeping(activity: str, result_so_far: Callable[[], Any]) -> Iterator[None]:
    """Turns an error into a `WorkflowError`. Ctrl-C stays what it is, and gains a `result`."""
    try:
        yield
    except BaseException as error:
        advice = "The work so far is in this exception's `result`; pass that as resume= to go on."
        if not isinstance(error, Exception):
            vars(error)["result"] = result_so_far()
            error.add_note(advice)
            raise
        message = f"{activity} failed with {error_text(error)}\n{advice}"
        raise WorkflowError(message, result_so_far()) from scrub(error)

"""Asking for JSON in the strictest way that a server takes."""

import re
from typing import Any

from treequest.llm import strict
from treequest.llm.errors import ModelError, RefusalError

_REJECTING_STATUSES = (400, 404, 405, 415, 422, 500, 501)
_ABOUT_FORMATS = re.compile(
    r"response.?format|schema|json.?(?:object|mode)|structured.?output|grammar|failed_generation"
    r"|handle the requested parameters",
    re.IGNORECASE,
)
_ABOUT_ONE_SCHEMA = re.compile(
    "invalid (?:json.)?schema|keyword|propert|grammar|failed_generation", re.IGNORECASE
)

# The first format that worked, by a model's tag and a schema's name (or None for all schemas).
# It is kept here since a worker unpickles its model anew for each call.
_first_accepted: dict[tuple[str, str | None], int] = {}


class Formats:
    """A schema, then plain JSON mode, then only the prompt. A rejected request is not billed."""

    def __init__(self, model_tag: str, name: str, schema: strict.Schema, enforce: bool) -> None:
        self._steps: list[dict[str, Any]] = [
            {"response_format": strict.response_format(name, schema)},
            {"response_format": {"type": "json_object"}},
            {},
        ]
        self._for_all, self._for_this = (model_tag, None), (model_tag, name)
        known = max(_first_accepted.get(key, 0) for key in (self._for_all, self._for_this))
        self._step = known if enforce else len(self._steps) - 1
        self._rejections: list[str] = []

    @property
    def options(self) -> dict[str, Any]:
        return self._steps[self._step]

    def step_down(self, error: ModelError) -> bool:
        """Moves to the next format, if `error` rejects this one."""
        if not self.options or isinstance(error, RefusalError):
            return False
        if error.status not in _REJECTING_STATUSES or not _ABOUT_FORMATS.search(str(error)):
            return False
        self._rejections.append(str(error))
        self._step += 1
        return True

    def accepted(self) -> None:
        """Only now is it sure that the format was at fault, and not the rest of the request."""
        if self._rejections:
            only_this = any(map(_ABOUT_ONE_SCHEMA.search, self._rejections))
            _first_accepted[self._for_this if only_this else self._for_all] = self._step

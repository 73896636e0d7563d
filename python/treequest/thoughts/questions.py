"""A question to a model, as a call that any worker can make."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from treequest.calls.usage import add_notes
from treequest.llm.protocol import Model
from treequest.llm.strict import json_schema
from treequest.store.tasks import content_key
from treequest.thoughts.workflow import then


def describe_model(llm: Model) -> list[str | None]:
    """What tells it from another model in every process."""
    words = (getattr(llm, name, None) for name in ("name", "system"))
    return [it if isinstance(it, str) else None for it in words]


@dataclass(frozen=True)
class Question:
    """Given a prompt, it returns the reply's fields. A user's own model may be async, or give a
    dict to be validated."""

    llm: Model
    schema: type[BaseModel] | Callable[[], type[BaseModel]]
    """A schema made at run time does not pickle, so the function that makes it stands in."""
    returns_instance: bool = False

    def _schema(self) -> type[BaseModel]:
        return self.schema if isinstance(self.schema, type) else self.schema()

    @cached_property
    def _identity(self) -> str:
        return content_key([describe_model(self.llm), json_schema(self._schema())])

    def key(self, prompt: str, *labels: object) -> str:
        """Another model, schema or prompt has another key, and so never gets a stored reply."""
        return content_key([self._identity, prompt, *labels])

    def __call__(self, prompt: str) -> Any:
        add_notes(prompt=prompt)
        return then(self.llm.json(prompt, self._schema()), self._read)

    def _read(self, reply: Any) -> Any:
        checked = self._schema().model_validate(reply)
        fields = checked.model_dump(by_alias=True)
        add_notes(reply=fields)
        return checked if self.returns_instance else fields

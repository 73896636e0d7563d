"""What the workflows ask of a model."""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

SchemaT = TypeVar("SchemaT", bound="BaseModel")


class Model(Protocol):
    """Several threads may call at once. Refiners use only `text`, and workflows only `json`."""

    def text(self, prompt: str) -> str:
        """The reply to `prompt`."""

    def json(self, prompt: str, schema: type[SchemaT]) -> SchemaT:
        """The reply to `prompt`, as an instance of the pydantic model `schema`."""


def check_model(name: str, llm: Any, method: str) -> None:
    # The value is not shown: a misplaced argument could be a key.
    if isinstance(llm, type) or not callable(getattr(llm, method, None)):
        raise TypeError(
            f"{name} must be a model with a `{method}` method, such as ChatModel('name'), "
            f"not an object of type {type(llm).__name__}"
        )

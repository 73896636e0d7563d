"""Users' states as text, as pages show them and checkpoints store them."""

import dataclasses
from typing import Any


def state_text(state: Any) -> str:
    """Text stays as it is, and a record shows one field a line, so that newlines survive."""
    if type(state) is str:
        return state
    try:
        fields = _fields(state)
        if not fields:
            return str.__str__(state) if isinstance(state, str) else repr(state)
        return "\n".join(map(_field_text, fields))
    except Exception as error:
        return f"<{type(state).__name__} whose repr raised {type(error).__name__}>"


def _fields(state: Any) -> list[tuple[Any, Any]] | None:
    """What the class keeps out of its `repr`, such as a key or a client, is left out here too."""
    if type(state) in (float, int, tuple, list):
        return None
    if isinstance(state, dict):
        return list(state.items())
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        # `dataclass` wraps the repr that it generates. A hand-written one is the author's choice.
        if not hasattr(type(state).__repr__, "__wrapped__"):
            return None
        return [(it.name, getattr(state, it.name)) for it in dataclasses.fields(state) if it.repr]
    if getattr(type(state).__repr__, "__module__", "").startswith("pydantic"):
        return list(state.__repr_args__())
    return None


def _field_text(field: tuple[Any, Any]) -> str:
    name, value = field
    text = value if isinstance(value, str) else repr(value)
    return f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"

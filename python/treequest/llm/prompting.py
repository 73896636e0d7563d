"""Prompt templates. They are filled in one pass, so what goes in is never read as a template."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

from treequest import _checks


def check_filled(name: str, value: Any) -> str:
    text = _checks.text(name, value)
    if not text.strip():
        raise ValueError(f"{name} must not be empty")
    return text


def check_template(
    name: str, template: Any, required: Sequence[str], optional: Sequence[str] = ()
) -> str:
    """Finds now the mistakes that `str.format` would find only after calls were paid for."""
    text = _checks.text(name, template)
    known = [*required, *optional]
    try:
        used = {field for _, field, _, _ in Formatter().parse(text) if field is not None}
        if unknown := sorted(used.difference(known)):
            raise ValueError(f"{{{unknown[0]}}} is unknown")
        if missing := [field for field in required if field not in used]:
            raise ValueError(f"{{{missing[0]}}} is missing")
        text.format_map(dict.fromkeys(known, ""))
    except (ValueError, LookupError) as error:
        fields = ", ".join(f"{{{field}}}" for field in known)
        raise ValueError(
            f"{name}: {error}. Its fields are {fields}; write a literal brace twice"
        ) from None
    return text


def encodable(text: str) -> str:
    """Replaces lone surrogates, which undecodable output leaves and no request can carry."""
    return text if text.isascii() else text.encode(errors="replace").decode()

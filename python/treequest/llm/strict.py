"""A pydantic model as a `response_format`, within OpenAI's rules for strict schemas.

The rules: https://developers.openai.com/api/docs/guides/structured-outputs#supported-schemas
A constraint that they do not list is left out here, and checked when the reply is validated.
"""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

_SUPPORTED = {
    *("type", "description", "enum", "const", "pattern", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def json_schema(model: Any) -> Schema:
    """The model's whole schema, with an object at its root."""
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise TypeError(f"schema must be a subclass of pydantic.BaseModel, not {model!r}")
    schema = model.model_json_schema()
    # A recursive model is only a reference to its own definition, which older pydantic wraps.
    if len(schema.get("allOf", ())) == 1:
        schema.update(schema.pop("allOf")[0])
    if reference := schema.pop("$ref", None):
        schema.update(schema["$defs"][reference.rpartition("/")[2]])
    if schema.get("type") != "object":
        raise TypeError(f"{model.__name__} must describe an object; put its value in a field")
    return schema


def response_format(name: str, schema: Schema) -> dict[str, Any]:
    """Strict where the rules allow, since a server rejects a strict schema that breaks them."""
    size = _Size()
    try:
        narrowed = _narrow(schema, size)
        strict = size.is_allowed() and _depth(narrowed, narrowed, {}) <= 10
    except _InexpressibleError:
        strict = False
    name = re.sub("[^a-zA-Z0-9_-]", "_", name)[:64]
    described = {"name": name, "strict": strict, "schema": narrowed if strict else schema}
    return {"type": "json_schema", "json_schema": described}


class _InexpressibleError(Exception):
    """Strict schemas have no way to say this: free keys, a tuple, or a value of any type."""


@dataclass
class _Size:
    properties: int = 0
    enum_values: int = 0
    characters: int = 0
    has_long_enum: bool = False

    def count(self, node: Schema) -> None:
        values = node.get("enum", [])
        enum_length = sum(len(str(value)) for value in values)
        names = [*node.get("properties", ()), *node.get("$defs", ()), str(node.get("const", ""))]
        self.properties += len(node.get("properties", ()))
        self.enum_values += len(values)
        self.characters += enum_length + sum(map(len, names))
        self.has_long_enum |= len(values) > 250 and enum_length > 15_000

    def is_allowed(self) -> bool:
        fits = self.properties <= 5000 and self.enum_values <= 1000 and self.characters <= 120_000
        return fits and not self.has_long_enum


def _narrow(node: Any, size: _Size) -> Schema:
    if not isinstance(node, dict) or "prefixItems" in node or len(node.get("allOf", ())) > 1:
        raise _InexpressibleError
    if "allOf" in node:
        return _narrow(node["allOf"][0], size)
    if "$ref" in node:
        return {"$ref": node["$ref"]}
    size.count(node)
    narrowed = {key: value for key, value in node.items() if key in _SUPPORTED}
    if node.get("format") in _FORMATS:
        narrowed["format"] = node["format"]
    if options := node.get("anyOf") or node.get("oneOf"):
        narrowed["anyOf"] = [_narrow(option, size) for option in options]
    elif "type" not in node:
        raise _InexpressibleError
    if node.get("type") == "array":
        narrowed["items"] = _narrow(node.get("items"), size)
    for group in ("properties", "$defs"):
        if group in node:
            narrowed[group] = {name: _narrow(part, size) for name, part in node[group].items()}
    if node.get("type") == "object":
        if "properties" not in node:
            raise _InexpressibleError
        narrowed.update(required=list(node["properties"]), additionalProperties=False)
    return narrowed


def _depth(node: Schema, root: Schema, known: dict[str, int]) -> int:
    """Levels of nested objects. Recursion is allowed, so a way back adds none."""
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        if name not in known:
            known[name] = 0
            known[name] = _depth(root.get("$defs", {}).get(name, {}), root, known)
        return known[name]
    parts = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    parts += [node["items"]] if "items" in node else []
    return ("properties" in node) + max((_depth(part, root, known) for part in parts), default=0)

"""OpenAI's documented rules for strict schemas, as a check that shares no code with ours.

https://developers.openai.com/api/docs/guides/structured-outputs#supported-schemas
"""

import re

ANYWHERE = {"type", "description", "enum", "const", "anyOf", "$defs"}
BOUNDS = {"multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
BY_TYPE = {
    "string": {"pattern", "format"},
    "number": BOUNDS,
    "integer": BOUNDS,
    "array": {"items", "minItems", "maxItems"},
    "object": {"properties", "required", "additionalProperties"},
}
FORMATS = "date-time time date duration email hostname ipv4 ipv6 uuid"


def broken_rules(form):
    broken = list(_check(form["schema"]))
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", form["name"]):
        broken.append("the name")
    if form["schema"].get("type") != "object" or "anyOf" in form["schema"]:
        broken.append("the root is no object")
    return broken


def _check(node):
    allowed = {"$ref"} if "$ref" in node else ANYWHERE | BY_TYPE.get(node.get("type"), set())
    yield from (f"the keyword {key}" for key in node.keys() - allowed)
    if not node.keys() & {"type", "anyOf", "$ref"}:
        yield "no type"
    if node.get("format", "date") not in FORMATS.split():
        yield "the format"
    if node.get("type") == "object":
        if node.get("additionalProperties") is not False:
            yield "additional properties"
        if set(node.get("required", ())) != set(node.get("properties", ())):
            yield "an optional property"
    parts = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    parts += node.get("anyOf", [])
    parts += [node.get("items", {})] if node.get("type") == "array" else []
    for part in parts:
        yield from _check(part)

"""What a user's function carries besides its argument. The question is often there, and not in the
root, so a checkpoint needs it to keep two questions apart."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from treequest.redaction import redact
from treequest.thoughts.functions import ModelFunction

_MOST_ITEMS = 1000
_DEEPEST = 3


def captures(function: Any) -> dict[str, Any]:
    """By name: the variables and defaults that it reads, and the text in its code. Those of the
    functions of its own module that it calls are included."""
    found: dict[str, Any] = {}
    waiting, seen = [function], {id(function)}
    module = None
    while waiting:
        current = waiting.pop()
        if isinstance(current, FunctionType):
            module = module or current.__module__
            if current.__module__ != module:
                continue
        for name, value in _parts(current):
            if isinstance(value, type | ModuleType) or id(value) in seen:
                continue
            if callable(value) and not isinstance(value, ModelFunction):
                seen.add(id(value))
                waiting.append(value)
            else:
                found[name if name not in found else f"{name} ({len(found)})"] = value
    return found


def _parts(function: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(function, partial):
        yield "function", function.func
        yield from (("argument", value) for value in function.args)
        yield from function.keywords.items()
    elif isinstance(function, MethodType):
        yield "method", function.__func__
        yield from getattr(function.__self__, "__dict__", {}).items()
    elif isinstance(function, FunctionType):
        yield from _variables(function)
    elif inspect.isbuiltin(function):
        yield "table", function.__self__
    else:
        yield "method", type(function).__call__
        yield from getattr(function, "__dict__", {}).items()


def _variables(function: FunctionType) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    if hasattr(function, "__wrapped__"):
        yield "function", function.__wrapped__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            yield name, cell.cell_contents
    positional = reversed(code.co_varnames[: code.co_argcount])
    yield from zip(positional, reversed(function.__defaults__ or ()), strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    codes = [code]
    for code in codes:
        codes += [it for it in code.co_consts if isinstance(it, CodeType)]
        yield from (
            ("text", it) for it in code.co_consts if is_prose(it) and it != function.__doc__
        )
        scope = function.__globals__
        yield from ((name, scope[name]) for name in code.co_names if name in scope)


def is_prose(value: Any) -> bool:
    """A question or a prompt, as opposed to a switch or a file's name."""
    return isinstance(value, str) and len(value.split(maxsplit=1)) > 1


def plain_data(value: Any, depth: int = 0) -> list[Any]:
    """The text and numbers near the top of a value. Private attributes and API keys are left out,
    since they can differ between two runs of one question."""
    if isinstance(value, str):
        return [redact(value)]
    if isinstance(value, bytes | int | float):
        return [value]
    if depth == _DEEPEST or callable(value) or isinstance(value, ModuleType):
        return []
    parts: Iterable[Any]
    if isinstance(value, Set):
        parts = sorted((it for it in value if isinstance(it, str | int | float)), key=repr)
    elif isinstance(value, Mapping):
        parts = chain.from_iterable(value.items())
    elif isinstance(value, list | tuple):
        parts = value
    elif hasattr(type(value), "tolist"):  # An array, or a row of a table.
        parts = [value.tolist()] if getattr(value, "size", 0) <= _MOST_ITEMS else ()
    else:
        parts = (it for name, it in getattr(value, "__dict__", {}).items() if name[:1] != "_")
    return [it for part in list(islice(parts, _MOST_ITEMS)) for it in plain_data(part, depth + 1)]

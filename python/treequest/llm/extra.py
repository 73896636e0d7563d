"""Names that need the `llm` extra load on first use, so that the others work without it."""

import importlib
from collections.abc import Callable
from typing import Any

_EXTRA = ("httpx2", "pydantic", "genai_prices")
_INSTALL = 'pip install openai pydantic genai-prices "pydantic-ai-slim[anthropic,google,openai]"'


def on_first_use(package: str, names_by_module: dict[str, list[str]]) -> Callable[[str], Any]:
    """A `__getattr__` for `package`."""
    modules = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        try:
            return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)
        except ModuleNotFoundError as error:
            missing = (error.name or "").partition(".")[0]
            if missing not in _EXTRA:
                raise
            advice = f"install what models need with: {_INSTALL}"
            message = f"{package}.{name} needs the package {missing}; {advice}"
            raise ModuleNotFoundError(message, name=missing) from None

    return load

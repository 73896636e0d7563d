"""Every public function, class and method has a docstring with an example, and the examples run."""

import doctest
import functools
import importlib
import inspect
import pkgutil

import pytest

import treequest as tq
from llm.fixtures import server  # noqa: F401
from support import need_program, need_sandbox

MODULES = [
    it.name
    for it in pkgutil.walk_packages(tq.__path__, "treequest.")
    if "__" not in it.name
    and ">>>" in (it.module_finder.find_spec(it.name).loader.get_source(it.name) or "")
]
USE_THE_SANDBOX = {f"treequest.code.{name}" for name in ("agents", "project", "sandbox", "scorers")}
PUBLIC = ["", ".bench", ".code", ".llm", ".store", ".thoughts", ".vis"]
NEED_NO_EXAMPLE = {
    # Users get these back, so the example is on the function that returns them.
    *("Comparison", "Curve", "Evaluation", "Report", "Run"),
    *("EdgeSnapshot", "NodeSnapshot", "TrialSnapshot", "VisualizationSnapshot"),
    # Its docstring is sent to the model, as part of the schema.
    "Conclusion",
    # Users implement these, as the examples of `refiner`, `judge` and `register_adapter` do.
    *("Model", "VisualizerAdapter"),
}


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.usefixtures("server")
def test_examples_run(name, tmp_path, monkeypatch):
    if name in USE_THE_SANDBOX:
        need_sandbox()
    if name.endswith("graphviz_renderer"):
        need_program("dot")
    monkeypatch.chdir(tmp_path)
    assert not doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS).failed


@pytest.mark.parametrize("package", PUBLIC)
def test_everything_public_has_an_example(package):
    module = importlib.import_module(f"treequest{package}")
    lacking = []
    for name in module.__all__:
        it = getattr(module, name)
        if not is_ours(it):
            continue
        assert it.__doc__, name
        if name in NEED_NO_EXAMPLE or (inspect.isclass(it) and issubclass(it, BaseException)):
            continue
        lacking += [name] * (">>>" not in it.__doc__)
        # `getdoc` follows inheritance, as `help` does.
        lacking += [
            f"{name}.{method_name}"
            for method_name, method in inspect.getmembers(it, is_ours)
            if method_name[0] != "_" and ">>>" not in (inspect.getdoc(method) or "")
        ]
    assert not lacking


def is_ours(it):
    is_function = inspect.isroutine(it) and not isinstance(it, functools.cached_property)
    is_definition = is_function or inspect.isclass(it)
    return is_definition and str(getattr(it, "__module__", "")).startswith("treequest")

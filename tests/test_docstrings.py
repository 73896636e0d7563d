"""Every public function has a docstring with an example, and the examples run."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import treequest as tq

MODULES = [
    it.name
    for it in pkgutil.walk_packages(tq.__path__, "treequest.")
    if "__" not in it.name
    and ">>>" in (it.module_finder.find_spec(it.name).loader.get_source(it.name) or "")
]
PUBLIC = ["", ".bench", ".code", ".llm", ".store", ".thoughts", ".vis"]


@pytest.mark.parametrize("name", MODULES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS).failed


@pytest.mark.parametrize("package", PUBLIC)
def test_every_public_function_and_algorithm_has_an_example(package):
    module = importlib.import_module(f"treequest{package}")
    public = {name: getattr(module, name) for name in module.__all__}
    lacking = [
        name
        for name, it in public.items()
        if (inspect.isfunction(it) or (inspect.isclass(it) and is_algorithm(it)))
        and not any(mark in (it.__doc__ or "") for mark in (">>>", "::\n"))
    ]
    assert not lacking


def is_algorithm(kind):
    return issubclass(kind, tq.Algorithm) and kind is not tq.Algorithm

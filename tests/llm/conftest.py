import asyncio

import pytest

from llm.fixtures import model, server  # noqa: F401


@pytest.fixture(params=["plain", "async"])
def call(request, model):  # noqa: F811
    def plain(method, *arguments, llm=model):
        return getattr(llm, method)(*arguments)

    def awaited(method, *arguments, llm=model):
        return asyncio.run(getattr(llm, f"a{method}")(*arguments))

    return plain if request.param == "plain" else awaited

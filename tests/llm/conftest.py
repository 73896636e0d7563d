import asyncio

import pytest

from llm.fixtures import model, server  # noqa: F401


@pytest.fixture(params=["plain", "async"])
def call(request, server, model):  # noqa: F811
    """The async calls get their replies as streams, and the plain ones whole."""
    server.streams = request.param == "async"

    def plain(method, *arguments, llm=model, **options):
        return getattr(llm, method)(*arguments, **options)

    def awaited(method, *arguments, llm=model, **options):
        return asyncio.run(getattr(llm, f"a{method}")(*arguments, **options))

    return plain if request.param == "plain" else awaited

"""The fixtures of the model tests and the workflow tests."""

import pytest

from llm.chat_server import ChatServer
from treequest.llm import ChatModel


@pytest.fixture
def server(monkeypatch):
    """Also the default server, so that no slip in a test can reach a hosted one."""
    with ChatServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield running


@pytest.fixture
def model(server):
    """Each of the server's replies costs 1.2."""
    return ChatModel("test-model", server.url, input_price=10_000, output_price=10_000)

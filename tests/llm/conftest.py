from llm.fixtures import model, server  # noqa: F401

"""What a workflow says of the error that stopped it."""

import traceback

import pytest

from treequest.thoughts import beam_search
from treequest.thoughts import WorkflowError


def test_a_key_in_a_users_error_is_not_repeated():
    key = "sk-abcdefgh123"

    def propose(state):
        raise PermissionError(f"refused {key}")

    with pytest.raises(WorkflowError, match="PermissionError: refused") as caught:
        beam_search("root", propose, lambda states: [0] * len(states), steps=1, breadth=1)
    assert "abcdefgh" not in "".join(traceback.format_exception(caught.value))

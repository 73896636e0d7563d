import threading

import pytest

import treequest as tq


def test_no_call_starts_once_stop_is_set():
    stop = threading.Event()

    def score(answer):
        stop.set()
        return 1

    result = tq.search(lambda parent: "an answer", score=score, budget=9, stop=stop)
    assert (result.calls, result.best_score, result.stop_reason) == (1, 1, "interrupted")
    with pytest.raises(TypeError, match="stop must be a threading"):
        tq.search(lambda parent: ("an answer", 1), budget=1, stop=True)

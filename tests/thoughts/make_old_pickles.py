"""Run with version 0.4.0 installed, this writes `version-0.4.0.pkl` beside itself."""

import pickle
from pathlib import Path

from panel import CASE, LENSES, Panel

from treequest import thoughts


def digits(state):
    return [state + digit for digit in "123"]


def fails_on_the_second_level(states):
    return [int(state) / (2 - len(state)) for state in states]


finished = thoughts.beam_search("", digits, lambda it: list(map(int, it)), steps=2, breadth=2)
try:
    thoughts.beam_search("", digits, fails_on_the_second_level, steps=2, breadth=2)
except thoughts.WorkflowError as error:
    partial = error.result
results = finished, partial, thoughts.deliberate(CASE, LENSES, Panel())
Path(__file__).with_name("version-0.4.0.pkl").write_bytes(pickle.dumps(results))

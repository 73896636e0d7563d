"""Run with version 0.5.0 installed, this writes `by-value/` a checkpoint for this Python."""

import sys
from dataclasses import dataclass
from pathlib import Path

import treequest as tq


def local_class():
    @dataclass
    class Answer:
        text: str

        def shout(self):
            return self.text.upper()

    return Answer


def write(path):
    answer = local_class()
    for task, root in [("plain", None), ("rooted", answer("root"))]:
        tq.search(
            lambda _: (answer("hi"), 0.5), budget=2, checkpoint=path, task=task, root_state=root
        )


if __name__ == "__main__":
    write(Path(__file__).with_name("by-value") / f"{sys.implementation.cache_tag}.db")

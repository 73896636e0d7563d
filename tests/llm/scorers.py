"""Scorers that a spawned worker can import."""

import sys

import treequest as tq


def exits(text):
    sys.exit(0)


def runs_dry(text):
    return next(iter(()))


def with_metrics(text):
    return tq.Outcome("Be bold.", 0.5, 2, metrics={"hidden": 0.25}, notes={"log": "private"})

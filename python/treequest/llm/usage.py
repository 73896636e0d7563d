"""The names by which the pickles of version 0.4.0 find a model's or a workflow's usage."""

from treequest.calls import usage
from treequest.calls.usage import Usage

__all__ = ["Meter", "Usage"]


def Meter(spent: Usage) -> usage.Meter:
    meter = usage.Meter()
    meter.add(spent)
    return meter

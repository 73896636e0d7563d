"""Compares algorithms by the best score that they reach for a number of calls."""

from treequest.bench.baselines import RepeatedSampling, REx, SequentialRefinement
from treequest.bench.catalogue import ALGORITHMS
from treequest.bench.comparison import Comparison, Curve
from treequest.bench.harness import compare
from treequest.bench.tasks import TASKS, Task

__all__ = [
    "ALGORITHMS",
    "TASKS",
    "Comparison",
    "Curve",
    "REx",
    "RepeatedSampling",
    "SequentialRefinement",
    "Task",
    "compare",
]

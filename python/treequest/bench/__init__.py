"""Compares algorithms by the best score that they reach for their calls or their money."""

from treequest.bench.baselines import (
    HillClimbing,
    MixedRule,
    RepeatedSampling,
    REx,
    SequentialRefinement,
)
from treequest.bench.catalogue import ALGORITHMS
from treequest.bench.comparison import Comparison
from treequest.bench.curve import Curve
from treequest.bench.harness import compare
from treequest.bench.tasks import TASKS, Task
from treequest.bench.tasks.replayed import recorded
from treequest.run.experiment import Experiment

__all__ = [
    "ALGORITHMS",
    "TASKS",
    "Comparison",
    "Curve",
    "Experiment",
    "HillClimbing",
    "MixedRule",
    "REx",
    "RepeatedSampling",
    "SequentialRefinement",
    "Task",
    "compare",
    "recorded",
]

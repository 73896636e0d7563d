"""The built-in tasks. None needs a model."""

from treequest.bench.tasks import circles, game24, repair
from treequest.bench.tasks.simulated import Simulation, random_mix
from treequest.bench.tasks.task import Task

__all__ = ["TASKS", "Task"]

_SLOW = {"model": {"pull": 0.04}}
_QUICK = {"model": {"pull": 0.3, "drift": -0.01}}
_SPECIALISTS = {
    "drafter": {"draft": 0.45, "drift": -0.05},
    "refiner": {"draft": 0.15, "pull": 0.06},
    "weak": {"draft": 0.2, "drift": -0.03, "spoils": 0.3},
}

_HELPS = {
    "climb": Simulation(_SLOW),
    "climb-coarse": Simulation(_SLOW, grading="coarse"),
    "climb-binary": Simulation(_SLOW, grading="binary"),
    "climb-noisy": Simulation(_SLOW, grading="noisy"),
    "rare-gains": Simulation({"model": {"pull": 0.12, "spoils": 0.8}}),
    "ceiling": Simulation(_QUICK, headroom=0.2),
    "ceiling-noisy": Simulation(_QUICK, grading="noisy", headroom=0.2),
    "ceiling-coarse": Simulation(_QUICK, grading="coarse", headroom=0.2),
    "specialists": Simulation(_SPECIALISTS),
    "specialists-ceiling": Simulation(
        {**_SPECIALISTS, "refiner": {"draft": 0.15, "pull": 0.25}}, headroom=0.15
    ),
}
_DOES_NOT_HELP = {
    "flat": Simulation(
        {"good": {"draft": 0.45, "ignores_parent": True}, "weak": {"ignores_parent": True}}
    ),
    "flat-binary": Simulation({"model": {"draft": 0.4, "ignores_parent": True}}, grading="binary"),
    "harm": Simulation({"model": {"draft": 0.4, "draft_spread": 0.15, "drift": -0.1}}),
    "harm-binary": Simulation({"model": {"draft": 0.4, "drift": -0.1}}, grading="binary"),
    "harm-uneven": Simulation(
        {
            "steady": {"draft": 0.5, "draft_spread": 0.04, "drift": -0.06},
            "wild": {"draft": 0.35, "draft_spread": 0.18, "drift": -0.15, "jitter": 0.06},
        }
    ),
}

TASKS = {
    "game24": Task(game24.game24, refinement_helps=True),
    "circles": Task(circles.circles, refinement_helps=True),
    "repair": Task(repair.repair, refinement_helps=True),
    **{name: Task(it, simulated=True, refinement_helps=True) for name, it in _HELPS.items()},
    **{name: Task(it, simulated=True) for name, it in _DOES_NOT_HELP.items()},
    "mixed": Task(random_mix, simulated=True, price=1.0),
}

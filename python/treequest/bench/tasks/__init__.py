"""The built-in tasks. None needs a model."""

from dataclasses import replace

from treequest.bench.tasks import circles, game24, repair
from treequest.bench.tasks.simulated import Simulation, Skill, coarse, noisy, pass_or_fail
from treequest.bench.tasks.task import Task

__all__ = ["TASKS", "Task"]

_SLOW = {"model": Skill(pull=0.04)}
_QUICK = {"model": Skill(pull=0.3, drift=-0.01)}
_SPECIALISTS = {
    "drafter": Skill(draft=0.45, drift=-0.05),
    "refiner": Skill(draft=0.15, pull=0.06),
    "weak": Skill(draft=0.2, drift=-0.03, spoils=0.3),
}

_HELPS = {
    "climb": Simulation(_SLOW),
    "climb-coarse": Simulation(_SLOW, coarse),
    "climb-binary": Simulation(_SLOW, pass_or_fail),
    "climb-noisy": Simulation(_SLOW, noisy),
    "rare-gains": Simulation({"model": Skill(pull=0.12, spoils=0.8)}),
    "ceiling": Simulation(_QUICK, headroom=0.2),
    "ceiling-noisy": Simulation(_QUICK, noisy, headroom=0.2),
    "ceiling-coarse": Simulation(_QUICK, coarse, headroom=0.2),
    "specialists": Simulation(_SPECIALISTS),
    "specialists-ceiling": Simulation(
        {**_SPECIALISTS, "refiner": Skill(draft=0.15, pull=0.25)}, headroom=0.15
    ),
}
_DOES_NOT_HELP = {
    "flat": Simulation(
        {"good": Skill(draft=0.45, ignores_parent=True), "weak": Skill(ignores_parent=True)}
    ),
    "flat-binary": Simulation({"model": Skill(draft=0.4, ignores_parent=True)}, pass_or_fail),
    "harm": Simulation({"model": Skill(draft=0.4, draft_spread=0.15, drift=-0.1)}),
    "harm-binary": Simulation({"model": Skill(draft=0.4, drift=-0.1)}, pass_or_fail),
    "harm-uneven": Simulation(
        {
            "steady": Skill(draft=0.5, draft_spread=0.04, drift=-0.06),
            "wild": Skill(draft=0.35, draft_spread=0.18, drift=-0.15, jitter=0.06),
        }
    ),
}
_HELD_OUT = {
    "repair",
    "climb-noisy",
    "ceiling-coarse",
    "specialists-ceiling",
    "flat-binary",
    "harm-uneven",
}

_ALL = {
    "game24": Task(game24.game24, refinement_helps=True),
    "circles": Task(circles.circles, refinement_helps=True),
    "repair": Task(repair.repair, refinement_helps=True),
    **{name: Task(it, simulated=True, refinement_helps=True) for name, it in _HELPS.items()},
    **{name: Task(it, simulated=True) for name, it in _DOES_NOT_HELP.items()},
}
TASKS = {name: replace(task, held_out=name in _HELD_OUT) for name, task in _ALL.items()}

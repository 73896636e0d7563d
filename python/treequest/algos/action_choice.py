"""The options for choosing among actions, which both AB-MCTS algorithms take."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from treequest import _checks

AveragePriors: TypeAlias = float | Mapping[str, float] | None


def describe_action_choice(averages: AveragePriors, strategy: str) -> dict[str, Any]:
    name = "reward_average_priors"
    if isinstance(averages, Mapping):
        averages = {
            _checks.text(f"a key of {name}", action): _checks.number(name, average)
            for action, average in averages.items()
        }
    elif averages is not None:
        averages = _checks.number(name, averages)
    strategy = _checks.text("model_selection_strategy", strategy)
    return {name: averages, "model_selection_strategy": strategy}

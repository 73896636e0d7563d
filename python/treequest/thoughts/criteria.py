"""The arithmetic of judging, which is never left to a model."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from treequest import _checks
from treequest.llm.prompting import check_filled

LOWEST_RATING = 1
HIGHEST_RATING = 10
_FIRST_PLACE_SCORE = 8.8
_GAP_BETWEEN_PLACES = 0.7


@dataclass(frozen=True)
class Criterion:
    """Something to rate from 1 to 10. Weights are relative, and `question` guides the judge.

    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> criteria = [Criterion("timing", 2, "Why did it start in May?"), Criterion("cost", 1)]
    >>> case, llm = "The bread stopped rising in May.", ChatModel("your-model")
    >>> thoughts.deliberate(case, ["yeast", "flour"], llm, criteria=criteria).winner.ratings
    {'timing': ..., 'cost': ...}
    """

    name: str
    weight: float
    question: str = ""

    def __post_init__(self) -> None:
        check_filled("a criterion's name", self.name)
        weight = _checks.number(f"the weight of {self.name!r}", self.weight, minimum=0)
        object.__setattr__(self, "weight", weight)
        _checks.text(f"the question of {self.name!r}", self.question)


Criteria = Iterable[Criterion] | Mapping[str, float]

DEFAULT_CRITERIA = (
    Criterion("explanatory_power", 0.45, "How much of the case does it account for?"),
    Criterion("plausibility", 0.35, "How likely is it, given the facts and what is known?"),
    Criterion("falsifiability", 0.20, "Could a practical observation show that it is wrong?"),
)


def check_criteria(criteria: Criteria) -> tuple[Criterion, ...]:
    if isinstance(criteria, Mapping):
        criteria = [Criterion(name, weight) for name, weight in criteria.items()]
    checked = tuple(criteria)
    if not all(isinstance(criterion, Criterion) for criterion in checked):
        raise TypeError(f"criteria must be Criterion objects, or weights by name, not {criteria!r}")
    names = [criterion.name for criterion in checked]
    if len(set(names)) < len(names):
        raise ValueError(f"criteria must have different names: {names}")
    if not any(criterion.weight for criterion in checked):
        raise ValueError("at least one criterion must have a weight above 0")
    return checked


def list_criteria(criteria: tuple[Criterion, ...]) -> str:
    whole = sum(criterion.weight for criterion in criteria)
    lines = (
        f"- {criterion.name} (weight {criterion.weight / whole:.0%}) {criterion.question}"
        for criterion in criteria
    )
    return "\n".join(map(str.rstrip, lines))


def weighted_total(ratings: Mapping[str, float], criteria: tuple[Criterion, ...]) -> float:
    total = math.fsum(criterion.weight * ratings[criterion.name] for criterion in criteria)
    # Rounded, so that totals which are equal on paper are equal here.
    return round(total / math.fsum(criterion.weight for criterion in criteria), 10)


def calibrated_scores(count: int) -> list[float]:
    """The score of each place: 8.8, 8.1, 7.4 and so on, closer together if they would pass 1.

    >>> calibrated_scores(3)
    [8.8, 8.1, 7.4]
    """
    count = _checks.integer("count", count, minimum=0)
    gap = min(_GAP_BETWEEN_PLACES, (_FIRST_PLACE_SCORE - LOWEST_RATING) / max(count - 1, 1))
    return [round(_FIRST_PLACE_SCORE - place * gap, 12) for place in range(count)]

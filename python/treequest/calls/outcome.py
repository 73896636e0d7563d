"""A generator's result, together with what else there is to say about the call."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic

from treequest.calls.receipt import Receipt, make_receipt
from treequest.calls.usage import CallMeter
from treequest.types import NodeStateT

_UNMETERED = CallMeter()


@dataclass(frozen=True)
class Outcome(Sequence[Any], Generic[NodeStateT]):
    """Return this in place of `(state, score)` to put more in the call's record.

    It unpacks as `(state, score)`, and `step` and `tell` accept it too.

    >>> import treequest as tq
    >>> outcome = tq.Outcome("an answer", 0.7, cost=0.02, metrics={"hidden_tests": 0.5})
    >>> tq.search(lambda parent: outcome, budget=1).best_node.record.metrics
    {'hidden_tests': 0.5}
    """

    state: NodeStateT
    score: float | None
    """`None` for an answer that crashed or could not be scored."""
    cost: float | None = None
    """In any unit. By default it is what the call's models reported, and 0 means free."""
    _: KW_ONLY
    metrics: Mapping[str, float] | None = None
    """Named numbers, which neither the algorithm nor the model sees."""
    notes: Mapping[str, Any] | None = None
    """JSON values, such as the prompt."""

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: Any) -> Any:
        return (self.state, self.score)[index]

    def _receipt(self, meter: CallMeter = _UNMETERED) -> Receipt | None:
        """The core calls this in `tell`."""
        return make_receipt(meter, self.cost, self.metrics, self.notes)

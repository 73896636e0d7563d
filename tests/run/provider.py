"""A model provider on a simulated clock, with a bill of its own."""

import math
import random
from dataclasses import dataclass, field
from types import SimpleNamespace

import treequest as tq
from treequest.calls.simulation import SimulatedWorkers
from treequest.run.entry import open_search


class HttpError(Exception):
    def __init__(self, status, headers=None):
        super().__init__(f"HTTP {status}")
        self.response = SimpleNamespace(status_code=status, headers=headers or {}, text="")


@dataclass
class Model:
    price: float = 1.0
    price_spread: float = 0.0
    refining_costs: float = 1.0
    """How many times the price of a draft."""
    reports_failed_cost: bool = True
    seconds: float = 1.0
    fails: float = 0.0
    hangs: float = 0.0
    refuses: object = None
    """Given the time and the requests that it is working on, an error or `None`."""


@dataclass
class Request:
    action: str
    sent_at: float
    price: float
    error: Exception | None
    answer: str | None = None
    returned: bool = False


@dataclass
class Provider:
    """It decides and bills when a request is sent, whether or not anyone waits for the reply."""

    models: dict
    seed: int = 0
    requests: list = field(default_factory=list)
    most_at_once: int = 0

    def __post_init__(self):
        self.rng = random.Random(self.seed)

    @property
    def bill(self):
        return math.fsum(it.price for it in self.requests)

    def search(self, **options):
        self.workers, self._working = SimulatedWorkers(self._receive), []
        generators = dict.fromkeys(self.models, print)
        options = {"seed": self.seed, "progress": False, **options}
        session = open_search("search", generators, options)
        session.run(self.workers)
        return session.result

    def _receive(self, call):
        model, rng, now = self.models[call.action], self.rng, self.workers.time
        self._working = [it for it in self._working if not it.returned]
        refusal = model.refuses and model.refuses(now, len(self._working))
        size = rng.lognormvariate(0, model.price_spread)
        price = model.price * size * (model.refining_costs if call.argument else 1)
        request = Request(call.action, now, 0.0 if refusal else price, refusal)
        self.requests.append(request)
        call.function = lambda parent: self._reply(request)
        if refusal:
            return 0.01
        self._working.append(request)
        self.most_at_once = max(self.most_at_once, len(self._working))
        if rng.random() < model.fails:
            request.error = RuntimeError("the scorer crashed")
            request.error.cost = request.price if model.reports_failed_cost else None
        # Dear calls are the slow ones, so the cheap ones are heard from first.
        return math.inf if rng.random() < model.hangs else model.seconds * size * rng.uniform(1, 2)

    def _reply(self, request):
        request.returned = True
        if request.error:
            raise request.error
        request.answer = f"answer {id(request)}"
        return tq.Outcome(request.answer, self.rng.random(), request.price)

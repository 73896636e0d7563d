"""A provider that keeps its own bill, for searches of a real `ChatModel` on a simulated clock.

It stands in for the socket alone: it gets each request, and fills in the response."""

import json
import math
import random
from contextlib import suppress
from dataclasses import dataclass, field
from unittest.mock import patch

import httpx2

from treequest.calls.simulation import SimulatedWorkers
from treequest.llm import ChatModel, judge, refiner
from treequest.llm.endpoint import Endpoint
from treequest.llm.replies import OverrunError
from treequest.run.entry import open_search
from treequest.run.many import open_dataset

WORD = "word"
# It is never connected to.
URL = "http://127.0.0.1:9/v1"


@dataclass
class Provider:
    seed: int = 0
    input_price: float = 1.25
    output_price: float = 10.0
    tokens: int = 1000
    """In a mean reply, apart from the long ones. Most of them are hidden reasoning."""
    spread: float = 0.5
    """Of the logarithm of a reply's length."""
    long_share: float = 0.0
    """Of replies that are 50 times longer."""
    bytes_per_token: float = 4.0
    billed_failures: float = 0.0
    free_failures: float = 0.0
    ignores_limits: bool = False
    tells_prices: bool = True
    """Otherwise the cost is only in each reply."""
    bill: float = 0.0
    cut_off: list = field(default_factory=list)
    """For each reply, whether it was."""
    busy_seconds: float = 0.0

    def __post_init__(self):
        self.rng = random.Random(self.seed)

    @property
    def mean_cost(self):
        """Of a refiner's request with a short task."""
        return (100 * self.input_price + self.tokens * self.output_price) / 1e6

    def refiner(self, task="Write.", is_judged=False):
        prices = {"input_price": self.input_price, "output_price": self.output_price}
        model = ChatModel("m", URL, **prices) if self.tells_prices else ChatModel("m", URL)
        return refiner(model, task, judge(model, "Taste.") if is_judged else self._score)

    def _score(self, text):
        return self.rng.random()

    def search(self, generate, open_session=open_search, **options):
        self.workers = SimulatedWorkers(self._duration)
        session = open_session(
            "search", generate, {"seed": self.seed, "progress": False, **options}
        )
        with (
            patch.object(Endpoint, "send", self._send),
            patch("treequest._core.backoff_seconds") as wait,
        ):
            wait.return_value = 0
            session.run(self.workers)
        return session.result

    def search_many(self, problems, **options):
        return self.search(problems, open_dataset, **options)

    def _duration(self, call):
        seconds = 0.0 if call.role else self._draw()
        self.busy_seconds += seconds
        return seconds

    def _draw(self):
        return self.rng.lognormvariate(-(self.spread**2) / 2, self.spread)

    async def _send(self, api, request, response):
        fate = self.rng.random()
        if fate < self.free_failures:
            response.status = self.rng.choice([429, 500, 503])
            return
        wanted = math.ceil(
            self.tokens * self._draw() * (50 if self.rng.random() < self.long_share else 1)
        )
        is_rating = "response_format" in request
        wanted = wanted // 4 + 1 if is_rating else wanted
        limit = request.get("max_tokens", math.inf)
        response.seconds = 30.0
        response.status = 200
        read = math.ceil(len(json.dumps(request["messages"])) / self.bytes_per_token)
        # Only the request for a price is too small to be worth ignoring.
        written = wanted if self.ignores_limits and limit > 32 else min(wanted, limit)
        if fate < self.free_failures + self.billed_failures:
            written = min(written, limit)
            response.error = self.rng.choice([TimeoutError(), httpx2.ReadError("reset"), None])
            response.status = None if response.error else 504
        else:
            written = self._stream(response, written, wanted, read, is_rating)
            if limit > 32:
                self.cut_off.append(written < wanted)
        self.bill += self._cost(read, written)

    def _stream(self, response, written, wanted, read, is_rating):
        """Returns the tokens that were written before the client hung up."""
        with suppress(OverrunError):
            for _ in range(0, written - 8, 8) if self.ignores_limits else ():
                response.add({"choices": [{"delta": {"reasoning": WORD * 8}}]})
            text = WORD * (written // 20 + 1)
            if is_rating and written == wanted:
                text = json.dumps({"critique": "Fine.", "rating": self.rng.randint(1, 10)})
            usage = {
                "prompt_tokens": read,
                "completion_tokens": written,
                "cost": self._cost(read, written),
            }
            choice = {
                "delta": {"content": text},
                "finish_reason": "stop" if written == wanted else "length",
            }
            response.add({"choices": [choice], "usage": usage})
            return written
        return int(response.tokens)

    def _cost(self, read, written):
        return (read * self.input_price + written * self.output_price) / 1e6

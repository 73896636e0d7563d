"""Getting a reply: each request is fitted to the call's allowance, billed, and perhaps retried."""

import asyncio
import copy
import functools
import json
import logging
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from treequest import _core
from treequest.calls.refusals import retry_after
from treequest.calls.usage import (
    NO_USAGE,
    CallMeter,
    Usage,
    add_notes,
    calls_in_progress,
    charge,
    current_call,
    paying_call,
)
from treequest.errors import AllowanceError
from treequest.llm.billing import Prices, Tariff, reports_spending, usage_of
from treequest.llm.endpoint import OPENAI
from treequest.llm.errors import ModelError, RefusalError
from treequest.llm.forms import LIMIT_NAMES, Form
from treequest.llm.prompting import check_filled, encodable
from treequest.llm.protocol import is_scoring
from treequest.llm.replies import HIT_THE_LIMIT, Failure, Reply, Response

if TYPE_CHECKING:
    from treequest.llm.chat import ChatModel

logger = logging.getLogger("treequest.llm")

_LONGEST_WAIT = 600.0
_MAX_ERROR_LENGTH = 1000
# In tokens. OpenAI takes no lower limit, and hosted models write no longer reply.
_SHORTEST_LIMIT = 16
_LONGEST_LIMIT = 128_000
# A server goes on writing until it learns that its stream was dropped.
_SLACK = 1.03
# A stream's tokens are only estimated. Where the money is there, a limit gets the benefit of that.
_DOUBT_IN_A_COUNT = 1.5
# Room for so many usual replies is enough, or ample.
_ENOUGH = 1.3
_AMPLE = 8
_UNKNOWN_LENGTH = 8000
_SECONDS_BETWEEN_LOOKS = 0.01
# In seconds.
_SURELY_AT_ONCE = 0.15
_NO_LONGER_AT_ONCE = 1.0
# A long prompt and a full reply, so that each bounds its own price closely.
_PROBE = "Ignore these letters: " + "a b c d " * 64 + "\nCount from 1 to 100."
_PROBE_LIMIT = 32
# In dollars, at $150 for a million tokens of input and $600 for a million of output.
_MOST_FOR_A_PROBE = 0.1
# Not the global generator, which a user may have seeded.
_chance = random.SystemRandom()


@dataclass
class _Memory:
    """What this process has learned of a model. Some of it is by the name of the reply's schema."""

    form: Form
    json_steps: dict[str | None, int] = field(default_factory=dict)
    tariff: Tariff = field(default_factory=Tariff)
    usual_lengths: dict[str | None, float] = field(default_factory=dict)
    quickest_seconds: float = math.inf
    announced_at: float = -math.inf


# It is kept here since a worker unpickles its model anew for each call.
@functools.lru_cache(maxsize=256)
def _memory(model_tag: str, api: str, url: str) -> _Memory:
    # OpenAI's newer models refuse the older name, and Ollama ignores the newer.
    return _Memory(Form(api, LIMIT_NAMES[url == OPENAI.url]))


_urls_that_answered: set[str] = set()
_open_requests: list[CallMeter] = []


class _Hold(NamedTuple):
    prompt: bytes
    limit: int
    is_tight: bool
    """The allowance set the limit."""
    most_tokens: float
    amount: float
    cost: Callable[[float], float]
    """What must be held for a reply of so many tokens."""
    input_rate: float
    output_rate: float


def is_whole_json(text: str) -> bool:
    """A model held to a grammar can finish its object, and then pad it until the limit."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


class Exchange:
    """It is made in the thread that asks, and runs on the loop of all requests. So nothing comes
    between reading an allowance and holding a part of it."""

    schema_name: str | None = None
    schema_format: dict[str, Any] | None = None
    _has_lost_a_bill = False
    _tokens_lacked = 0
    """If the allowance cut off the last reply to a scorer, the room that the next must have."""

    def __init__(self, model: "ChatModel", system: str | None) -> None:
        self._model = model
        self._endpoint = model._endpoint
        self._name = model.name.removeprefix(self._endpoint.prefix)
        own_system = system and check_filled("system", system)
        self._system = "\n\n".join(filter(None, [model.system, own_system]))
        self._memory = _memory(model._tag, self._endpoint.provider.api, self._endpoint.url)
        self._call = paying_call()
        self._options = dict(model.options)
        body = self._endpoint.body or {}
        limits = [self._options.pop(name, None) or body.get(name) for name in LIMIT_NAMES]
        self._limit: float = min(limit or math.inf for limit in limits)
        self._prices = None
        if model.input_price is not None and model.output_price is not None:
            cached = model.cached_input_price
            cached = model.input_price if cached is None else cached
            self._prices = Prices(model.input_price, model.output_price, cached)

    @property
    def _payer(self) -> CallMeter:
        if self._call and self._call not in calls_in_progress:
            # It may have been a guess, for a thread that another call started.
            self._call = paying_call()
        return self._call or CallMeter()

    async def ask(self, turns: list[str]) -> Reply:
        """One reply to turns that alternate."""
        if self._payer.left < math.inf and not self._memory.tariff.is_probed:
            await self._learn_the_price()
        self._tokens_lacked = 0
        reply = await self._ask(turns)
        # Such a reply says nothing of the answer. With no room for more, the call is starved.
        while self._tokens_lacked and not (self.schema_name and is_whole_json(reply.text)):
            reply = await self._ask(turns)
        return reply

    async def _ask(self, turns: list[str]) -> Reply:
        memory = self._memory
        known_step = max(memory.json_steps.get(name, 0) for name in (None, self.schema_name))
        form = replace(memory.form, json_step=known_step)
        request = {"model": self._name, "messages": self._messages(turns), **self._options}
        attempts = 0
        last_failure = None
        give_up_at = time.monotonic() + _LONGEST_WAIT
        while True:
            try:
                sent, response, reading = await self._request(request, form)
            except AllowanceError:
                if last_failure is None:
                    raise
                break
            if isinstance(reading, Reply):
                self._remember(form, known_step, response.seconds)
                return reading._replace(text=self._note_reasoning(reading))
            if other_form := form.after(reading, sent):
                form = other_form
                continue
            attempts += 1
            last_failure = reading
            asked_for = retry_after(response.headers, reading.detail)
            # Calls that were refused together should not all come back together.
            delay = _core.backoff_seconds(attempts, asked_for) * _chance.uniform(1, 1.5)
            if not self._retries(reading, attempts, time.monotonic() + delay - give_up_at, delay):
                break
            await asyncio.sleep(delay)
        raise self._error_for(last_failure)

    def _messages(self, turns: list[str]) -> list[dict[str, str]]:
        messages = [{"role": "system", "content": encodable(self._system)}] if self._system else []
        for index, turn in enumerate(turns):
            role = "assistant" if index % 2 else "user"
            messages.append({"role": role, "content": encodable(turn)})
        return messages

    def _retries(self, failure: Failure, attempts: int, lateness: float, delay: float) -> bool:
        """Whether to wait here and ask again. No other layer retries a request."""
        call = current_call()
        if failure.refusal and call:
            if not (call.usage.calls or is_scoring.get()):
                # Nothing is lost yet, and the search paces all the calls of this action together.
                return False
            if not failure.refusal.unreachable or self._endpoint.url in _urls_that_answered:
                self._announce_waiting()
                return lateness <= 0
        may_pass = bool(failure.refusal or failure.may_pass)
        return may_pass and attempts <= self._endpoint.max_retries and delay <= _LONGEST_WAIT

    def _announce_waiting(self) -> None:
        """Once a minute, however many calls are waiting."""
        if time.monotonic() >= self._memory.announced_at + 60:
            self._memory.announced_at = time.monotonic()
            message = "%r is busy. Calls that hold a paid answer wait up to ten minutes."
            logger.warning(message, self._model)

    def _remember(self, form: Form, known_step: int, seconds: float) -> None:
        """Only a reply shows that the forms before this one were at fault, and not the prompt."""
        memory = self._memory
        if form.json_step > known_step:
            memory.json_steps[self.schema_name if form.rejects_one_schema else None] = (
                form.json_step
            )
        memory.form = replace(form, room=math.inf, rejects_one_schema=False)
        memory.quickest_seconds = min(memory.quickest_seconds, seconds)
        _urls_that_answered.add(self._endpoint.url)

    def _rates(self, tokens: int) -> tuple[float, float]:
        tier = self._options.get("service_tier")
        return self._memory.tariff.rates(self._name, self._endpoint.url, self._prices, tokens, tier)

    async def _learn_the_price(self) -> None:
        """Where only the server knows it, a small request of our own finds it out."""
        if math.inf in self._rates(1):
            probe = copy.copy(self)
            probe._system = ""
            probe._limit = _PROBE_LIMIT
            probe.schema_name = "the probe"
            probe.schema_format = None
            # An option such as a budget for thinking could rule out so short a reply.
            probe._options = {}
            payer = self._payer
            spent = payer.usage.known_cost
            held = min(payer.left, _MOST_FOR_A_PROBE)
            payer.hold(held)
            try:
                await probe._ask([_PROBE])
            finally:
                if probe._has_lost_a_bill:
                    # Only what a retry has reported is released.
                    held = min(held, payer.usage.known_cost - spent)
                    payer.need(0.0)
                payer.hold(-held)
        self._memory.tariff.is_probed = True

    async def _request(
        self, request: dict[str, Any], form: Form
    ) -> tuple[dict[str, Any], Response, Reply | Failure]:
        """What was sent, what came, and how that reads."""
        hold = await self._hold(request, form) if self._payer.left < math.inf else None
        limit = hold.limit if hold else form.fit(self._limit)
        sent = form.options(limit, self.schema_format) | request
        response = Response(self._endpoint.timeout, hold.most_tokens if hold else math.inf)
        payer = self._payer
        _open_requests.append(payer)
        try:
            # If the caller gives up here, what is held stays held.
            await self._endpoint.send(form.api, sent, response)
        finally:
            _open_requests.remove(payer)
        reading, completion = response.read()
        may_be_billed = self._may_be_billed(response, reading)
        is_lost = isinstance(reading, Failure) and reading.is_lost
        usage = NO_USAGE
        if may_be_billed or is_lost or reports_spending(completion):
            usage = usage_of(completion, self._name, self._endpoint.url, self._prices)
            self._model._meter.add(usage)
        if isinstance(reading, Reply):
            self._tokens_lacked = 0
        if hold:
            reading = self._learn_from(hold, response, reading, usage)
        if usage.calls:
            charge(usage, self._payer)
            self._memory.tariff.learn_price(completion)
        self._has_lost_a_bill |= may_be_billed and isinstance(reading, Failure)
        if hold and not (may_be_billed and usage.cost is None):
            payer.hold(-hold.amount)
        return sent, response, reading

    def _may_be_billed(self, response: Response, reading: Reply | Failure) -> bool:
        if isinstance(reading, Reply) or any(reading.partial[:2]):
            return True
        if isinstance(response.error, TimeoutError):
            return True
        if response.status == 200 and (
            reading.is_lost or (reading.is_filtered and not reading.status)
        ):
            return True
        # What fails sooner than any reply has come was turned away.
        at_once = min(max(self._memory.quickest_seconds, _SURELY_AT_ONCE), _NO_LONGER_AT_ONCE)
        is_declined = (reading.status or 500) < 500 and reading.status != 408
        is_unsent = reading.refusal and reading.refusal.unreachable
        return response.seconds > at_once and not (is_declined or is_unsent)

    async def _hold(self, request: dict[str, Any], form: Form) -> _Hold | None:
        """Sets aside the most that the request can cost, unless it is free or has no price."""
        extras = json.dumps([self._options, self._endpoint.body, self.schema_format], default=str)
        prompt = "\n".join([extras, *(turn["content"] for turn in request["messages"])]).encode()
        input_tokens = self._memory.tariff.most_tokens(prompt)
        input_rate, output_rate = self._rates(input_tokens)
        if not 0 < input_rate + output_rate < math.inf:
            return None
        wanted = form.fit(self._limit if self._limit < math.inf else _LONGEST_LIMIT)
        usual = self._memory.usual_lengths.get(self.schema_name)

        def cost(tokens: float) -> float:
            return input_tokens * input_rate + _SLACK * (tokens + 1) * output_rate

        ample = cost(min(wanted, _AMPLE * (usual or _UNKNOWN_LENGTH)))
        while (payer := self._payer).left < ample and payer in _open_requests:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        # Better no request than one that is likely to be cut off.
        least = cost(min(wanted, max(_ENOUGH * (usual or 0), _SHORTEST_LIMIT, self._tokens_lacked)))
        payer.require(least if least > payer.left else 0.0)
        # Half is left for a retry, and for the call's other requests, if half is ample.
        share = min(payer.left, max(payer.left / 2, ample, least))
        affordable = (share - cost(0)) / (_SLACK * output_rate) if output_rate else math.inf
        most_tokens = min(affordable, _DOUBT_IN_A_COUNT * wanted)
        amount = min(cost(most_tokens), share)
        payer.hold(amount)
        limit = round(min(affordable, wanted))
        return _Hold(
            prompt, limit, limit < wanted, most_tokens, amount, cost, input_rate, output_rate
        )

    def _learn_from(
        self, hold: _Hold, response: Response, reading: Reply | Failure, usage: Usage
    ) -> Reply | Failure:
        at_the_rates = usage.input_tokens * hold.input_rate + usage.output_tokens * hold.output_rate
        overrun = usage.known_cost / at_the_rates if at_the_rates else 1.0
        self._memory.tariff.learn(hold.prompt, usage.input_tokens, overrun)
        if isinstance(reading, Failure):
            return reading
        length = max(usage.output_tokens, response.tokens, 1)
        # A geometric mean, which a rare long reply hardly moves.
        usual = self._memory.usual_lengths.get(self.schema_name, length)
        self._memory.usual_lengths[self.schema_name] = usual * (length / usual) ** 0.1
        if hold.is_tight and reading.cut_off == HIT_THE_LIMIT:
            length = 2 * hold.limit
            reading = reading._replace(cut_off=f"hit the {hold.limit} tokens that max_cost allowed")
            if self._payer.role:
                self._tokens_lacked = length
        self._payer.need(hold.cost(length))
        return reading

    def _note_reasoning(self, reply: Reply) -> str:
        """Puts the reasoning in the call's record, and gives the text."""
        if reply.reasoning and (call := current_call()):
            name = "scorer_reasoning" if is_scoring.get() else "reasoning"
            earlier = (call.notes or {}).get(name)
            reasoning = self._endpoint.clean_answer(encodable(reply.reasoning))
            add_notes(**{name: f"{earlier}\n\n{reasoning}" if earlier else reasoning})
        return self._endpoint.clean_answer(encodable(reply.text))

    def _error_for(self, failure: Failure) -> ModelError:
        detail = self._endpoint.clean_error(failure.detail).strip()[:_MAX_ERROR_LENGTH]
        partial = self._note_reasoning(failure.partial)
        error: ModelError
        if failure.is_filtered:
            error = RefusalError(f"{self._model.name} refused: {detail}", partial)
            error.status = failure.status
            return error
        status = f" with HTTP {failure.status}" if failure.status else ""
        message = f"{self._model!r} failed{status}: {detail}"
        if failure.status in (401, 403) and self._endpoint.key is None:
            message += " (no key was sent; pass api_key= or api_key_env=)"
        error = ModelError(message, failure.status)
        # A search reads these two: whether to ask again later, and what to keep in the record.
        vars(error).update(refusal=failure.refusal, answer=partial or None)
        return error

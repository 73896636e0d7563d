"""What a reply cost (by the user's prices, else the server's figure, else list prices), and the
most that a request can cost."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import genai_prices

from treequest.calls.usage import Usage

_TICKS_PER_DOLLAR = 1e10
# The tokens of a chat template and of a server's own system message, until more are seen.
_WRAPPING = 128


class Prices(NamedTuple):
    """Per million tokens."""

    input: float
    output: float
    cached_input: float


class _Tokens(NamedTuple):
    """`input` includes the cached tokens, and `output` the reasoning."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int


def usage_of(completion: dict[str, Any], name: str, url: str, prices: Prices | None) -> Usage:
    """The usage of one reply. Its cost is None if nothing says what it was."""
    reported = completion.get("usage")
    tokens = _tokens(reported)
    cost = _cost_at(prices, tokens) if prices else None
    if cost is None:
        cost = _servers_cost(reported)
    if cost is None and tokens:
        cost = _list_cost(completion, name, url, tokens)
    if tokens is None:
        return Usage(1, _count(reported, "prompt_tokens"), 0, cost)
    return Usage(1, tokens.input, tokens.output, cost)


def reports_spending(completion: dict[str, Any]) -> bool:
    reported = completion.get("usage")
    return bool(_tokens(reported) or _servers_cost(reported))


@dataclass
class Tariff:
    """Upper bounds on a model's prices and on the tokens of a prompt, which its bills tighten."""

    input_rate: float = math.inf
    output_rate: float = math.inf
    """Per token. Neither part of a bill can be more than the whole."""
    markup: float = 1.0
    """The most by which a bill has passed the rates, as when a gateway picks a dearer provider."""
    is_probed: bool = False
    wrapping: int = _WRAPPING
    last_lines: Counter[bytes] = field(default_factory=Counter)
    last_tokens: float = math.inf

    def most_tokens(self, prompt: bytes) -> int:
        """No token is shorter than a byte, and lines that the server has counted before cost no
        more than they did. The tenth is for tokens that span lines."""
        new_lines = Counter(prompt.splitlines(keepends=True)) - self.last_lines
        by_lines = 1.1 * self.last_tokens + sum(map(len, new_lines.elements()))
        return int(min(len(prompt) + self.wrapping, by_lines))

    def rates(
        self, name: str, url: str, prices: Prices | None, tokens: int, tier: Any
    ) -> tuple[float, float]:
        """Per token of input and of output, for a prompt of so many tokens. Infinite if unknown."""
        if prices:
            return max(prices.input, prices.cached_input) / 1e6, prices.output / 1e6
        rates = self.input_rate, self.output_rate
        # Writing a prompt to a cache can cost more than reading it.
        prompt = _Tokens(tokens, 0, 0, tokens, 0)
        if prompt_cost := _list_cost({"service_tier": tier}, name, url, prompt):
            whole = _list_cost({"service_tier": tier}, name, url, prompt._replace(output=1))
            rates = prompt_cost / tokens, (whole or math.inf) - prompt_cost
        return rates[0] * self.markup, rates[1] * self.markup

    def learn(self, prompt: bytes, tokens: int, overrun: float) -> None:
        """`overrun` is the bill, as a multiple of what the rates gave for its tokens."""
        self.markup *= max(overrun, 1.0)
        if tokens:
            self.wrapping = max(self.wrapping, tokens - len(prompt) + _WRAPPING)
            self.last_lines = Counter(prompt.splitlines(keepends=True))
            self.last_tokens = tokens

    def learn_price(self, completion: dict[str, Any]) -> None:
        tokens = _tokens(completion.get("usage"))
        cost = _servers_cost(completion.get("usage"))
        if cost and tokens and tokens.input and tokens.output and not tokens.cache_read:
            self.input_rate = min(self.input_rate, cost / tokens.input)
            self.output_rate = min(self.output_rate, cost / tokens.output)


def _tokens(reported: Any) -> _Tokens | None:
    read = _count(reported, "prompt_tokens") or _count(reported, "input_tokens")
    written = _number(reported, "completion_tokens")
    written = _number(reported, "output_tokens") if written is None else written
    total = _count(reported, "total_tokens")
    # Every prompt has tokens, so a server that says 0 has not counted.
    if not (read or written) or (written is None and not total):
        return None
    written = int(written or 0)
    if _number(reported, "prompt_tokens") is None and not read:
        if not total:
            return None
        read = max(total - written, 0)
    reasoning = _count(reported, "completion_tokens_details", "reasoning_tokens")
    # Gemini and xAI leave the reasoning out of `completion_tokens`, and bill it as output.
    written = max(written + reasoning * (reasoning > written), total - read)
    cached = _count(reported, "prompt_tokens_details", "cached_tokens")
    cached = min(cached or _count(reported, "prompt_cache_hit_tokens"), read)
    stored = min(_count(reported, "prompt_tokens_details", "cache_write_tokens"), read - cached)
    return _Tokens(read, written, cached, stored, reasoning)


def _cost_at(prices: Prices, tokens: _Tokens | None) -> float | None:
    if tokens is None:
        return None if any(prices) else 0.0
    fresh = (tokens.input - tokens.cache_read) * prices.input
    return (fresh + tokens.cache_read * prices.cached_input + tokens.output * prices.output) / 1e6


def _servers_cost(reported: Any) -> float | None:
    """As OpenRouter, Perplexity and xAI report it."""
    cost = _number(reported, "cost")
    if cost is not None and reported.get("is_byok"):
        # With the user's own provider key, `cost` is only OpenRouter's fee.
        providers_cost = _number(reported, "cost_details", "upstream_inference_cost")
        return None if providers_cost is None else cost + providers_cost
    if cost is None:
        cost = _number(reported, "cost", "total_cost")
    ticks = _number(reported, "cost_in_usd_ticks")
    return ticks / _TICKS_PER_DOLLAR if cost is None and ticks is not None else cost


def _list_cost(completion: dict[str, Any], name: str, url: str, tokens: _Tokens) -> float | None:
    """In dollars. The provider is told by its URL: a local model may bear a hosted one's name."""
    if not url.startswith("https:"):
        return None
    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        output_reasoning_tokens=tokens.reasoning,
    )
    tier = completion.get("service_tier")
    context = {"service_tier": tier} if isinstance(tier, str) else None
    # The name asked for may be an alias or a deployment, so the one that answered comes first.
    for model in (completion.get("model"), name):
        try:
            listed = genai_prices.calc_price(
                usage,
                str(model).removeprefix("models/"),
                provider_api_url=url,
                price_context=context,
            )
        except (LookupError, ValueError):
            continue
        # A model that is listed with no price comes to 0.
        return float(listed.total_price) or None
    return None


def _count(reported: Any, *path: str) -> int:
    return int(_number(reported, *path) or 0)


def _number(reported: Any, *path: str) -> float | None:
    """Servers send null, text and nonsense where a number belongs."""
    for name in path:
        reported = reported.get(name) if isinstance(reported, dict) else None
    try:
        number = float(reported)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None

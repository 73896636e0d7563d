"""A chat model: what a user sets, and the replies that one `text` or `json` takes."""

import asyncio
import json
import uuid
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from treequest import _checks
from treequest.calls.usage import Meter, Usage
from treequest.llm import strict
from treequest.llm.endpoint import OPENAI, Endpoint, request_loop
from treequest.llm.errors import InvalidReplyError, TruncatedReplyError
from treequest.llm.exchange import Exchange, is_whole_json
from treequest.llm.near_json import AmbiguousReplyError
from treequest.llm.parsing import parse
from treequest.llm.prompting import check_filled
from treequest.llm.protocol import SchemaT

ResultT = TypeVar("ResultT")

_SCHEMA_PROMPT = "{}\n\nReply with one JSON object and nothing else. It must fit this schema:\n{}"
_RETRY_PROMPT = "That reply cannot be used: {}.\nSend the whole JSON object again."
_BE_BRIEF_PROMPT = "An earlier reply was cut off before its end, so keep every field brief."

_RESERVED_OPTIONS = ("model", "messages", "response_format", "stream", "n")
_COMMON_OPTIONS = ("temperature", "top_p", "seed", "max_tokens", "max_completion_tokens")
_ENDPOINT_OPTIONS = ("extra_headers", "extra_query", "extra_body")


class ChatModel:
    """A model at OpenAI, Anthropic or Google, or at the `base_url` of a server such as vLLM.

    Every call starts with a fresh history. Threads and tasks can share one, and it pickles.

    >>> llm = ChatModel("your-model", input_price=0.40, output_price=1.60, temperature=0.7)
    >>> reply = llm.text("Name a sorting algorithm.")
    >>> llm.usage
    Usage(calls=1, input_tokens=..., output_tokens=..., cost=...)

    Args:
        name: The model's name on the server. `anthropic:`, `google:` or `openai-responses:` before
            it chooses that API in place of chat completions.
        base_url: By default the provider's variable, such as `OPENAI_BASE_URL`, or its own server.
        api_key: By default the provider's variable, such as `OPENAI_API_KEY`, which is not sent to
            a `base_url` given here.
        api_key_env: The environment variable that holds the key, wherever a call runs.
        system: A system message for every call.
        input_price, output_price: The price of a million tokens. By default, the cost is the one
            that the server reports, or else the list price of a known hosted model, or else None.
        cached_input_price: The price of a million cached tokens. By default `input_price`.
        json_attempts: How many replies `json` may pay for before it gives up.
        enforce_schema: Turn this off to ask for JSON in the prompt alone.
        max_retries: Further attempts after a server error or a lost connection.
        timeout: The seconds that one request may take in all.
        options: Sent with every request, such as `temperature`, `max_tokens` or `extra_body`.
    """

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        api_key_env: str | None = None,
        system: str | None = None,
        input_price: float | None = None,
        output_price: float | None = None,
        cached_input_price: float | None = None,
        json_attempts: int = 3,
        enforce_schema: bool = True,
        max_retries: int = 2,
        timeout: float = 600.0,
        **options: Any,
    ) -> None:
        self.name = check_filled("name", name)
        self.system = None if system is None else _checks.text("system", system)
        if (input_price is None) != (output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        if input_price is None and cached_input_price is not None:
            raise ValueError("cached_input_price needs input_price and output_price too")
        self.input_price = _check_price("input_price", input_price)
        self.output_price = _check_price("output_price", output_price)
        self.cached_input_price = _check_price("cached_input_price", cached_input_price)
        self.json_attempts = _checks.integer("json_attempts", json_attempts, minimum=1)
        self.enforce_schema = enforce_schema
        self._endpoint = Endpoint.resolve(
            name,
            base_url,
            api_key,
            api_key_env,
            extras={name: options.pop(name, None) for name in _ENDPOINT_OPTIONS},
            timeout=_checks.number("timeout", timeout, minimum=0.001),
            max_retries=_checks.integer("max_retries", max_retries, minimum=0),
        )
        self.options = _check_options(options, self._endpoint)
        self._meter = Meter()
        self._tag = uuid.uuid4().hex

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_tag" not in state:  # It was pickled by version 0.4.0.
            self._tag = uuid.uuid4().hex
            self.cached_input_price = None
            query, body = (self.options.pop(name, None) for name in ("extra_query", "extra_body"))
            self._endpoint = replace(self._endpoint, query=query, body=body)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, base_url={self._endpoint.url!r})"

    @property
    def usage(self) -> Usage:
        """What this object has spent. A copy in another process counts for itself."""
        return self._meter.usage

    @property
    def settings(self) -> dict[str, Any]:
        """What decides its replies, as JSON values. No key is among them.

        >>> ChatModel("your-model", temperature=0.7).settings["options"]
        {'temperature': 0.7}
        """
        options = json.dumps(self.options | (self._endpoint.body or {}), default=lambda _: None)
        return {
            "name": self.name,
            "base_url": self._endpoint.url,
            "system": self.system,
            "options": json.loads(options),
        }

    def text(self, prompt: str, *, system: str | None = None) -> str:
        """The reply, without the model's reasoning. One that is cut off or empty raises.

        `system` is a system message for this call. It follows the model's own.

        >>> reply = ChatModel("your-model").text("Name a sorting algorithm.")
        """
        return _wait_for(self._text(Exchange(self, system), prompt))

    async def atext(self, prompt: str, *, system: str | None = None) -> str:
        """`text`, for async code.

        >>> reply = asyncio.run(ChatModel("your-model").atext("Name a sorting algorithm."))
        """
        return await _awaitable(self._text(Exchange(self, system), prompt))

    def json(self, prompt: str, schema: type[SchemaT], *, system: str | None = None) -> SchemaT:
        """The reply as an instance of the pydantic model `schema`.

        A reply that does not validate is sent back with the reason, up to `json_attempts` in all.

        >>> from pydantic import BaseModel
        >>> class City(BaseModel):
        ...     name: str
        >>> ChatModel("your-model").json("Name a city in Peru.", City)
        City(name=...)
        """
        return _wait_for(self._json(Exchange(self, system), prompt, schema))

    async def ajson(
        self, prompt: str, schema: type[SchemaT], *, system: str | None = None
    ) -> SchemaT:
        """`json`, for async code.

        >>> from pydantic import BaseModel
        >>> class City(BaseModel):
        ...     name: str
        >>> asyncio.run(ChatModel("your-model").ajson("Name a city in Peru.", City))
        City(name=...)
        """
        return await _awaitable(self._json(Exchange(self, system), prompt, schema))

    async def _text(self, exchange: Exchange, prompt: str) -> str:
        text, _, cut_off = await exchange.ask([check_filled("prompt", prompt)])
        if cut_off:
            raise TruncatedReplyError(f"the reply of {self.name} {cut_off}", text)
        if not text.strip():
            raise InvalidReplyError(f"the reply of {self.name} is empty", text)
        return text

    async def _json(self, exchange: Exchange, prompt: str, schema: type[SchemaT]) -> SchemaT:
        described = strict.json_schema(schema)
        # Some servers only make a grammar of the schema, and the model never sees its descriptions.
        shown = json.dumps(described, ensure_ascii=False)
        question = _SCHEMA_PROMPT.format(check_filled("prompt", prompt), shown)
        exchange.schema_name = schema.__name__
        if self.enforce_schema:
            exchange.schema_format = strict.response_format(schema.__name__, described)
        turns = [question]
        queried = ""
        for attempts in range(1, self.json_attempts + 1):  # noqa: B007
            text, _, cut_off = await exchange.ask(turns)
            try:
                return _parse(text, schema, cut_off, queried)
            except InvalidReplyError as error:
                problem = error
            if isinstance(problem, AmbiguousReplyError):
                if queried:
                    break
                queried = text
            if cut_off:
                # Showing it again would cost as much as the limit, and invite the same rambling.
                turns = [f"{question}\n\n{_BE_BRIEF_PROMPT}"]
            else:
                turns = [question, text.strip() or "(nothing)", _RETRY_PROMPT.format(problem)]
        summary = f"{self.name} gave no valid {schema.__name__} in {attempts} attempt(s)"
        reason = self._endpoint.clean_error(str(problem))
        raise type(problem)(f"{summary}; the last reply failed because {reason}", text)


def _wait_for(work: Coroutine[Any, Any, ResultT]) -> ResultT:
    future = asyncio.run_coroutine_threadsafe(work, request_loop())
    try:
        return future.result()
    finally:
        # After Ctrl-C, nobody is left to read the reply.
        future.cancel()


def _awaitable(work: Coroutine[Any, Any, ResultT]) -> asyncio.Future[ResultT]:
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, request_loop()))


def _parse(text: str, schema: type[SchemaT], cut_off: str | None, queried: str) -> SchemaT:
    if not cut_off:
        return parse(text, schema, queried)
    if is_whole_json(text):
        with suppress(ValueError, RecursionError, InvalidReplyError):
            return parse(text, schema, queried)
    raise TruncatedReplyError(f"it {cut_off}", text)


def _check_price(name: str, price: float | None) -> float | None:
    return None if price is None else _checks.number(name, price, minimum=0)


def _check_options(options: Mapping[str, Any], endpoint: Endpoint) -> dict[str, Any]:
    """The libraries that list the options take most of a second to import, so they may stay out."""
    for name in options.keys() & _RESERVED_OPTIONS:
        raise TypeError(f"ChatModel sets the option {name!r} itself")
    unknown = options.keys() - _COMMON_OPTIONS
    if endpoint.provider != OPENAI:
        from treequest.llm.native import takes_option

        unknown = {name for name in unknown if not takes_option(name)}
    elif unknown:
        from openai.types.chat.completion_create_params import CompletionCreateParamsBase

        unknown -= CompletionCreateParamsBase.__annotations__.keys()
    for name in unknown:
        raise TypeError(f"unknown option {name!r}; put a server's own options in extra_body=")
    # The SDK's marks for an option that is left out are `NOT_GIVEN` and `omit`.
    return {name: value for name, value in options.items() if type(value).__module__ != "openai"}

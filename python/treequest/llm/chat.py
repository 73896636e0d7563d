"""A chat model behind any server that speaks OpenAI's chat completions."""

import asyncio
import inspect
import json
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from openai import NotGiven, Omit
from openai.resources.chat import Completions

from treequest import _checks
from treequest.calls.usage import Meter, Usage, add_notes, current_call, report_usage
from treequest.llm import strict, transport
from treequest.llm.billing import Prices, usage_of
from treequest.llm.endpoint import Endpoint
from treequest.llm.errors import InvalidReplyError, ModelError, RefusalError, TruncatedReplyError
from treequest.llm.formats import Formats
from treequest.llm.parsing import parse
from treequest.llm.prompting import check_filled, encodable
from treequest.llm.protocol import SchemaT
from treequest.llm.replies import Failure, Reply, read_response
from treequest.llm.retrying import Retries, is_scoring
from treequest.llm.steps import Steps, arun_steps, run_steps

# A request to send, or seconds to wait.
_Step = dict[str, Any] | float

_SCHEMA_PROMPT = "{}\n\nReply with one JSON object and nothing else. It must fit this schema:\n{}"
_RETRY_PROMPT = "That reply cannot be used: {}.\nSend the whole JSON object again, corrected."
_BE_BRIEF_PROMPT = "An earlier reply was cut off before its end, so keep every field brief."

_SDK_OPTIONS = inspect.signature(Completions.create).parameters.keys()
_RESERVED_OPTIONS = ("self", "model", "messages", "response_format", "stream", "n")
_ENDPOINT_OPTIONS = ("extra_headers", "extra_query", "extra_body")
_MAX_ERROR_LENGTH = 1000


class ChatModel:
    """A model at OpenAI, or at the `base_url` of vLLM, llama.cpp, Ollama, OpenRouter and the like.

    Every call starts with a fresh history. Threads and tasks can share one, and it pickles.

    >>> llm = ChatModel("your-model", input_price=0.40, output_price=1.60, temperature=0.7)
    >>> reply = llm.text("Name a sorting algorithm.")
    >>> llm.usage
    Usage(calls=1, input_tokens=..., output_tokens=..., cost=...)

    Args:
        name: The model's name on the server.
        base_url: By default `OPENAI_BASE_URL`, or else OpenAI.
        api_key: By default `OPENAI_API_KEY`, which is not sent to a `base_url` given here.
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
            base_url,
            api_key,
            api_key_env,
            extras={name: options.pop(name, None) for name in _ENDPOINT_OPTIONS},
            timeout=_checks.number("timeout", timeout, minimum=0.001),
            max_retries=_checks.integer("max_retries", max_retries, minimum=0),
        )
        self.options = _check_options(options)
        self._meter = Meter()
        self._tag = uuid.uuid4().hex

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_tag" not in state:  # It was pickled by version 0.4.0.
            self._tag, self.cached_input_price = uuid.uuid4().hex, None
            query, body = (self.options.pop(name, None) for name in ("extra_query", "extra_body"))
            self._endpoint = replace(self._endpoint, query=query, body=body)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, base_url={self._endpoint.url!r})"

    @property
    def usage(self) -> Usage:
        """What this object has spent. A copy in another process counts for itself."""
        return self._meter.usage

    def text(self, prompt: str) -> str:
        """The reply, without the model's reasoning. One that is cut off or empty raises.

        >>> reply = ChatModel("your-model").text("Name a sorting algorithm.")
        """
        return run_steps(self._text_steps(prompt), self._perform)

    async def atext(self, prompt: str) -> str:
        """`text`, for async code.

        >>> reply = asyncio.run(ChatModel("your-model").atext("Name a sorting algorithm."))
        """
        return await arun_steps(self._text_steps(prompt), self._aperform)

    def json(self, prompt: str, schema: type[SchemaT]) -> SchemaT:
        """The reply as an instance of the pydantic model `schema`.

        A reply that does not validate is sent back with the reason, up to `json_attempts` in all.

        >>> from pydantic import BaseModel
        >>> class City(BaseModel):
        ...     name: str
        >>> ChatModel("your-model").json("Name a city in Peru.", City)
        City(name=...)
        """
        return run_steps(self._json_steps(prompt, schema), self._perform)

    async def ajson(self, prompt: str, schema: type[SchemaT]) -> SchemaT:
        """`json`, for async code.

        >>> from pydantic import BaseModel
        >>> class City(BaseModel):
        ...     name: str
        >>> asyncio.run(ChatModel("your-model").ajson("Name a city in Peru.", City))
        City(name=...)
        """
        return await arun_steps(self._json_steps(prompt, schema), self._aperform)

    def _perform(self, step: _Step) -> Any:
        return transport.send(self._endpoint, step) if isinstance(step, dict) else time.sleep(step)

    async def _aperform(self, step: _Step) -> Any:
        if isinstance(step, dict):
            return await transport.asend(self._endpoint, step)
        return await asyncio.sleep(step)

    def _text_steps(self, prompt: str) -> Steps[_Step, str]:
        text, cut_off = yield from self._exchange([check_filled("prompt", prompt)], {})
        if cut_off:
            raise TruncatedReplyError(f"the reply of {self.name} {cut_off}", text)
        if not text.strip():
            raise InvalidReplyError(f"the reply of {self.name} is empty", text)
        return text

    def _json_steps(self, prompt: str, schema: type[SchemaT]) -> Steps[_Step, SchemaT]:
        described = strict.json_schema(schema)
        # Some servers only make a grammar of the schema, and the model never sees its descriptions.
        shown = json.dumps(described, ensure_ascii=False)
        question = _SCHEMA_PROMPT.format(check_filled("prompt", prompt), shown)
        formats = Formats(self._tag, schema.__name__, described, self.enforce_schema)
        turns = [question]
        for _ in range(self.json_attempts):
            text, cut_off = yield from self._exchange_for_json(turns, formats)
            try:
                return _parse_if_whole(text, schema, cut_off) if cut_off else parse(text, schema)
            except InvalidReplyError as error:
                problem = error
            if cut_off:
                # Showing it again would cost as much as the limit, and invite the same rambling.
                turns = [f"{question}\n\n{_BE_BRIEF_PROMPT}"]
            else:
                turns = [question, text.strip() or "(nothing)", _RETRY_PROMPT.format(problem)]
        summary = f"{self.name} gave no valid {schema.__name__} in {self.json_attempts} attempt(s)"
        reason = self._endpoint.clean_error(str(problem))
        raise type(problem)(f"{summary}; the last reply failed because {reason}", text)

    def _exchange_for_json(
        self, turns: list[str], formats: Formats
    ) -> Steps[_Step, tuple[str, str | None]]:
        while True:
            try:
                reply = yield from self._exchange(turns, formats.options)
            except ModelError as error:
                if not formats.step_down(error):
                    raise
            else:
                formats.accepted()
                return reply

    def _exchange(
        self, turns: list[str], extra: dict[str, Any]
    ) -> Steps[_Step, tuple[str, str | None]]:
        """One reply to turns that alternate. Gives its text, and why it is cut off if it is."""
        messages = [{"role": "system", "content": encodable(self.system)}] if self.system else []
        for index, turn in enumerate(turns):
            role = "assistant" if index % 2 else "user"
            messages.append({"role": role, "content": encodable(turn)})
        request = {"model": self.name, "messages": messages, **self.options, **extra}
        retries = Retries(repr(self), self._endpoint.url, self._endpoint.max_retries)
        while True:
            reading, billed = read_response((yield request))
            if billed is not None:
                self._record_usage(billed)
            if isinstance(reading, Reply):
                retries.answered()
                return self._split_off_reasoning(reading), reading.cut_off
            may_pass = reading.refusal or reading.may_pass
            delay = retries.delay_after(reading.refusal) if may_pass else None
            if delay is None:
                raise self._error_for(reading)
            yield delay

    def _split_off_reasoning(self, reply: Reply) -> str:
        if reply.reasoning and (call := current_call()):
            name = "scorer_reasoning" if is_scoring.get() else "reasoning"
            earlier = (call.notes or {}).get(name)
            reasoning = self._endpoint.clean_answer(encodable(reply.reasoning))
            add_notes(**{name: f"{earlier}\n\n{reasoning}" if earlier else reasoning})
        return self._endpoint.clean_answer(encodable(reply.text))

    def _record_usage(self, completion: dict[str, Any]) -> None:
        prices = None
        if self.input_price is not None and self.output_price is not None:
            cached = self.cached_input_price
            cached = self.input_price if cached is None else cached
            prices = Prices(self.input_price, self.output_price, cached)
        usage = usage_of(completion, self.name, self._endpoint.url, prices)
        self._meter.add(usage)
        report_usage(usage)

    def _error_for(self, failure: Failure) -> ModelError:
        detail = self._endpoint.clean_error(failure.detail).strip()[:_MAX_ERROR_LENGTH]
        partial = self._split_off_reasoning(failure.partial)
        error: ModelError
        if failure.is_filtered:
            error = RefusalError(f"{self.name} refused: {detail}", partial)
            error.status = failure.status
            return error
        message = f"{self!r} failed" + (f" with HTTP {failure.status}" if failure.status else "")
        message += f": {detail}"
        if failure.status in (401, 403) and self._endpoint.key is None:
            message += " (no key was sent; pass api_key= or api_key_env=)"
        error = ModelError(message, failure.status)
        # A search reads these two: whether to ask again later, and what to keep in the record.
        vars(error).update(refusal=failure.refusal, answer=partial or None)
        return error


def _parse_if_whole(text: str, schema: type[SchemaT], cut_off: str) -> SchemaT:
    """A model held to a grammar can finish its object, and then pad it until the limit."""
    with suppress(ValueError, RecursionError, InvalidReplyError):
        json.loads(text)
        return parse(text, schema)
    raise TruncatedReplyError(f"it {cut_off}", text)


def _check_price(name: str, price: float | None) -> float | None:
    return None if price is None else _checks.number(name, price, minimum=0)


def _check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    for name in options:
        if name in _RESERVED_OPTIONS:
            raise TypeError(f"ChatModel sets the option {name!r} itself")
        if name not in _SDK_OPTIONS:
            raise TypeError(f"unknown option {name!r}; put a server's own options in extra_body=")
    return {name: it for name, it in options.items() if not isinstance(it, NotGiven | Omit)}

"""A chat model behind any server that speaks OpenAI's chat completions."""

import inspect
import json
from collections.abc import Mapping
from typing import Any

import openai
from openai.resources.chat import Completions

from treequest import _checks
from treequest.calls.usage import Meter, Usage, report_usage
from treequest.llm import strict
from treequest.llm.endpoint import Endpoint
from treequest.llm.errors import InvalidReplyError, ModelError, RefusalError, TruncatedReplyError
from treequest.llm.parsing import parse, without_thinking
from treequest.llm.prompting import check_filled
from treequest.llm.protocol import SchemaT
from treequest.llm.steps import Steps, arun_steps, run_steps

_Request = dict[str, Any]

_SCHEMA_PROMPT = "{}\n\nReply with one JSON object and nothing else. It must fit this schema:\n{}"
_RETRY_PROMPT = "That reply cannot be used: {}.\nSend the whole JSON object again, corrected."
_BE_BRIEF = "An earlier reply was cut off at the token limit, so keep every field brief."

_SDK_OPTIONS = inspect.signature(Completions.create).parameters.keys()
_OUR_OPTIONS = ("self", "model", "messages", "response_format", "stream", "n")
# Local servers take a word such as "anything" for a key, and an answer may well use that word.
_SHORTEST_KEY_IN_ANSWERS = 16


class ChatModel:
    """A model at OpenAI, or at the `base_url` of vLLM, llama.cpp, Ollama, OpenRouter and the like.

    Every call starts with a fresh history. Threads and tasks can share one, and it pickles.

    Args:
        name: The model's name on the server.
        base_url: By default `OPENAI_BASE_URL`, or else OpenAI.
        api_key: By default `OPENAI_API_KEY`, which is not sent to a `base_url` given here.
        api_key_env: The environment variable that holds the key, wherever a call runs.
        system: A system message for every call.
        input_price, output_price: The price of a million tokens.
        json_attempts: How many replies `json` may pay for before it gives up.
        enforce_schema: Turn this off for a server that rejects a JSON schema.
        max_retries, timeout: The SDK's retries on 429, 5xx and lost connections; seconds a request.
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
        self.input_price = _checks.number("input_price", input_price or 0, minimum=0)
        self.output_price = _checks.number("output_price", output_price or 0, minimum=0)
        self.json_attempts = _checks.integer("json_attempts", json_attempts, minimum=1)
        self.enforce_schema = enforce_schema
        self._endpoint = Endpoint.resolve(
            base_url,
            api_key,
            api_key_env,
            headers=options.pop("extra_headers", None) or {},
            timeout=_checks.number("timeout", timeout, minimum=0.001),
            max_retries=_checks.integer("max_retries", max_retries, minimum=0),
        )
        self.options = _check_options(options)
        self._meter = Meter()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, base_url={self._endpoint.url!r})"

    @property
    def usage(self) -> Usage:
        """What this object has spent. A copy in another process counts for itself."""
        return self._meter.usage

    def text(self, prompt: str) -> str:
        """The reply, without any `<think>` block. One that is cut off or empty raises."""
        return run_steps(self._text(prompt), self._endpoint.send)

    async def atext(self, prompt: str) -> str:
        """`text`, for async code."""
        return await arun_steps(self._text(prompt), self._endpoint.asend)

    def json(self, prompt: str, schema: type[SchemaT]) -> SchemaT:
        """The reply as an instance of the pydantic model `schema`.

        A reply that does not validate is sent back with the reason, up to `json_attempts` in all.
        """
        return run_steps(self._json(prompt, schema), self._endpoint.send)

    async def ajson(self, prompt: str, schema: type[SchemaT]) -> SchemaT:
        """`json`, for async code."""
        return await arun_steps(self._json(prompt, schema), self._endpoint.asend)

    def _text(self, prompt: str) -> Steps[_Request, str]:
        text, cut_off = yield from self._exchange([check_filled("prompt", prompt)])
        if cut_off:
            raise TruncatedReplyError(f"the reply of {self.name} hit the token limit", text)
        if not text.strip():
            raise InvalidReplyError(f"the reply of {self.name} is empty", text)
        return text

    def _json(self, prompt: str, schema: type[SchemaT]) -> Steps[_Request, SchemaT]:
        described = strict.json_schema(schema)
        # Some servers only make a grammar of the schema, and the model never sees its descriptions.
        shown = json.dumps(described, ensure_ascii=False)
        question = _SCHEMA_PROMPT.format(check_filled("prompt", prompt), shown)
        enforced = {}
        if self.enforce_schema:
            enforced["response_format"] = strict.response_format(schema.__name__, described)
        turns = [question]
        for _ in range(self.json_attempts):
            text, cut_off = yield from self._exchange(turns, **enforced)
            try:
                if cut_off:
                    return _parse_if_whole(text, schema)
                return parse(text, schema)
            except InvalidReplyError as error:
                problem = error
            if cut_off:
                # Showing it again would cost as much as the limit, and invite the same rambling.
                turns = [f"{question}\n\n{_BE_BRIEF}"]
            else:
                turns = [question, text.strip() or "(nothing)", _RETRY_PROMPT.format(problem)]
        summary = f"{self.name} gave no valid {schema.__name__} in {self.json_attempts} attempt(s)"
        raise type(problem)(f"{summary}; the last reply failed because {problem}", text)

    def _exchange(self, turns: list[str], **extra: Any) -> Steps[_Request, tuple[str, bool]]:
        """One request, with turns that alternate. Gives the text, and whether it was cut off."""
        messages = [{"role": "system", "content": self.system}] if self.system else []
        for index, turn in enumerate(turns):
            messages.append({"role": "assistant" if index % 2 else "user", "content": turn})
        try:
            completion = yield {"model": self.name, "messages": messages, **self.options, **extra}
        except (openai.OpenAIError, ValueError) as error:
            # Its request and body can hold the key, so ours is raised later, with no link to it.
            status = getattr(error, "status_code", None)
            detail = getattr(error, "body", None) or f"{error} {error.__cause__ or ''}"
            failure = self._failure(detail, status)
        else:
            return self._read(completion)
        raise failure

    def _read(self, completion: Any) -> tuple[str, bool]:
        # The SDK passes on whatever came with HTTP 200, and some gateways report errors that way.
        choices = getattr(completion, "choices", None)
        message = getattr(choices[0], "message", None) if choices else None
        if not choices or message is None:
            raise self._failure(getattr(completion, "error", None) or f"no reply in {completion}")
        self._count(getattr(completion, "usage", None))
        ending = choices[0].finish_reason
        if ending == "error":
            raise self._failure(getattr(choices[0], "error", None) or "it stopped mid-reply")
        text = self._clean(message.content)
        if message.refusal or ending == "content_filter":
            reason = self._clean(message.refusal) or "a content filter stopped the reply"
            raise RefusalError(f"{self.name} refused: {reason}", text)
        return without_thinking(text), ending == "length"

    def _clean(self, content: Any) -> str:
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content if isinstance(part, dict))
        # Half of a surrogate pair is valid JSON, but could be neither stored nor sent back.
        text = str(content or "").encode(errors="replace").decode()
        return self._endpoint.redact(text, _SHORTEST_KEY_IN_ANSWERS)

    def _count(self, reported: Any) -> None:
        read = getattr(reported, "prompt_tokens", None) or 0
        written = getattr(reported, "completion_tokens", None) or 0
        cost = (read * self.input_price + written * self.output_price) / 1e6
        usage = Usage(1, read, written, cost)
        self._meter.add(usage)
        report_usage(usage)

    def _failure(self, detail: Any, status: int | None = None) -> ModelError:
        if isinstance(detail, dict):
            detail = detail.get("message") or detail
        message = f"{self!r} failed" + (f" with HTTP {status}" if status else "")
        message += f": {self._endpoint.redact(str(detail)).strip()[:1000]}"
        if status in (401, 403) and self._endpoint.key is None:
            message += " (no key was sent; pass api_key= or api_key_env=)"
        return ModelError(message, status)


def _parse_if_whole(text: str, schema: type[SchemaT]) -> SchemaT:
    """A model held to a grammar can finish its object, and then pad it until the limit."""
    try:
        return schema.model_validate_json(text)
    except ValueError:
        raise TruncatedReplyError("it was cut off at the token limit", text) from None


def _check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    for name in options:
        if name in _OUR_OPTIONS:
            raise TypeError(f"ChatModel sets the option {name!r} itself")
        if name not in _SDK_OPTIONS:
            raise TypeError(f"unknown option {name!r}; put a server's own options in extra_body=")
    return dict(options)

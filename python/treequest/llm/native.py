"""The providers' own APIs, through pydantic-ai. A request and its reply have the shape of a chat
completion's on our side, so that one piece of code reads, bills and retries them all."""

import functools
import json
import os
import time
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import httpx2
from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings

from treequest.llm.endpoint import new_client
from treequest.llm.secret import revealed

if TYPE_CHECKING:
    from treequest.llm.endpoint import Endpoint
    from treequest.llm.replies import Response

# The names that chat completions give to the same settings.
_RENAMED = {
    "max_completion_tokens": "max_tokens",
    "stop": "stop_sequences",
    "reasoning_effort": "thinking",
}
# The SDKs add headers from the environment. Listing what may go also stops any new ones.
_SDK_HEADERS = ("host", "accept", "content-", "anthropic-version", "anthropic-beta")

_response: ContextVar["Response"] = ContextVar("response")


def takes_option(name: str) -> bool:
    is_common = _RENAMED.get(name, name) in ModelSettings.__annotations__
    return is_common or name.startswith(("openai_", "anthropic_", "google_"))


async def receive(
    endpoint: "Endpoint", api: str, request: dict[str, Any], response: "Response"
) -> None:
    credentials = json.dumps([endpoint.all_headers(), revealed(endpoint.query or {})])
    model = _model(os.getpid(), api, request["model"], endpoint.url, credentials)
    _response.set(response)
    try:
        async with model_request_stream(
            model,
            list(map(_message, request["messages"])),
            model_settings=_settings(endpoint, request),
            model_request_parameters=_parameters(request.get("response_format", {})),
            instrument=False,
        ) as stream:
            response.status = 200
            async for event in stream:
                response.add({"choices": {"delta": _delta(event)}})
            response.add(_last_chunk(stream.get()))
    except exceptions.ModelConnectionError as error:
        response.error = error
    except (exceptions.AgentRunError, exceptions.UserError) as error:
        # What the library itself declines, such as a schema for an older model, was never sent.
        unsent = 400 if isinstance(error, exceptions.UserError) else 200
        response.status = getattr(error, "status_code", unsent)
        response.headers = getattr(error, "headers", None) or {}
        response.add({"error": str(getattr(error, "body", None) or error)})


@functools.lru_cache(maxsize=64)
def _model(process_id: int, api: str, name: str, url: str, credentials: str) -> Model[Any]:
    """No SDK is given the key: it is put in each request as that leaves. None retries."""
    headers, query = json.loads(credentials)

    async def sign(request: httpx2.Request) -> None:
        kept = [pair for pair in request.headers.items() if pair[0].startswith(_SDK_HEADERS)]
        request.headers = httpx2.Headers(dict(kept) | headers)
        request.url = request.url.copy_merge_params(query)
        # Loading an SDK takes seconds, in which nothing is billed.
        _response.get().sent_at = time.monotonic()

    client: dict[str, Any] = {
        "api_key": "none",
        "base_url": url,
        "http_client": new_client(event_hooks={"request": [sign]}),
    }
    if api == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(**client))
    if api == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(**client))
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIResponsesModel(name, provider=OpenAIProvider(**client))


def _message(message: dict[str, str]) -> messages.ModelMessage:
    if message["role"] == "assistant":
        return messages.ModelResponse([messages.TextPart(message["content"])])
    if message["role"] == "system":
        return messages.ModelRequest([messages.SystemPromptPart(message["content"])])
    return messages.ModelRequest.user_text_prompt(message["content"])


def _settings(endpoint: "Endpoint", request: dict[str, Any]) -> Any:
    # Unlike a chat completion, a response is by default kept on OpenAI's servers.
    settings: dict[str, Any] = {
        "max_retries": 0,
        "timeout": endpoint.timeout,
        "openai_store": False,
    }
    if body := endpoint.extra_body():
        settings["extra_body"] = body
    for name in filter(takes_option, request):
        settings[_RENAMED.get(name, name)] = request[name]
    return settings


def _parameters(response_format: dict[str, Any]) -> ModelRequestParameters:
    if described := response_format.get("json_schema"):
        output = OutputObjectDefinition(described["schema"], described["name"])
        return ModelRequestParameters(output_mode="native", output_object=output)
    return ModelRequestParameters()


def _delta(event: messages.ModelResponseStreamEvent) -> dict[str, str | None]:
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            return {"content": text}
        case messages.PartStartEvent(part=messages.ThinkingPart(content=text)):
            return {"reasoning": text}
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            return {"content": text}
        case messages.PartDeltaEvent(delta=messages.ThinkingPartDelta() as thinking):
            return {"reasoning": thinking.content_delta}
    return {}


def _last_chunk(reply: messages.ModelResponse) -> dict[str, Any]:
    details = reply.provider_details or {}
    # The library's own reason is "stop" also for a stream that merely broke off.
    ending = details.get("finish_reason") or details.get("block_reason")
    if reply.finish_reason == "content_filter":
        ending = "content_filter"
    usage = {
        "prompt_tokens": reply.usage.input_tokens,
        "completion_tokens": reply.usage.output_tokens,
        "prompt_tokens_details": {
            "cached_tokens": reply.usage.cache_read_tokens,
            "cache_write_tokens": reply.usage.cache_write_tokens,
        },
    }
    return {
        "model": reply.model_name,
        "service_tier": details.get("service_tier"),
        "choices": {"finish_reason": ending},
        "usage": usage,
    }

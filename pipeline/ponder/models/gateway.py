"""Sends calls on one event loop that all of a worker's threads share."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from ponder.concurrency import BackgroundLoop
from ponder.models import native
from ponder.models.attempts import Attempt
from ponder.models.catalog import Model
from ponder.models.failures import TOO_LONG, CallFailed, classify
from ponder.models.library import idle_logger, litellm
from ponder.models.pricing import TokenUsage
from ponder.records.text import storable

Hear = Callable[[str], None]
"""Is given each piece of a reply's text as it comes."""


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str
    usage: TokenUsage | None
    cost_usd: Decimal | None


class Gateway:
    def __init__(self) -> None:
        # LiteLLM is imported now, so that no call's deadline pays for it.
        self._loop = BackgroundLoop("models", at_close=litellm().close_litellm_async_clients)

    def send(
        self, attempt: Attempt, headers: dict[str, str], hear: Hear | None = None
    ) -> Future[Completion]:
        """Make exactly one request. Cancelling the future closes its connection."""
        return self._loop.submit(_complete(attempt, headers, hear))

    def embed(self, attempt: Attempt, headers: dict[str, str]) -> Future[Completion]:
        """The completion's text is the vector, as JSON."""
        return self._loop.submit(_embed(attempt, headers))

    def close(self) -> None:
        self._loop.close()


async def _complete(attempt: Attempt, headers: dict[str, str], hear: Hear | None) -> Completion:
    model = attempt.model
    arguments: dict[str, Any] = {
        "messages": attempt.messages,
        "temperature": attempt.temperature,
        "max_tokens": attempt.max_tokens,
        "response_format": attempt.response_format,
        "stream": False,
        "n": None,
    }
    if attempt.tools:
        arguments["tools"] = native.definitions(attempt.tools)
        # LiteLLM would drop them silently for a model that its table does not list.
        allowed = model.parameters.get("allowed_openai_params", ())
        arguments["allowed_openai_params"] = [*allowed, "tools"]
    if not hear:
        listed = bool(model.price and model.price.listed)
        arguments["litellm_logging_obj"] = idle_logger(model.litellm_name, prices=listed)
    send = partial(_streamed, hear) if hear else litellm().acompletion
    response = await _request(send, model, arguments, headers)
    usage = _usage(response)
    if usage and model.cuts_prompts_at and usage.input_tokens >= model.cuts_prompts_at:
        raise CallFailed(TOO_LONG, model, "its server cut the prompt short.", status="failed")
    text, finish_reason = "", "stop"
    if response.choices:
        message = response.choices[0].message
        refusal = getattr(message, "refusal", None)
        text = message.content or refusal or ""
        if attempt.tools:
            text = native.reply_text(text, message.tool_calls or (), attempt.tools)
        finish_reason = "content_filter" if refusal else response.choices[0].finish_reason
    return _priced(model, response, storable(text), finish_reason)


async def _streamed(hear: Hear, **arguments: Any) -> Any:
    """The whole response, as if it had not been streamed."""
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    stream, chunks, usage = await litellm().acompletion(**arguments | streaming), [], None
    try:
        async for chunk in stream:
            chunks.append(chunk)
            if chunk.choices and (text := chunk.choices[0].delta.content):
                hear(text)
            # Where the provider sent no usage, LiteLLM adds an estimate, which is no bill.
            if _usage(chunk) and any(map(_usage, stream.chunks)):
                usage = chunk.usage
    finally:
        await stream.aclose()
    response = litellm().stream_chunk_builder(chunks, messages=arguments["messages"])
    response.usage = usage
    response._hidden_params["response_cost"] = getattr(usage, "cost", None)
    return response


async def _embed(attempt: Attempt, headers: dict[str, str]) -> Completion:
    arguments = {"input": [attempt.turns[0].content]}
    response = await _request(litellm().aembedding, attempt.model, arguments, headers)
    vector: Any = next((item["embedding"] for item in response.data), [])
    return _priced(attempt.model, response, json.dumps(vector), "stop")


async def _request(
    send: Callable[..., Awaitable[Any]], model: Model, own: dict[str, Any], headers: dict[str, str]
) -> Any:
    arguments = model.parameters | own
    arguments |= {
        "model": model.litellm_name,
        "api_base": model.api_base,
        "api_key": model.api_key,
        # Every request needs its own ledger row, so the libraries may not retry.
        "max_retries": 0,
        "num_retries": 0,
        # Some models take no temperature but their own.
        "drop_params": True,
        # This bounds each read only. The deadline below bounds the whole call.
        "timeout": model.timeout_seconds + 1,
    }
    if model.api_base:
        arguments["extra_headers"] = arguments.get("extra_headers", {}) | headers
    try:
        async with asyncio.timeout(model.timeout_seconds):
            return await send(**arguments)
    except TimeoutError:
        detail = f"no reply in {model.timeout_seconds:g} s."
        raise CallFailed("model_timeout", model, detail, status="aborted") from None
    except Exception as error:
        raise classify(error, model, with_tools="tools" in own) from None


def _priced(model: Model, response: Any, text: str, finish_reason: str) -> Completion:
    usage, listed_cost = _usage(response), response._hidden_params.get("response_cost")
    cost = model.price.cost(usage, listed_cost) if model.price else None
    return Completion(text, finish_reason, usage, cost)


def _usage(response: Any) -> TokenUsage | None:
    usage = getattr(response, "usage", None)
    # LiteLLM fills in zeros when the provider reports nothing.
    if not usage or not (usage.prompt_tokens or usage.completion_tokens):
        return None
    return TokenUsage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens or 0,
        cached_tokens=getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0,
        reasoning_tokens=getattr(usage.completion_tokens_details, "reasoning_tokens", 0) or 0,
    )

"""Sends calls on one event loop that all of a worker's threads share."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from io import StringIO
from typing import Any

from ponder.concurrency import BackgroundLoop
from ponder.models.catalog import Model
from ponder.models.failures import TOO_LONG, BrokenStream, CallFailed, classify
from ponder.models.library import idle_logger, lighten, litellm, table_cost
from ponder.models.replies.reader import MAX_REPLY_CHARACTERS, OVER_THE_LIMIT, OVERLONG
from ponder.models.requests.attempts import Attempt
from ponder.models.transport import completion, savings, shortcut
from ponder.models.transport.completion import Completion, cost_of, thinking_of, usage_of
from ponder.models.transport.direct import DirectClient
from ponder.models.transport.read_limit import ReadLimit

Hear = Callable[[str], None]
"""Is given each piece of a reply's text as it comes."""
_Send = Callable[..., Awaitable[Any]]
"""Makes a request, given LiteLLM's arguments."""


class Gateway:
    def __init__(self) -> None:
        litellm()  # It is imported now, so that no call's deadline pays for it.
        shortcut.install()
        self._direct = DirectClient()
        self._loop = BackgroundLoop("models", at_close=self._hang_up)

    def send(
        self,
        attempt: Attempt,
        headers: dict[str, str],
        hear: Hear | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> Future[Completion]:
        """Make exactly one request. Cancelling the future closes its connection.

        `files` has the bytes of the attempt's attachments, by digest.
        """
        model, limit = attempt.model, ReadLimit()
        listed = bool(model.price and model.price.listed)
        is_direct = model.profile.entry.transport == "direct" and not hear
        send: _Send
        if hear:
            send = partial(_streamed, hear, limit)
        elif is_direct:
            send = partial(self._direct.complete, limit, listed)
        else:
            send = partial(_whole, listed)
        arguments = attempt.arguments(files or {}, read_only=is_direct)
        return self._loop.submit(_complete(attempt, send, arguments, headers, limit))

    def embed(self, attempt: Attempt, headers: dict[str, str]) -> Future[Completion]:
        """The completion's text is the vector, as JSON."""
        return self._loop.submit(_embed(attempt, headers))

    def close(self) -> None:
        self._loop.close()

    async def _hang_up(self) -> None:
        await self._direct.close()
        await litellm().close_litellm_async_clients()
        # That closes every gateway's clients, and would go on giving them out.
        litellm().in_memory_llm_clients_cache.flush_cache()


async def _complete(
    attempt: Attempt,
    send: _Send,
    arguments: dict[str, Any],
    headers: dict[str, str],
    limit: ReadLimit,
) -> Completion:
    model = attempt.model
    response, logger = await _request(send, model, arguments, headers, limit)
    read = completion.read(response, model, attempt.tools, with_ids=bool(attempt.verbatim))
    if read.usage and model.cuts_prompts_at and read.usage.input_tokens >= model.cuts_prompts_at:
        raise CallFailed(TOO_LONG, model, "its server cut the prompt short.", status="failed")
    quote = partial(table_cost, logger, response)
    return replace(read, cache_saving_usd=savings.of_cache(read, model.price, quote))


async def _whole(prices: bool, /, **arguments: Any) -> tuple[Any, Any]:
    """The response, and LiteLLM's logger of the call."""
    logger = idle_logger(arguments["model"], prices=prices)
    return await litellm().acompletion(**arguments, litellm_logging_obj=logger), logger


async def _streamed(hear: Hear, limit: ReadLimit, **arguments: Any) -> tuple[Any, Any]:
    """The whole response, as if it had not been streamed, and LiteLLM's logger of the call."""
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    stream, chunks, usage = await litellm().acompletion(**arguments | streaming), [], None
    said, thought = StringIO(), StringIO()
    try:
        async for chunk in stream:
            chunks.append(chunk)
            for choice in chunk.choices[:1]:
                text, thinking = choice.delta.content or "", thinking_of(choice.delta)
                calls = (call.function.arguments or "" for call in choice.delta.tool_calls or ())
                limit.count_piece(sum(map(len, (text, thinking, *calls))))
                said.write(text)
                thought.write(thinking)
                if text:
                    hear(text)
            # Where the provider sent no usage, LiteLLM adds an estimate, which is no bill.
            if usage_of(chunk) and any(map(usage_of, stream.chunks)):
                usage = chunk.usage
            lighten(stream, chunks)
    except Exception as error:
        raise BrokenStream(str(error)) from error
    finally:
        await stream.aclose()
    response = litellm().stream_chunk_builder(chunks, messages=arguments["messages"])
    for choice in response.choices[:1]:
        choice.message.content = said.getvalue()
        choice.message.reasoning_content = thought.getvalue()
    response.usage = usage
    response._hidden_params["response_cost"] = getattr(usage, "cost", None)
    return response, stream.logging_obj


async def _embed(attempt: Attempt, headers: dict[str, str]) -> Completion:
    model = attempt.model
    arguments = model.profile.parameters.passed | {"input": [attempt.turns[0].text]}
    response = await _request(litellm().aembedding, model, arguments, headers, ReadLimit())
    vector = json.dumps(next((item["embedding"] for item in response.data), []))
    if len(vector) > MAX_REPLY_CHARACTERS:
        raise _overlong(model)
    usage = usage_of(response)
    read = Completion(vector, "stop", usage, cost_of(response, model, usage))
    return replace(read, cache_saving_usd=savings.of_cache(read, model.price))


async def _request(
    send: _Send,
    model: Model,
    arguments: dict[str, Any],
    headers: dict[str, str],
    limit: ReadLimit,
) -> Any:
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
            with limit.in_force():
                response = await send(**arguments)
    except TimeoutError:
        detail = f"no reply in {model.timeout_seconds:g} s."
        raise CallFailed("model_timeout", model, detail, status="aborted") from None
    except Exception as error:
        if not limit.is_spent:
            raise classify(error, model, with_tools="tools" in arguments) from None
    if limit.is_spent:
        raise _overlong(model)
    return response


def _overlong(model: Model) -> CallFailed:
    return CallFailed(OVERLONG, model, OVER_THE_LIMIT, status="unknown")

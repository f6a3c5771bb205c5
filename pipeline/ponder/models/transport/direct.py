"""Posts a chat completion straight to a server that speaks OpenAI's wire format.

Most of a call's CPU in LiteLLM goes to what surrounds the request. This leaves that out. LiteLLM
still words the parameters, reads the reply and names an error, so both paths agree.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from pydantic_core import to_json

from ponder.models.library import idle_logger, litellm
from ponder.models.transport.read_limit import LONGEST_ERROR, ReadLimit

_NO_TIMEOUT = aiohttp.ClientTimeout()
"""The gateway keeps the time."""
_RETRYING = ("max_retries", "num_retries", "timeout")
"""These tell LiteLLM's client what this one does anyway."""
_IDLE_SECONDS = 4
"""Under the 5 s after which many servers close a connection, perhaps just as it is used again."""


class DirectClient:
    """For one event loop."""

    async def complete(
        self,
        limit: ReadLimit,
        prices: bool,
        /,
        *,
        model: str,
        messages: list[dict[str, Any]],
        api_base: str,
        api_key: str | None,
        extra_headers: Mapping[str, str],
        **options: Any,
    ) -> tuple[Any, Any]:
        """Takes LiteLLM's arguments. Gives its response, and a logger if that `prices` it."""
        name = model.removeprefix("openai/")
        body = {"model": name, "messages": messages} | _worded(name, json.dumps(options))
        url = f"{api_base.rstrip('/')}/chat/completions"
        headers = {"Authorization": f"Bearer {api_key}", **extra_headers}
        sent = aiohttp.BytesPayload(to_json(body), content_type="application/json")
        async with self._session.post(url, data=sent, headers=headers, proxy=_proxy(url)) as reply:
            content = await _read(reply, limit)
        try:
            response = _as_response(reply, content)
        except Exception as error:
            raise _named(error, name) from error
        if not prices:
            return response, None
        logger = idle_logger(model, prices=True)
        logger.update_environment_variables(
            model=name,
            optional_params=body,
            litellm_params={"api_base": api_base, "base_model": options.get("base_model")},
            custom_llm_provider="openai",
        )
        response._hidden_params["custom_llm_provider"] = "openai"
        response._hidden_params["response_cost"] = logger.response_cost_calculator(result=response)
        return response, logger

    async def close(self) -> None:
        await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=_NO_TIMEOUT,
        )


@lru_cache(maxsize=64)
def _worded(model: str, options: str) -> dict[str, Any]:
    """The body's fields, as LiteLLM would send them to this model."""
    given = {name: value for name, value in json.loads(options).items() if name not in _RETRYING}
    fields: dict[str, Any] = litellm().utils.get_optional_params(
        model, custom_llm_provider="openai", stream=None, **given
    )
    extra: dict[str, Any] = fields.pop("extra_body", {})
    return fields | extra


@lru_cache(maxsize=256)
def _proxy(url: str) -> str | None:
    """aiohttp would look this up on another thread for every request."""
    parts = urlsplit(url)
    return None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)


async def _read(reply: aiohttp.ClientResponse, limit: ReadLimit) -> bytes:
    content = bytearray()
    async for piece in reply.content.iter_any():
        content += piece
        if not reply.ok and len(content) >= LONGEST_ERROR:
            return bytes(content[:LONGEST_ERROR])
        limit.count_bytes(len(piece))
    return bytes(content)


def _as_response(reply: aiohttp.ClientResponse, content: bytes) -> Any:
    if reply.status >= 300:
        headers = {name: value for name, value in reply.headers.items() if "retry" in name.lower()}
        request = httpx.Request("POST", str(reply.url))
        response = httpx.Response(reply.status, headers=headers, content=content, request=request)
        raise httpx.HTTPStatusError(_said(response), request=request, response=response)
    return litellm().utils.convert_to_model_response_object(
        json.loads(content), litellm().ModelResponse()
    )


def _said(response: httpx.Response) -> str:
    """In the words of OpenAI's client, which LiteLLM's patterns expect."""
    with suppress(ValueError):
        return f"Error code: {response.status_code} - {response.json()}"
    return response.text.strip() or f"Error code: {response.status_code}"


def _named(error: Exception, model: str) -> Exception:
    """As the exception that LiteLLM would have raised."""
    response = getattr(error, "response", None)
    body = None
    with suppress(AttributeError, ValueError):
        body = (whole := response.json()).get("error", whole)  # type: ignore[union-attr]
    theirs = litellm().llms.openai.common_utils.OpenAIError(
        status_code=getattr(response or error, "status_code", 500),
        message=getattr(error, "message", str(error)),
        response=response,
        headers=getattr(response, "headers", None),
        body=body,
    )
    try:
        named: Exception = litellm().exception_type(model, theirs, "openai")
    except Exception as raised:
        return raised
    return named

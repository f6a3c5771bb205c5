"""Takes LiteLLM's ordinary chat requests past OpenAI's SDK, where it spends much of a call's CPU.

LiteLLM still chooses the address, the credentials and the body, and the request leaves by the
SDK's own HTTP client. The SDK sends any request that is not ordinary, and reads any such answer.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

import httpx
from pydantic_core import to_json

from ponder.models.library import is_idle, litellm

if TYPE_CHECKING:
    from openai import AsyncOpenAI


@cache
def install() -> None:
    """Only Ponder's own calls take it. Those of a tool that uses LiteLLM go as they did."""
    handler = litellm().main.openai_chat_completions
    by_sdk = handler.make_openai_chat_completion_request
    handler.make_openai_chat_completion_request = partial(_exchange, by_sdk)


@dataclass(frozen=True)
class _Parsed:
    """In place of the SDK's objects, which LiteLLM only turns back into their JSON."""

    fields: dict[str, Any]

    def model_dump(self) -> dict[str, Any]:
        return self.fields


async def _exchange(
    by_sdk: Callable[..., Awaitable[Any]], openai_aclient: "AsyncOpenAI", **call: Any
) -> Any:
    """The reply's headers and its body. After a post, `by_sdk` only reads, and sends nothing."""
    sdk, data = openai_aclient, call["data"]
    if not (is_idle(call["logging_obj"]) and _is_ordinary(sdk, data)):
        return await by_sdk(sdk, **call)
    try:
        response = await _post(sdk, data, call["timeout"])
    except Exception as error:
        return await by_sdk(_replaying(sdk, error), **call)
    with suppress(ValueError):
        if response.is_success and isinstance(fields := json.loads(response.content), dict):
            return dict(response.headers.items()), _Parsed(fields)
    return await by_sdk(_replaying(sdk, response), **call)


def _is_ordinary(sdk: "AsyncOpenAI", data: Mapping[str, Any]) -> bool:
    """Under a workload identity there is no such header, because the SDK must fetch a token."""
    has_key = "Authorization" in sdk.auth_headers
    return has_key and not (data.get("stream") or data.get("extra_query"))


async def _post(sdk: "AsyncOpenAI", data: Mapping[str, Any], timeout: Any) -> httpx.Response:
    body = dict(data)
    # The SDK marks a header that it leaves out with an object.
    own = {name: value for name, value in sdk.default_headers.items() if isinstance(value, str)}
    layers = (sdk.auth_headers, own, body.pop("extra_headers", None) or {})
    headers = {name.lower(): value for layer in layers for name, value in layer.items()}
    body |= body.pop("extra_body", None) or {}
    client: Any = sdk._client
    response: httpx.Response = await client.post(
        _address(sdk.base_url), content=to_json(body), headers=headers, timeout=timeout
    )
    return response


@lru_cache(maxsize=256)
def _address(base: object) -> httpx.URL:
    url = httpx.URL(str(base))
    return url.copy_with(raw_path=url.raw_path + b"chat/completions")


def _replaying(sdk: "AsyncOpenAI", outcome: httpx.Response | Exception) -> "AsyncOpenAI":
    """An SDK client that sends nothing, and meets what the real request met."""

    def answer(_request: httpx.Request) -> httpx.Response:
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    client: Any = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    return sdk.with_options(http_client=client)

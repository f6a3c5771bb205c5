"""Tools behind an HTTP address that the operator names."""

import json
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import httpx

from ponder.records.schemas.parameters import parameters_schema
from ponder.records.tools import MAX_RESULT_CHARACTERS, as_text
from ponder.settings.tools import HttpConfig
from ponder.tools.tool import Tool, ToolContext, ToolFailed, headers_from

_MOST_BYTES = 4 * MAX_RESULT_CHARACTERS + 4
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.LocalProtocolError)
_FROM_A_GATEWAY = (502, 503, 504)
"""A gateway may answer with these after it has passed the request on."""
_NOT_TAKEN_UP = (501, 505, 510, 511)
"""The only server errors which say that nothing was done."""


class HttpTools:
    def tool(self, name: str, config: HttpConfig) -> Tool:
        schema = parameters_schema(config.parameters)
        return Tool(name, "http", config.description, schema, config, partial(self._run, config))

    @cached_property
    def _tls(self) -> Any:
        return httpx.create_ssl_context()

    async def _run(
        self, config: HttpConfig, arguments: dict[str, Any], context: ToolContext
    ) -> Any:
        secrets = headers_from(config.headers_env)
        headers = secrets | {
            "Idempotency-Key": context.idempotency_key,
            "X-Ponder-Request-Id": str(context.request_id),
            "X-Ponder-Tenant": context.tenant.encode("ascii", "backslashreplace").decode(),
            "Accept-Encoding": "identity",
        }
        url, body = httpx.URL(config.url), None
        if config.method == "GET":  # The operator's own parameters win over the model's.
            query = {name: _in_a_query(value) for name, value in arguments.items()}
            url = url.copy_with(params=httpx.QueryParams(query).merge(url.params))
        else:
            body = arguments
        # A client of its own shares no cookies between tenants, and has no idle connection whose
        # closing would hide an outcome.
        timeout = httpx.Timeout(None, connect=min(10, config.timeout_seconds / 2))
        try:
            async with (
                httpx.AsyncClient(verify=self._tls, timeout=timeout) as client,
                client.stream(config.method, url, json=body, headers=headers) as response,
            ):
                text = await _text(response)
        except _NEVER_SENT as error:
            message = f"The tool cannot be reached ({type(error).__name__})."
            raise ToolFailed("tool_unreachable", message, ran="no", retryable=True) from None
        except httpx.HTTPError as error:
            message = f"The connection to the tool broke ({type(error).__name__})."
            raise ToolFailed("tool_unreachable", message, ran="maybe", retryable=True) from None

        for secret in secrets.values():
            text = text.replace(secret, "[key]") if len(secret) > 7 else text
        if not response.is_success:
            raise _failure(response.status_code, text, config)
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        return text


def _in_a_query(value: Any) -> list[str]:
    """A list repeats its name and a null is empty, as in OpenAPI.

    An object stays JSON, because spreading it would let a model name parameters of its own.
    """
    items = value if isinstance(value, list) else [value]
    return ["" if item is None else as_text(item) for item in items]


async def _text(response: httpx.Response) -> str:
    received = bytearray()
    async for piece in response.aiter_bytes():
        received += piece
        if len(received) > _MOST_BYTES:
            break
    return received.decode(response.encoding or "utf-8", "replace")


def _failure(status: int, text: str, config: HttpConfig) -> ToolFailed:
    said = "a redirect, which is not followed" if 300 <= status < 400 else text[:2000].strip()
    broke = status >= 500 and status not in _NOT_TAKEN_UP
    may_stop_halfway = config.safety == "effect" and not config.fails_cleanly
    is_hidden = status in _FROM_A_GATEWAY or (broke and may_stop_halfway)
    return ToolFailed(
        "tool_failed",
        f"The tool answered HTTP {status}: {said}".removesuffix(": "),
        ran="no" if status == 429 else "maybe" if is_hidden else "yes",
        retryable=status == 429 or status >= 500,
    )

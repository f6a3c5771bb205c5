"""How messages reach an MCP server: through a child's pipes, or over HTTP."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import anyio
import httpx2
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from pydantic import Field

from ponder.settings.tools import McpConfig
from ponder.tools.mcp.decoding import ReadableBody, reread
from ponder.tools.mcp.oauth import Credentials
from ponder.tools.mcp.refusals import check_status, method_of
from ponder.tools.tool import from_environment, headers_from

if TYPE_CHECKING:
    from mcp.client._transport import ReadStream, TransportStreams

_MAX_EVENT_BYTES = 16 * 2**20
_DIAL_SECONDS = 5
_IDLE_SECONDS = 1.5
"""Less than servers keep an idle socket, so that no call is sent into one as it closes."""


class SuppliedConfig(McpConfig):
    """A server that comes with its secrets' values, which `ponder.toml` may never hold."""

    values: dict[str, str] = Field(repr=False)
    """Its headers, or its command's variables."""


def transport(
    config: McpConfig, folder: Path, credentials: Credentials | None, at_end: Callable[[], None]
) -> AbstractAsyncContextManager[TransportStreams]:
    """`at_end` is called as soon as a child has hung up, whether or not a call is waiting."""
    supplied = config.values if isinstance(config, SuppliedConfig) else {}
    if config.mcp_url:
        return _over_http(config.mcp_url, headers_from(config.headers_env) | supplied, credentials)
    assert config.mcp_command
    command, *arguments = config.mcp_command
    variables = {name: from_environment(name) for name in config.pass_env} | supplied
    child = StdioServerParameters(command=command, args=arguments, env=variables, cwd=folder)
    return _over_pipes(child, at_end)


@asynccontextmanager
async def _over_pipes(
    child: StdioServerParameters, at_end: Callable[[], None]
) -> AsyncIterator[TransportStreams]:
    # Celery swaps `sys.stderr` for an object with no descriptor, which a child cannot inherit.
    async with stdio_client(child, errlog=sys.__stderr__ or sys.stderr) as (incoming, outgoing):
        yield _Watched(incoming, at_end), outgoing


@asynccontextmanager
async def _over_http(
    url: str, headers: dict[str, str], credentials: Credentials | None
) -> AsyncIterator[TransportStreams]:
    client = httpx2.AsyncClient(
        headers=headers,
        auth=credentials.auth() if credentials else None,
        timeout=httpx2.Timeout(None, connect=_DIAL_SECONDS),
        limits=httpx2.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS),
    )
    client.event_hooks = {
        "request": [credentials.note_token] if credentials else [],
        "response": [partial(check_status, client, bool(credentials)), _make_a_list_readable],
    }
    async with (
        client,
        streamable_http_client(
            url,
            http_client=client,
            max_sse_event_size=_MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


async def _make_a_list_readable(response: httpx2.Response) -> None:
    if response.is_success and method_of(response.request) == "tools/list":
        response.stream = ReadableBody(response)


class _Watched:
    """A stream that reports its end, which the SDK tells only to the calls in flight."""

    def __init__(
        self, stream: ReadStream[SessionMessage | Exception], at_end: Callable[[], None]
    ) -> None:
        self._stream = stream
        self._at_end = at_end

    async def receive(self) -> SessionMessage | Exception:
        try:
            return reread(await self._stream.receive())
        except (anyio.EndOfStream, anyio.ClosedResourceError):
            self._at_end()
            raise

    async def aclose(self) -> None:
        await self._stream.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

"""The tools of one MCP server, which is reconnected to whenever it has gone away."""

import asyncio
import logging
import time
from functools import partial
from pathlib import Path
from typing import Any

from mcp import types

from ponder.concurrency import in_thread
from ponder.errors import PonderError
from ponder.records.tools import User
from ponder.settings.tools import McpConfig, ToolConfig
from ponder.tools.mcp.connection import Connection
from ponder.tools.mcp.listing import Listing
from ponder.tools.mcp.results import failure_of, value_of
from ponder.tools.mcp.schemas import usable_schema
from ponder.tools.tool import Tool, ToolContext, ToolFailed

REST_SECONDS = 3.0
"""How long a server that could not be connected to is left alone."""
IDEMPOTENCY_KEY = "ponder/idempotency_key"
"""Where the key is in a call's `_meta`."""

log = logging.getLogger(__name__)


class McpServer:
    def __init__(self, name: str, config: McpConfig, folder: Path) -> None:
        self._name = name
        self.config = config
        self._folder = folder
        self._connections: list[Connection] = []
        """The last is the current one. Any others are finishing their calls or shutting down."""
        self._closed = False
        self._listing = Listing()
        self._tools: list[Tool] = []
        self._making = asyncio.Lock()

    async def tools(self) -> list[Tool]:
        connection = await self._connected()
        try:
            listed = await connection.tools()
        except ToolFailed:
            # A server that restarted since its last use is only found out by using it.
            listed = await (await self._connected()).tools()
        async with self._making:
            if listed != self._listing:
                # Checking schemas can take seconds, which calls in flight must not wait for.
                self._tools = await in_thread(lambda: list(map(self._tool, listed.tools.values())))
                self._listing = listed
                for name, cause in listed.left_out.items():
                    log.warning("The MCP server %r: %r is left out: %s.", self._name, name, cause)
            return list(self._tools)

    def left_out(self, user: User) -> dict[str, PonderError]:
        """The entries of its last listing that could not be made into tools."""
        return {
            f"{self._name}.{name}": PonderError(
                "unknown_tool", f"The MCP server {self._name!r} lists {name} wrongly: {cause}."
            )
            for name, cause in self._listing.left_out.items()
            if self.config.amended_by(self.config.each.get(name)).allows(user.tenant, user.role)
        }

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(connection.close() for connection in self._connections))

    async def _connected(self) -> Connection:
        if self._closed:
            message = f"The MCP server {self._name!r} cannot be used: the worker is stopping."
            raise ToolFailed("tool_unreachable", message, ran="no", retryable=True)
        if not self._connections or _is_replaceable(self._connections[-1]):
            self._connections = [each for each in self._connections if not each.ended]
            self._connections.append(Connection(self._name, self.config, self._folder))
        connection = self._connections[-1]
        await connection.opened()
        return connection

    def _tool(self, listed: types.Tool) -> Tool:
        config = _config_of(listed, self.config)
        return Tool(
            name=f"{self._name}.{listed.name}",
            kind="mcp",
            description=config.description or listed.description or listed.title or "",
            parameters=usable_schema(listed.input_schema),
            config=config,
            run=partial(self._run, listed.name, config),
        )

    async def _run(
        self, name: str, config: ToolConfig, arguments: dict[str, Any], context: ToolContext
    ) -> Any:
        try:
            # A call sent with next to no time left would only end with its outcome unknown.
            async with asyncio.timeout(config.timeout_seconds / 2):
                connection = await self._connected()
        except TimeoutError:
            message = f"The MCP server {self._name!r} is still being connected to."
            raise ToolFailed("tool_unreachable", message, ran="no", retryable=True) from None
        meta = {IDEMPOTENCY_KEY: context.idempotency_key}
        result = await connection.call(name, arguments, meta, is_effect=config.safety == "effect")
        if result.is_error:
            raise ToolFailed("tool_failed", failure_of(result))
        return value_of(result)


def _is_replaceable(connection: Connection) -> bool:
    if connection.failed_at is not None:
        return time.monotonic() - connection.failed_at >= REST_SECONDS
    return connection.retired


def _config_of(listed: types.Tool, server: McpConfig) -> ToolConfig:
    """The server's settings, then the tool's hints, then the operator's word on this tool."""
    shared = server.model_fields_set & (ToolConfig.model_fields.keys() - {"description"})
    settings = {name: getattr(server, name) for name in shared}
    if server.trust_hints and (hints := listed.annotations):
        if hints.read_only_hint:
            settings.setdefault("safety", "read")
        elif hints.idempotent_hint:
            settings.setdefault("safety", "idempotent")
    return ToolConfig(**settings).amended_by(server.each.get(listed.name))

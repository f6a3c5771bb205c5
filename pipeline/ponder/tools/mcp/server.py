"""The tools of one MCP server, which is reconnected to whenever it has gone away."""

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mcp import types

from ponder.records.parameters import parameters_schema
from ponder.records.parts import PDF
from ponder.settings.tools import McpConfig, ToolConfig
from ponder.tools.mcp.connection import Connection
from ponder.tools.tool import Tool, ToolContext, ToolFailed

REST_SECONDS = 3.0
"""How long a server that could not be connected to is left alone."""
IDEMPOTENCY_KEY = "ponder/idempotency_key"
"""Where the key is in a call's `_meta`."""
_MAX_ERROR_CHARACTERS = 4000


class McpServer:
    def __init__(self, name: str, config: McpConfig, folder: Path) -> None:
        self._name = name
        self.config = config
        self._folder = folder
        self._connections: list[Connection] = []
        """The last is the current one. Any others are finishing their calls or shutting down."""
        self._closed = False

    async def tools(self) -> list[Tool]:
        connection = await self._connected()
        try:
            listed = await connection.tools()
        except ToolFailed:
            # A server that restarted since its last use is only found out by using it.
            listed = await (await self._connected()).tools()
        return [self._tool(each) for each in listed]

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
            parameters=_schema_of(listed),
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
            cause = _text_of(result)[:_MAX_ERROR_CHARACTERS]
            raise ToolFailed("tool_failed", cause or "The tool failed, and gave no cause.")
        return _value_of(result)


def _is_replaceable(connection: Connection) -> bool:
    if connection.failed_at is not None:
        return time.monotonic() - connection.failed_at >= REST_SECONDS
    return connection.retired


def _schema_of(listed: types.Tool) -> dict[str, Any]:
    """Where its schema is unusable, the server alone checks the arguments."""
    try:
        return parameters_schema(listed.input_schema)
    except ValueError:
        return parameters_schema({})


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


def _value_of(result: types.CallToolResult) -> Any:
    files = list(filter(None, map(_file, result.content)))
    said = _said(result.model_copy(update={"content": [b for b in result.content if not _file(b)]}))
    return [*([said] if said != "" else []), *files] if files else said


def _file(block: types.ContentBlock) -> dict[str, Any] | None:
    """An image or a PDF, as the part that a Python tool would return."""
    match block:
        case types.ImageContent(data=data, mime_type=kind):
            return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
        case types.EmbeddedResource(
            resource=types.BlobResourceContents(blob=data, mime_type=str(kind), uri=uri)
        ) if kind == PDF or kind.startswith("image/"):
            file = {"filename": unquote(str(uri))[-200:], "file_data": f"data:{kind};base64,{data}"}
            return {"type": "file", "file": file}
    return None


def _said(result: types.CallToolResult) -> Any:
    match result.structured_content:
        case None:
            return _text_of(result)
        case {"result": value, **others} if not others and not isinstance(value, dict):
            return value  # which the server's SDK wrapped only because it is not an object
        case structured:
            return structured


def _text_of(result: types.CallToolResult) -> str:
    return "\n".join(_in_words(block) for block in result.content)


def _in_words(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[a link to the resource {block.name}: {block.uri}]"
    if isinstance(block, types.EmbeddedResource):
        if isinstance(block.resource, types.TextResourceContents):
            return block.resource.text
        return f"[a file ({block.resource.mime_type or 'of unknown type'}), not shown]"
    return f"[{block.type} ({block.mime_type}), not shown]"

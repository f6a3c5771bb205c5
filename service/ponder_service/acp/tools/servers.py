"""The editor's MCP servers. They run beside the agent, and a job knows only their tools' shapes."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acp import schema
from pydantic import ValidationError

from ponder.errors import PonderError, explain
from ponder.tools.tool import Tool, ToolContext, ToolFailed
from ponder_service.acp.wording import Wording

if TYPE_CHECKING:
    from ponder.tools.mcp.server import McpServer

CALL_SECONDS = 600
MAX_SERVERS = 64


class Servers:
    def __init__(self, supplied: Sequence[Any], folder: Path, wording: Wording) -> None:
        if len(supplied) > MAX_SERVERS:
            message = f"A session takes at most {MAX_SERVERS} MCP servers, not {len(supplied)}."
            raise PonderError("invalid_request", message)
        self.tools: dict[str, Tool] = {}
        """As last listed, by the names that jobs know them by."""
        self.allowed: set[str] = set()
        """Those that the user has allowed for the whole session."""
        self._wording = wording
        self._servers: dict[str, McpServer] = {}
        self._refused: list[str] = []
        for given in supplied:
            name = _fit(given.name)[:40] or "editor"
            while name in self._servers:
                name += "_"
            try:
                self._servers[name] = _server(name, given, folder)
            except ValueError as error:
                cause = explain(error) if isinstance(error, ValidationError) else str(error)
                self._refused.append(wording.say("server_unusable", server=name, cause=cause))

    async def refresh(self) -> list[str]:
        """Start whichever are not running, and list their tools. Returns what went wrong."""
        tools: dict[str, Tool] = {}
        problems = list(self._refused)

        async def tools_of(name: str, server: "McpServer") -> list[Tool]:
            try:
                return await server.tools()
            except PonderError as error:
                problems.append(self._wording.say("server_unusable", server=name, cause=error))
                return []

        for listed in await asyncio.gather(*(tools_of(*each) for each in self._servers.items())):
            tools |= {_fit(tool.name)[:128]: tool for tool in listed}
        self.tools.update(tools)
        for name in self.tools.keys() - tools.keys():
            del self.tools[name]
        return problems

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))


async def run(tool: Tool, arguments: dict[str, Any], context: ToolContext) -> Any:
    """One attempt, and never a second. Raises `ToolFailed`."""
    assert tool.run
    try:
        async with asyncio.timeout(CALL_SECONDS):
            return await tool.run(arguments, context)
    except TimeoutError:
        message = f"The tool gave no result in {CALL_SECONDS} s."
        raise ToolFailed("tool_timeout", message, ran="maybe") from None


def _fit(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)


def _server(name: str, given: object, folder: Path) -> "McpServer":
    # The MCP SDK is slow to import, and many sessions have no server.
    from ponder.tools.mcp.server import McpServer
    from ponder.tools.mcp.transport import SuppliedConfig

    place: dict[str, Any]
    if isinstance(given, schema.McpServerStdio):
        values = {each.name: each.value for each in given.env}
        place = {"mcp_command": [given.command, *given.args]}
    elif isinstance(given, schema.HttpMcpServer):
        values = {each.name: each.value for each in given.headers}
        place = {"mcp_url": given.url}
    else:
        raise ValueError("only stdio and streamable HTTP are supported.")
    return McpServer(name, SuppliedConfig(**place, values=values, trust_hints=True), folder)

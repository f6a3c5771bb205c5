"""Reads a server's list of tools one entry at a time. The SDK refuses a page for one flaw."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mcp import Client, types
from mcp.client import MCPMessage, SendNext
from pydantic import ValidationError

from ponder.tools.mcp.decoding import readable

MAX_PAGES = 100
MAX_TOOLS = 1000

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")

log = logging.getLogger(__name__)


@dataclass
class Listing:
    tools: dict[str, types.Tool] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each other entry cannot be used, by its name, or else by its place in the list."""


class Lister:
    """Makes one listing at a time. It must be among the middleware of the client that it asks."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._listing = Listing()
        self._entries = 0

    async def listing(self, client: Client) -> Listing:
        listing = self._listing = Listing()
        self._entries = 0
        seen: set[str | None] = set()
        accepted: set[str] = set()
        cursor = None
        while cursor not in seen and len(seen) < MAX_PAGES and not self._is_full:
            seen.add(cursor)
            page = await client.list_tools(cursor=cursor)
            accepted.update(tool.name for tool in page.tools)
            cursor = page.next_cursor or None
        if cursor or self._is_full:
            message = (
                "The MCP server %r lists too many tools or pages. Its first %d tools are used."
            )
            log.warning(message, self._server, min(len(accepted), MAX_TOOLS))
        for name in listing.tools:
            if name in accepted:
                listing.left_out.pop(name, None)
            else:  # The protocol has a client drop these, and the SDK drops no others.
                listing.left_out[name] = "its x-mcp-header is not valid"
        kept = [name for name in listing.tools if name in accepted][:MAX_TOOLS]
        return Listing({name: listing.tools[name] for name in kept}, listing.left_out)

    async def __call__(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        page = await call_next(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        tools = [
            tool for entry in page["tools"] if not self._is_full and (tool := self._read(entry))
        ]
        return page | {"tools": [_for_the_sdk(tool) for tool in tools]}

    @property
    def _is_full(self) -> bool:
        return len(self._listing.tools) > MAX_TOOLS

    def _read(self, entry: Any) -> types.Tool | None:
        self._entries += 1
        name = f"(entry {self._entries})"
        try:
            name = _name_of(entry)
            tool = _tool(name, entry)
        except ValueError as error:
            if len(self._listing.left_out) < MAX_TOOLS:
                self._listing.left_out[name] = str(error)
            return None
        if self._listing.tools.get(name, tool) != tool:
            self._listing.left_out[f"{name} (an earlier entry)"] = "a later entry has the same name"
        self._listing.tools[name] = tool
        return tool


def _name_of(entry: Any) -> str:
    if not isinstance(entry, dict):
        raise ValueError("it is not an object")
    if not isinstance(name := entry.get("name"), str) or not name.strip():
        raise ValueError("it has no name" if name in (None, "") else f"its name is {name!r:.100}")
    return name


def _tool(name: str, entry: dict[str, Any]) -> types.Tool:
    """With only the fields that Ponder uses, so a flaw in any other does no harm."""
    words = {key: entry[key] for key in ("title", "description") if isinstance(entry.get(key), str)}
    tool = types.Tool(name=name, input_schema=_schema_of(entry), **words)
    with suppress(ValidationError):
        tool.annotations = types.ToolAnnotations.model_validate(entry.get("annotations"))
    return tool


def _schema_of(entry: dict[str, Any]) -> dict[str, Any]:
    schema: Any = next((entry[key] for key in _SCHEMA_KEYS if entry.get(key) is not None), {})
    if isinstance(schema, str):
        with suppress(ValueError):
            schema = json.loads(readable(schema))
    if isinstance(schema, dict):
        return schema
    if schema is True or schema == []:  # PHP writes an empty object as an empty list.
        return {}
    raise ValueError("its inputSchema is not an object")


def _for_the_sdk(tool: types.Tool) -> dict[str, Any]:
    """All that it needs is the properties, from which it copies arguments into headers."""
    given = tool.input_schema.get("properties")
    pairs = given.items() if isinstance(given, dict) else ()
    properties = {name: inner for name, inner in pairs if isinstance(inner, dict)}
    return {"name": tool.name, "inputSchema": {"type": "object", "properties": properties}}

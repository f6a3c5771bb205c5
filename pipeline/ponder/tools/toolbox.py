"""Every tool that a deployment has, and which of them a job may use."""

import asyncio
import threading
from collections.abc import Collection, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from ponder.concurrency import BackgroundLoop
from ponder.errors import PonderError, suggestion
from ponder.reasoning.strategy import owned_tools
from ponder.records.base import Fault
from ponder.records.reports.offers import ToolList
from ponder.records.schemas.parameters import parameters_schema, with_nulls
from ponder.records.tools import ToolDefinition, ToolInfo, User, match_tool
from ponder.settings import Config
from ponder.settings.tools import (
    KINDS,
    CallerConfig,
    HttpConfig,
    McpConfig,
    SandboxConfig,
    SqlConfig,
    ToolConfig,
)
from ponder.tools.functions import FUNCTIONS
from ponder.tools.http import HttpTools
from ponder.tools.sandbox.pool import Sandbox
from ponder.tools.sql.query import sql_tool
from ponder.tools.tool import Tool, ToolFailed

if TYPE_CHECKING:
    from ponder.tools.mcp.server import McpServer

T = TypeVar("T")

_LISTING_SECONDS = 120


@dataclass
class Offer:
    tools: dict[str, Tool] = field(default_factory=dict)
    missing: dict[str, PonderError] = field(default_factory=dict)
    """Why a wanted tool or server is not among them, by its name."""

    @property
    def infos(self) -> list[ToolInfo]:
        return [
            ToolInfo(
                name=tool.name,
                description=tool.description,
                parameters=with_nulls(tool.parameters),
                kind=tool.kind,
                safety=tool.config.safety,
                approval=bool(tool.config.approval),
            )
            for tool in self.tools.values()
        ]


class Toolbox:
    """Making one checks the configuration, and connects to nothing."""

    def __init__(self, config: Config) -> None:
        self._http, self._sandbox = HttpTools(), Sandbox()
        self.program_runner = self._sandbox.tool("program", config.program, trace=True)
        self._servers: dict[str, McpServer] = {}
        self._tools = dict(FUNCTIONS)
        self._loop: BackgroundLoop | None = None
        self._starting = threading.Lock()
        for name, table in config.tools.items():
            try:
                self._add(name, table, config)
            except ValueError as error:
                raise PonderError("invalid_setting", f"[tools.{name}] {error}.") from None

    @property
    def names(self) -> list[str]:
        """Of its tools and its MCP servers."""
        return [*self._tools, *self._servers]

    def holder_of(self, name: str) -> str:
        """The one of `names` that gives a job this tool."""
        return name if name in self.names else name.partition(".")[0]

    def listing(self, user: User) -> ToolList:
        offer = self.offer(self._names_for(user), user)
        faults = [Fault(code=why.code, message=why.message) for why in offer.missing.values()]
        return ToolList(data=offer.infos, next_cursor=None, unavailable=faults)

    def require(self, wanted: Iterable[str | ToolDefinition], user: User) -> None:
        for each in wanted:
            if isinstance(each, str) and (refusal := self._refusal(each, user)):
                raise PonderError(refusal.code, f"tools: {refusal.message}")
            if isinstance(each, ToolDefinition) and self._shadows(each, user):
                message = f"tools: the mode has its own {each.name!r}. Give yours another name."
                raise PonderError("tool_forbidden", message)

    def offer(self, wanted: Sequence[str | ToolDefinition], user: User) -> Offer:
        """Asks each MCP server that is wanted for its tools."""
        offer = Offer()
        wanted = [each for each in wanted if isinstance(each, str) or not self._shadows(each, user)]
        listings = {
            name: self.start(self._server_of(name).tools())
            for name in wanted
            if isinstance(name, str) and name not in self._tools and not self._refusal(name, user)
        }
        for each in wanted:
            if isinstance(each, ToolDefinition):
                config = ToolConfig(safety=each.safety)
                offer.tools[each.name] = Tool(
                    each.name, "caller", each.description, each.parameters, config, None
                )
            elif refusal := self._refusal(each, user):
                offer.missing[each] = refusal
            elif each in self._tools:
                offer.tools[each] = self._tools[each]
            else:
                self._offer_listed(offer, each, listings[each], user)
        for tool in list(offer.tools.values()):  # A server may be named whole, and barred in part.
            if tool.kind == "mcp" and not self._is_open(tool.name, user):
                del offer.tools[tool.name]
        owned = [name for name in offer.tools if self._is_among(name, user.granted)]
        for each in wanted:  # A stage may call a server's tool by its short name.
            if isinstance(each, ToolDefinition) and (own := match_tool(each.name, owned)):
                del offer.tools[each.name]
                offer.missing[each.name] = PonderError("tool_forbidden", f"The mode has {own}.")
        return offer

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """On a loop apart from the models', which an operator's async tool could block."""
        with self._starting:
            self._loop = self._loop or BackgroundLoop("tools", at_close=self._disconnect)
        return self._loop.submit(work)

    def close(self) -> None:
        if self._loop:
            self._loop.close()

    async def _disconnect(self) -> None:
        servers = (server.close() for server in self._servers.values())
        await asyncio.gather(self._sandbox.close(), *servers, return_exceptions=True)

    def _add(self, name: str, table: ToolConfig, config: Config) -> None:
        if (function := FUNCTIONS.get(name)) and type(table) is not ToolConfig:
            raise ValueError("has the name of a Python tool")
        match table:
            case HttpConfig():
                self._tools[name] = self._http.tool(name, table)
            case SqlConfig():
                self._tools[name] = sql_tool(name, table)
            case SandboxConfig():
                self._tools[name] = self._sandbox.tool(name, table)
            case CallerConfig():
                schema = parameters_schema(table.parameters)
                self._tools[name] = Tool(name, "caller", table.description, schema, table, None)
            case McpConfig():
                from ponder.tools.mcp.server import McpServer  # The SDK takes a second to import.

                self._servers[name] = McpServer(name, table, config.folder)
            case _ if function:
                amended = function.config.amended_by(table)
                self._tools[name] = replace(
                    function, config=amended, description=amended.description
                )
            case _:
                raise ValueError(f"names no Python tool, and has none of {', '.join(KINDS)}")

    def _names_for(self, user: User) -> list[str]:
        return [name for name in self.names if self._allows(name, user)]

    def _server_of(self, name: str) -> "McpServer":
        """For a server's own name, or for one of its tools as `SERVER.TOOL`."""
        return self._servers.get(name) or self._servers[name.partition(".")[0]]

    def _allows(self, name: str, user: User) -> bool:
        holder = self._tools.get(name) or self._server_of(name)
        return holder.config.allows(user.tenant, user.role) and self._is_open(name, user)

    def _is_open(self, name: str, user: User) -> bool:
        """Whether neither another strategy nor the tenant's limits keep it from the job."""
        if self._is_among(name, owned_tools()):
            return self._is_among(name, user.granted)
        if user.tools is None or self._is_among(name, user.tools):
            return True
        return name in map(self.holder_of, user.tools)

    def _is_among(self, name: str, names: Collection[str]) -> bool:
        return name in names or self.holder_of(name) in names

    def _shadows(self, tool: ToolDefinition, user: User) -> bool:
        return self._is_among(tool.name, user.granted) or bool(match_tool(tool.name, user.granted))

    def _refusal(self, name: str, user: User) -> PonderError | None:
        if name not in self.names and name.partition(".")[0] not in self._servers:
            near = suggestion(name, self._names_for(user)) or " `ponder tools` lists them."
            return PonderError("unknown_tool", f"There is no tool {name!r}.{near}")
        if self._is_among(name, owned_tools()) and not self._is_open(name, user):
            return PonderError("tool_forbidden", f"Only the mode that owns {name!r} may use it.")
        if not self._allows(name, user):
            return PonderError("tool_forbidden", f"This tenant or role may not use {name!r}.")
        return None

    def _offer_listed(
        self, offer: Offer, name: str, listing: Future[list[Tool]], user: User
    ) -> None:
        try:
            listed = listing.result(_LISTING_SECONDS)
        except TimeoutError:
            message = f"The MCP server for {name!r} did not list its tools."
            offer.missing[name] = ToolFailed("tool_unreachable", message, ran="no", retryable=True)
        except ToolFailed as error:
            offer.missing[name] = error
        else:
            chosen = [tool for tool in listed if name in self._servers or tool.name == name]
            allowed = [tool for tool in chosen if tool.config.allows(user.tenant, user.role)]
            offer.tools = {tool.name: tool for tool in allowed} | offer.tools
            left_out = self._server_of(name).left_out(user)
            offer.missing |= {
                each: why for each, why in left_out.items() if name in self._servers or each == name
            }
            if not allowed and name not in left_out:
                message = f"The MCP server offers this job no tool as {name!r}."
                offer.missing[name] = PonderError("unknown_tool", message)

"""One connection to an MCP server, from its opening to its end. It sends no call twice."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, cast

import anyio
import httpx2
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from ponder.settings.tools import McpConfig
from ponder.tools.mcp.transport import BadStatus, transport
from ponder.tools.tool import ToolFailed

CONNECT_SECONDS = 20.0
"""For starting the server, greeting it and listing its tools. Also for each later listing."""
LIST_KEPT_SECONDS = 30.0
MAX_PAGES = 100
MAX_TOOLS = 1000

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.LocalProtocolError)
_NO_ANSWER = (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.INVALID_REQUEST)
"""The codes of the errors that the SDK makes up in place of an answer that it could not get."""
_BROKE = (types.INTERNAL_ERROR, types.REQUEST_TIMEOUT)
"""The codes with which a server says that a call went wrong, and not how far it had got."""

log = logging.getLogger(__name__)


class Connection:
    """Starts opening at once, in a task of its own: the SDK must be left by the task that entered
    it, and one caller's cancellation must not end what the others share."""

    def __init__(self, server: str, config: McpConfig, folder: Path) -> None:
        self.retired = False
        """Whether it is unfit for further calls."""
        self.failed_at: float | None = None
        """When it turned out that it could not be opened."""
        self._server = server
        self._fails_cleanly = config.fails_cleanly
        self._client = Client(
            transport(config, folder, at_end=self._retire),
            cache=None,
            # Failing a call that did its work, over the shape of its result, invites a second one.
            validate_tool_results=False,
        )
        self._is_open = False
        self._failure = "it was closed"
        self._settled = asyncio.Event()
        self._users = 0
        self._listed: list[types.Tool] = []
        self._listed_at = -math.inf
        self._listing = asyncio.Lock()
        self._life = anyio.CancelScope(deadline=anyio.current_time() + CONNECT_SECONDS)
        self._task = asyncio.create_task(self._hold())

    @property
    def ended(self) -> bool:
        return self._task.done()

    async def opened(self) -> None:
        await self._settled.wait()
        if not self._is_open:
            raise self._unreachable(self._failure)

    async def close(self) -> None:
        self.retired = True
        self._life.cancel()
        await asyncio.shield(self._task)

    async def tools(self) -> list[types.Tool]:
        async with self._listing:
            if self.retired:
                raise self._unreachable("the connection was lost")
            if time.monotonic() - self._listed_at >= LIST_KEPT_SECONDS:
                try:
                    with self._in_use(), anyio.fail_after(CONNECT_SECONDS):
                        await self._list()
                except (MCPError, ValidationError, TimeoutError) as error:
                    self._retire()
                    raise self._unreachable(_cause_of(error)) from error
            return self._listed

    async def call(
        self, name: str, arguments: dict[str, Any], meta: dict[str, str], *, is_effect: bool
    ) -> types.CallToolResult:
        if self.retired:
            raise self._unreachable("the connection was lost")
        with self._in_use():
            try:
                # Unlike the client's own `call_tool`, the session's never resends.
                result = await self._client.session.call_tool(
                    name,
                    arguments,
                    meta=cast("types.RequestParamsMeta", meta),
                    allow_input_required=True,
                )
            except MCPError as error:
                raise self._failed_call(error, is_effect) from error
            except ValidationError as error:
                message = f"The MCP server {self._server!r} gave a malformed result."
                raise ToolFailed("tool_failed", message, ran="maybe") from error
        if isinstance(result, types.InputRequiredResult):
            message = "The tool stopped to ask for further input, which Ponder cannot give."
            raise ToolFailed("tool_failed", message)
        return result

    async def _hold(self) -> None:
        try:
            with self._life:
                async with self._client:
                    await self._list()
                    self._life.deadline = math.inf
                    self._is_open = True
                    self._settled.set()
                    await anyio.sleep_forever()
            self._failure = "the connection was lost" if self.retired else _cause_of(TimeoutError())
        except Exception as error:
            self._failure = _cause_of(error)
        finally:
            self.retired = True
            if not self._is_open:
                self.failed_at = time.monotonic()
            self._settled.set()

    async def _list(self) -> None:
        found: dict[str, types.Tool] = {}
        seen: set[str | None] = set()
        cursor = None
        while cursor not in seen and len(seen) < MAX_PAGES and len(found) < MAX_TOOLS:
            seen.add(cursor)
            page = await self._client.list_tools(cursor=cursor)
            found.update((tool.name, tool) for tool in page.tools)
            cursor = page.next_cursor or None
        self._listed = list(found.values())[:MAX_TOOLS]
        self._listed_at = time.monotonic()
        if cursor or len(found) > MAX_TOOLS:
            message = (
                "The MCP server %r lists too many tools or pages. Its first %d tools are used."
            )
            log.warning(message, self._server, len(self._listed))

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if self.retired:
                self._retire()

    def _retire(self) -> None:
        """Calls in flight may yet be answered, so the end waits for the last of them."""
        self.retired = True
        if self._is_open and not self._users:
            self._life.cancel()

    def _failed_call(self, error: MCPError, is_effect: bool) -> ToolFailed:
        cause = error.__cause__
        if isinstance(cause, BadStatus) and cause.status < 500:
            message = f"The MCP server {self._server!r} refused the call: {_cause_of(cause)}."
            return ToolFailed("tool_failed", message, ran="no", retryable=cause.status == 429)
        if (
            isinstance(cause, _NEVER_SENT)
            or isinstance(error, SessionNotFoundError)
            or error.code == types.HEADER_MISMATCH
        ):
            self._retire()
            return self._unreachable(_cause_of(error))
        if isinstance(error, ConnectionClosedError):
            self._retire()
            return self._unreachable(_cause_of(error), ran="maybe")
        if error.code in _NO_ANSWER:
            message = f"The MCP server {self._server!r} gave no answer that could be read."
            return ToolFailed("tool_failed", message, ran="maybe")
        message = f"The MCP server {self._server!r} answered with an error: {error.message[:2000]}"
        is_hidden = error.code in _BROKE and is_effect and not self._fails_cleanly
        return ToolFailed("tool_failed", message, ran="maybe" if is_hidden else "yes")

    def _unreachable(self, cause: str, ran: Literal["no", "maybe"] = "no") -> ToolFailed:
        what = "cannot be reached" if ran == "no" else "failed during the call"
        message = f"The MCP server {self._server!r} {what}: {cause}."
        return ToolFailed("tool_unreachable", message, ran=ran, retryable=True)


def _cause_of(error: BaseException) -> str:
    """In our own words, because the libraries' may quote an address or a header."""
    match error:
        case BaseExceptionGroup():
            return _cause_of(error.exceptions[0])
        case ConnectionClosedError() if error.__cause__:
            return _cause_of(error.__cause__)
        case BadStatus(status=status) if status < 400:
            return f"it answered with a redirect (HTTP {status}), and redirects are not followed"
        case BadStatus(status=status):
            return f"it answered HTTP {status}"
        case TimeoutError() | httpx2.TimeoutException():
            return "it did not answer in time"
        case httpx2.ConnectError():
            return "no connection could be made to its address"
        case httpx2.LocalProtocolError() | UnicodeEncodeError():
            return "one of its headers has a value that HTTP does not allow"
        case ConnectionClosedError() | httpx2.RequestError():
            return "it exited or closed the connection"
        case SessionNotFoundError():
            return "it has restarted or ended the session"
        case MCPError(code=types.HEADER_MISMATCH):
            return "its tools have changed since they were listed"
        case OSError(strerror=str(reason)):
            return f"it could not be started ({reason})"
        case MCPError(code=code):
            return f"it did not answer as an MCP server does (error {code})"
        case _:
            return f"it did not answer as an MCP server does ({type(error).__name__})"

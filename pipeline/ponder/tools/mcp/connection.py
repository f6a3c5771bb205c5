"""One connection to an MCP server, from its opening to its end. It sends no call twice."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, cast

import anyio
import httpx2
from mcp import Client, types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from ponder.settings.tools import McpConfig
from ponder.tools.mcp.causes import cause_of
from ponder.tools.mcp.listing import Lister, Listing
from ponder.tools.mcp.oauth import Credentials
from ponder.tools.mcp.refusals import BadStatus, SessionRefused
from ponder.tools.mcp.results import mend_result
from ponder.tools.mcp.transport import transport
from ponder.tools.tool import ToolFailed

CONNECT_SECONDS = 20.0
"""For starting the server, greeting it and listing its tools. Also for each later listing."""
LIST_KEPT_SECONDS = 30.0

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.LocalProtocolError)
_NO_ANSWER = (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.INVALID_REQUEST)
"""The codes of the errors that the SDK makes up in place of an answer that it could not get."""
_BROKE = (types.INTERNAL_ERROR, types.REQUEST_TIMEOUT)
"""The codes with which a server says that a call went wrong, and not how far it had got."""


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
        self._lister = Lister(server)
        credentials = (
            Credentials(config.mcp_url, config.oauth) if config.mcp_url and config.oauth else None
        )
        self._client = Client(
            transport(config, folder, credentials, at_end=self._retire),
            middleware=[self._lister, mend_result, *([credentials.hide] if credentials else [])],
            cache=None,
            # Failing a call that did its work, over the shape of its result, invites a second one.
            validate_tool_results=False,
        )
        self._is_open = False
        self._failure = "it was closed"
        self._settled = asyncio.Event()
        self._users = 0
        self._listed = Listing()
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

    async def tools(self) -> Listing:
        async with self._listing:
            if self.retired:
                raise self._unreachable("the connection was lost")
            if time.monotonic() - self._listed_at >= LIST_KEPT_SECONDS:
                try:
                    with self._in_use(), anyio.fail_after(CONNECT_SECONDS):
                        await self._list()
                except (MCPError, OAuthError, ValidationError, TimeoutError) as error:
                    self._retire()
                    raise self._unreachable(cause_of(error)) from error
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
            except OAuthError as error:  # The call had no token, or one that was refused.
                self._retire()
                raise self._unreachable(cause_of(error)) from None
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
            self._failure = "the connection was lost" if self.retired else cause_of(TimeoutError())
        except Exception as error:
            self._failure = cause_of(error)
        finally:
            self.retired = True
            if not self._is_open:
                self.failed_at = time.monotonic()
            self._settled.set()

    async def _list(self) -> None:
        self._listed = await self._lister.listing(self._client)
        self._listed_at = time.monotonic()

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
        if isinstance(cause, httpx2.RequestError) and cause.request.method == "GET":
            # The call was taken up. What failed was the resuming of its answer.
            self._retire()
            return self._unreachable(cause_of(cause), ran="maybe")
        if isinstance(cause, SessionRefused):
            self._retire()
            return self._unreachable(cause_of(cause))
        if isinstance(cause, BadStatus) and cause.status < 500:
            message = f"The MCP server {self._server!r} refused the call: {cause_of(cause)}."
            return ToolFailed("tool_failed", message, ran="no", retryable=cause.status == 429)
        if (
            isinstance(cause, _NEVER_SENT)
            or isinstance(error, SessionNotFoundError)
            or error.code == types.HEADER_MISMATCH
        ):
            self._retire()
            return self._unreachable(cause_of(error))
        if isinstance(error, ConnectionClosedError):
            self._retire()
            return self._unreachable(cause_of(error), ran="maybe")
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

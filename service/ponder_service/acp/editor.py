"""The editor, as one session speaks to it."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import acp
from acp import schema

from ponder_service.acp.preferences import Preferences
from ponder_service.acp.updates.prose import chunks
from ponder_service.acp.wording import Wording

logger = logging.getLogger(__name__)

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.AgentPlanUpdate
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.UsageUpdate
    | schema.AvailableCommandsUpdate
)
Choice = Literal["allow_once", "allow_always", "reject_once"]


@dataclass
class Editor:
    connection: acp.Client
    session_id: str
    wording: Wording
    preferences: Preferences
    """Read at each thought, so that a change applies to the turn under way."""
    _thought_at: float = field(default=-math.inf, init=False)

    async def send(self, update: Update) -> None:
        """An update that cannot be sent is lost, and nothing else is."""
        try:
            await self.connection.session_update(self.session_id, update)
        except Exception as error:
            logger.warning("A %s was not sent: %r", update.session_update, error)

    async def say(self, text: str, meta: dict[str, Any]) -> None:
        content = schema.TextContentBlock(text=text)
        await self.send(schema.AgentMessageChunk(content=content, field_meta=meta))

    async def think(self, text: str, meta: dict[str, Any], *, paced: bool) -> None:
        if paced and (early := self._thought_at + self.preferences.interval - time.monotonic()) > 0:
            await asyncio.sleep(early)
        # Editors join chunks with nothing between them.
        pieces = list(chunks(f"{text}\n\n"))
        for number, piece in enumerate(pieces, 1):
            content = schema.TextContentBlock(text=piece)
            place = {"chunk": number, "chunks": len(pieces)}
            await self.send(schema.AgentThoughtChunk(content=content, field_meta=meta | place))
        self._thought_at = time.monotonic()

    async def ask(self, call: schema.ToolCallUpdate, choices: Sequence[Choice]) -> Choice | None:
        """None if the user cancelled the turn. Anything but a clear yes is a no."""
        options = [
            schema.PermissionOption(option_id=kind, kind=kind, name=self.wording.say(kind))
            for kind in choices
        ]
        try:
            reply = await self.connection.request_permission(
                session_id=self.session_id, tool_call=call, options=options
            )
        except ConnectionError:
            # The editor has gone and the process is ending. The wait stays open for its return.
            await asyncio.Event().wait()
            raise
        except (acp.RequestError, ValueError) as error:
            logger.warning("The editor could not ask for permission: %r", error)
            return "reject_once"
        if not isinstance(reply.outcome, schema.AllowedOutcome):
            return None
        chosen = reply.outcome.option_id
        return next((kind for kind in choices if kind == chosen), "reject_once")

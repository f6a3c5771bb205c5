"""Connects the agent to standard input and output, until the editor closes them."""

import asyncio
import os
import signal
import stat
import sys
from contextlib import redirect_stdout, suppress
from typing import TextIO, cast

import acp
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES, AgentSideConnection

from ponder.errors import PonderError
from ponder.settings import Settings
from ponder_service.acp.agent import Agent
from ponder_service.acp.endpoint import Endpoint, OwnApi
from ponder_service.acp.preferences import Setup
from ponder_service.acp.wording import Wording


def serve(setup: Setup, wording: Wording, own_api: OwnApi) -> None:
    settings = Settings.load()
    if settings.log_level or settings.log_format:
        # This imports the runtime, which is a third of the time to start. Without it, warnings
        # still reach standard error.
        from ponder_service import logs

        logs.configure(settings, default="warning")
    agent = Agent(Endpoint(settings, own_api), setup, wording)
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_converse(agent, _take_standard_output()))


def _take_standard_output() -> TextIO:
    """From here on, whatever a plugin, a library or a child prints goes to standard error."""
    for descriptor in (0, 1):
        mode = os.fstat(descriptor).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)):
            message = "An editor starts `ponder acp`, with pipes for its input and output."
            raise PonderError("invalid_request", message)
    wire = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wire


async def _converse(agent: Agent, wire: TextIO) -> None:
    with redirect_stdout(wire):  # The SDK writes to whatever `sys.stdout` is at this moment.
        reader, writer = await acp.stdio_streams(limit=DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
    # The SDK answers "method not found" for the parts of the protocol that an agent leaves out.
    connection = AgentSideConnection(cast("acp.Agent", agent), writer, reader, listening=False)
    listening = asyncio.create_task(connection.listen())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, listening.cancel)
    try:
        await listening
    finally:
        agent.leaving = True
        with suppress(ConnectionError):
            await connection.close()
        await agent.close()

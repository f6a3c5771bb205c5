"""Drives Ponder's side of an MCP connection."""

import asyncio
from contextlib import ExitStack
from uuid import uuid4

import pytest

from ponder.settings.tools import McpConfig
from ponder.tools.mcp.server import McpServer
from ponder.tools.tool import ToolContext, ToolFailed

CONTEXT = ToolContext(uuid4(), "acme", "use-1")


class Shop:
    """A connected server, driven from a test that is not itself a coroutine."""

    def __init__(self, runner, folder, settings):
        self.wait = runner.run
        self.server = McpServer("shop", McpConfig(**settings), folder)
        self._known = {}

    def tools(self):
        self._known = {tool.name: tool for tool in self.wait(self.server.tools())}
        return self._known

    def start(self, name, **arguments):
        return self._known[f"shop.{name}"].run(arguments, CONTEXT)

    def call(self, name, **arguments):
        if not self._known:
            self.tools()
        return self.wait(self.start(name, **arguments))

    def close(self):
        self.wait(self.server.close())


def connections(folder):
    """The body of a fixture that gives a function which connects."""
    with asyncio.Runner() as runner, ExitStack() as stack:

        def connect(**settings):
            shop = Shop(runner, folder, settings)
            stack.callback(shop.close)
            return shop

        yield connect


def failure(action, *arguments, **named):
    with pytest.raises(ToolFailed) as caught:
        action(*arguments, **named)
    return caught.value


def nature(failed):
    return failed.code, failed.ran, failed.retryable

"""The far end of a replay's HTTP tools, on loopback."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

from ponder.testing.loopback import LoopbackServer, QuietHandler
from replays.case import CaseCall


class ToolServer(LoopbackServer):
    def __init__(self, run: Callable[[str, CaseCall], Any]) -> None:
        """`run` is given the job's ID and the call."""
        super().__init__(_ToolHandler)
        self.run = run

    def url_of(self, tool: str) -> str:
        return f"{self.url}/{quote(tool)}"


class _ToolHandler(QuietHandler):
    server: ToolServer

    def do_POST(self) -> None:
        arguments = json.loads(self.body)
        call = CaseCall(unquote(self.path[1:]), arguments)
        body = json.dumps(self.server.run(self.headers["X-Ponder-Request-Id"], call)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

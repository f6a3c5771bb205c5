"""An MCP server that says what no SDK would. As a command, it serves a file's `Script`."""

import gzip
import json
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FINE = {"name": "fine", "inputSchema": {"type": "object"}}


@dataclass
class Script:
    tools: list = field(default_factory=lambda: [FINE])
    result: dict = field(default_factory=lambda: {"content": [{"type": "text", "text": "done"}]})
    as_events: bool = False
    session: str = "first"
    refusal: tuple = (404, "")
    """The status and body for an unknown session. `ID` in the body stands for the request's ID."""
    after_running: tuple | None = None
    """The status, body and type with which a call is answered in place of its result."""
    runs: int = 0

    def answer(self, request):
        match request["method"]:
            case "initialize":
                about = {"serverInfo": {"name": "hand", "version": "1"}, "capabilities": {}}
                said = {"result": {"protocolVersion": "2025-06-18", **about}}
            case "tools/list":
                said = {"result": {"tools": self.tools}}
            case "tools/call":
                self.runs += 1
                said = {"result": self.result}
            case _:
                said = {"error": {"code": -32601, "message": "No such method."}}
        return json.dumps({"jsonrpc": "2.0", "id": request["id"], **said})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        script = self.server.script
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.headers.get("mcp-session-id", script.session) != script.session:
            return self._send(*script.refusal, request=request)
        if "id" not in request:
            return self._send(202, "")
        answer = script.answer(request)
        if request["method"] == "tools/call" and script.after_running:
            return self._send(*script.after_running, request=request)
        if script.as_events:
            return self._send(200, f"event: message\r\ndata: {answer}\r\n\r\n", "text/event-stream")
        return self._send(200, answer)

    def do_GET(self):
        self._send(401 if "last-event-id" in self.headers else 405, "")

    def do_DELETE(self):
        self._send(200, "")

    def _send(self, status, text, kind="application/json", request=None):
        text = text.replace("ID", json.dumps(request.get("id"))) if request else text
        body = gzip.compress(text.encode())
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-encoding", "gzip")
        self.send_header("content-length", str(len(body)))
        self.send_header("mcp-session-id", self.server.script.session)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def listening(script):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script = script
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


if __name__ == "__main__":
    script = Script(**json.loads(Path(sys.argv[1]).read_text()))
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            print(script.answer(request), flush=True)

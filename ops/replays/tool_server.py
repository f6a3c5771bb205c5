"""The far end of a replay's HTTP tools, on loopback."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import quote, unquote

from replays.case import Call


class ToolServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, run: Callable[[str, Call], Any]) -> None:
        """`run` is given the job's ID and the call."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.run = run

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def url(self, tool: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{quote(tool)}"


class _Handler(BaseHTTPRequestHandler):
    server: ToolServer

    def do_POST(self) -> None:
        arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(unquote(self.path[1:]), arguments)
        body = json.dumps(self.server.run(self.headers["X-Ponder-Request-Id"], call)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass

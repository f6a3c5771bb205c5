"""An HTTP server on a free loopback port, for whatever stands in for a model or a tool."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

_POLL_SECONDS = 0.05
"""The longest that stopping takes."""


class LoopbackServer(ThreadingHTTPServer):
    """It has its address at once, and answers on threads of its own inside a `with` block."""

    request_queue_size = 1024

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    body: bytes

    def parse_request(self) -> bool:
        """A sender may be killed at any byte. As on a real server, half a request does nothing."""
        if not super().parse_request():
            return False
        length = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(length)
        return len(self.body) == length and (self.command != "POST" or length > 0)

    def log_message(self, format: str, *args: Any) -> None:
        pass

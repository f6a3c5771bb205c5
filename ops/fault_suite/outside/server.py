"""What the scripted provider and the scripted tools share: a server that can hold requests."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from typing import Any, Self

from ponder.testing.loopback import LoopbackServer, QuietHandler

_LONGEST_HOLD_SECONDS = 120


@dataclass
class HttpReply:
    status: int
    body: bytes
    missing_bytes: int = 0
    """How many more bytes the headers promise than are sent."""

    @classmethod
    def of(cls, value: object, status: int = 200) -> Self:
        return cls(status, json.dumps(value).encode())


@dataclass
class Holdup:
    room: int
    caught: list[Message] = field(default_factory=list)
    """The headers of the requests that it holds."""
    over: threading.Event = field(default_factory=threading.Event)


class Outside(LoopbackServer):
    def __init__(self) -> None:
        super().__init__(_OutsideHandler)
        self.lock = threading.Lock()
        self._hold = Holdup(0)

    def answer(self, path: str, headers: Message, body: Any) -> HttpReply:
        raise NotImplementedError

    @contextmanager
    def holding(self, requests: int) -> Iterator[Holdup]:
        """Keep the next few requests unanswered until the block ends. The others pass."""
        self._hold = hold = Holdup(requests)
        try:
            yield hold
        finally:
            hold.over.set()

    def wait_if_held(self, headers: Message) -> None:
        with self.lock:
            hold = self._hold
            if len(hold.caught) >= hold.room:
                return
            hold.caught.append(headers)
        hold.over.wait(_LONGEST_HOLD_SECONDS)


class _OutsideHandler(QuietHandler):
    server: Outside

    def do_POST(self) -> None:
        with suppress(ConnectionError):  # The worker may be killed at any byte.
            reply = self.server.answer(self.path, self.headers, json.loads(self.body))
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply.body) + reply.missing_bytes))
            self.end_headers()
            self.wfile.write(reply.body)

"""A shop's HTTP tools on loopback. It keeps its own count of the runs that reach it."""

import json
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass

from ponder.testing.loopback import LoopbackServer, QuietHandler

ORDER = '{ type = "object", properties = { order = { type = "string" } }, required = ["order"] }'


@dataclass
class Run:
    tool: str
    arguments: object
    headers: dict


class Gate:
    """A reply that waits for the test."""

    def __init__(self, then="late"):
        self.then, self.reached, self.opened = then, threading.Event(), threading.Event()

    def wait(self):
        assert self.reached.wait(60)


class Shop(LoopbackServer):
    """A scripted reply is a JSON value, an HTTP status, a `Gate`, or `...` to hang up.

    It may also be a function from the arguments to one of those.
    """

    def __init__(self):
        super().__init__(_ShopHandler)
        self.runs, self.scripts, self.gates = [], defaultdict(deque), []

    def __exit__(self, *_):
        for gate in self.gates:
            gate.opened.set()
        super().__exit__()

    def table(self, name, more="", parameters=ORDER):
        url = f"{self.url}/{name}"
        head = f'[tools.{name}]\nurl = "{url}"\ndescription = "The {name} tool."\n'
        return f"\n{head}parameters = {parameters}\n{more}\n"

    def script(self, tool, *replies):
        self.scripts[tool].extend(replies)
        self.gates += [reply for reply in replies if isinstance(reply, Gate)]

    def ran(self, tool):
        return [run.arguments for run in self.runs if run.tool == tool]


class _ShopHandler(QuietHandler):
    def do_POST(self):
        tool, _, query = self.path[1:].partition("?")
        body = self.body
        self.server.runs.append(Run(tool, json.loads(body) if body else query, dict(self.headers)))
        script = self.server.scripts[tool]
        reply = script.popleft() if script else {"done": tool}
        if callable(reply):
            reply = reply(self.server.runs[-1].arguments)
        if isinstance(reply, Gate):
            reply.reached.set()
            reply.opened.wait()
            reply = reply.then
        if reply is ...:
            return
        status, reply = (reply, "It went wrong.") if isinstance(reply, int) else (200, reply)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST

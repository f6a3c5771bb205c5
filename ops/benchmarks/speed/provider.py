"""A loopback model that keeps its connections alive, as a hosted one does."""

import asyncio
import hashlib
import json
import re
import socket
import threading
from collections import Counter
from contextlib import ExitStack
from typing import Self

from aiohttp import web

from ponder.records.step import kind_in
from speed.scenario import replies
from speed.workload import PROSE, case

Links = list[dict[str, str]]
"""A job's requests, in series. A link has the bodies of those that ran side by side, by stage."""

_CASE = re.compile(r"Case \d+\.")
_COMPARED = ("model", "messages", "temperature", "max_tokens", "response_format")


class Provider(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.seconds = 0.0
        """How long a reply takes."""
        self.holding = False
        """While this is set, no reply is sent."""
        self.in_flight = 0
        self.answered = 0
        self.asked: Counter[str] = Counter()
        """The requests, by a digest of their bodies."""
        self._first_job: dict[str, dict[str, str]] = {}

    @property
    def links(self) -> Links:
        """Of job 0."""
        return list(self._first_job.values())

    def __enter__(self) -> Self:
        listening = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}/v1"
        ended = threading.Event()
        thread = threading.Thread(target=asyncio.run, args=(self._serve(listening, ended),))
        thread.start()
        self.callback(thread.join)
        self.callback(ended.set)
        return self

    async def _serve(self, listening: socket.socket, ended: threading.Event) -> None:
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._complete)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        await web.SockSite(runner, listening, backlog=2048).start()
        await asyncio.to_thread(ended.wait)
        await runner.cleanup()

    async def _complete(self, request: web.Request) -> web.Response:
        text, stage = await request.text(), request.headers["X-Ponder-Stage"]
        body, [own_case, *_] = json.loads(text), _CASE.findall(text)
        if own_case == case(0):
            self._first_job.setdefault(stage.partition("/")[0], {})[stage] = text
        asked = [body.get(name) for name in _COMPARED]
        digest = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()
        self.asked[digest] += 1
        self.in_flight += 1
        try:
            await asyncio.sleep(self.seconds)
            while self.holding:
                await asyncio.sleep(0.2)
        finally:
            self.in_flight -= 1
        self.answered += 1
        # Each request has a reply of its own, so that a store of distinct texts gains nothing.
        where, kind = f"{own_case} {stage}", kind_in(stage)
        reply = replies(where).get(kind)
        content = json.dumps(reply) if reply else f"In {where}: {PROSE}"
        message = {"role": "assistant", "content": content}
        return web.json_response(
            {
                "id": digest,
                "object": "chat.completion",
                "created": 0,
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 200, "completion_tokens": 80, "total_tokens": 280},
            }
        )

"""A loopback model that keeps its connections alive, as a hosted one does."""

import asyncio
import hashlib
import json
import socket
import threading
from collections import Counter
from contextlib import ExitStack
from typing import Self

from aiohttp import web

from speed.workload import PROSE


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
        body = await request.json()
        asked = [body.get(name) for name in ("model", "messages", "temperature", "max_tokens")]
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
        message = {"role": "assistant", "content": f"Finding {digest[:16]}. {PROSE}"}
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

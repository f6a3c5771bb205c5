"""Tells a request that outlasts this process's shutdown to come again. Uvicorn would say 500."""

import asyncio

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ponder.errors import Unavailable
from ponder_service.api.problems import problem_for


class ShutdownGuard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        can_answer = scope["type"] == "http"

        async def answering(message: Message) -> None:
            nonlocal can_answer
            can_answer = False
            await send(message)

        try:
            await self.app(scope, receive, answering)
        except asyncio.CancelledError:
            if not can_answer:
                raise
            error = Unavailable("shutting_down", "This process is stopping.")
            await problem_for(Request(scope), error)(scope, receive, send)

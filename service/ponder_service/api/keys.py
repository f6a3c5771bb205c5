"""Lets a request under `/v1` in only with a valid key, and cuts it off if that key is revoked."""

import hashlib
import hmac
import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ponder.errors import PonderError, Unavailable
from ponder.store.postgres.database import Database
from ponder.store.tenancy import tenants
from ponder.store.tenancy.tenants import Caller
from ponder_service.api import problems
from ponder_service.api.problems import RateLimited, problem_for, unauthorized

logger = logging.getLogger(__name__)

BEARER = HTTPBearer(auto_error=False)

OPERATOR_ROUTES = "/v1/tenants/"

_RECHECK_SECONDS = 2
_FAREWELL_SECONDS = 5
"""A client that has stopped reading cannot be told why it is cut off."""


def caller_of(request: Request) -> Caller | None:
    """None on a route that needs no key."""
    return getattr(request.state, "caller", None)


def is_operator(request: Request) -> bool:
    return getattr(request.state, "is_operator", False)


@dataclass(eq=False)
class _Exchange:
    """An open request, and how far its response has come."""

    key_id: str
    deliver: Send
    life: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    media_type: str | None = None
    is_answered: bool = False

    async def send(self, message: Message) -> None:
        await self.deliver(message)
        if message["type"] == "http.response.start":
            self.media_type = Headers(raw=message["headers"]).get("content-type", "")
        else:
            self.is_answered = not message.get("more_body")

    async def refuse(self, request: Request) -> None:
        if self.media_type is None:
            await problem_for(request, unauthorized())(request.scope, request.receive, self.deliver)
        elif self.media_type.startswith("text/event-stream") and not self.is_answered:
            await self.deliver({"type": "http.response.body", "body": _last_event(request)})


class KeyGuard:
    def __init__(self, app: ASGIApp, database: Database, operator_key: str | None) -> None:
        self.app = app
        self._operator_key = operator_key or ""
        self._database = database
        self._open: set[_Exchange] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            async with anyio.create_task_group() as chores:
                chores.start_soon(self._cut_off_revoked)
                await self.app(scope, receive, send)
                chores.cancel_scope.cancel()
        elif scope["type"] == "http" and f"{route_of(scope)}/".startswith(OPERATOR_ROUTES):
            await self._serve_operator(Request(scope, receive), send)
        elif scope["type"] == "http" and route_of(scope).startswith("/v1/"):
            await self._serve(Request(scope, receive), send)
        else:
            await self.app(scope, receive, send)

    async def _serve(self, request: Request, send: Send) -> None:
        try:
            if (bearer := await BEARER(request)) is None:
                raise unauthorized()
            request.state.caller = await run_in_threadpool(self._admit, bearer.credentials)
        except PonderError as error:
            await problem_for(request, error)(request.scope, request.receive, send)
        else:
            await self._while_valid(request, _Exchange(request.state.caller.key_id, send))

    async def _serve_operator(self, request: Request, send: Send) -> None:
        key = bearer.credentials if (bearer := await BEARER(request)) else ""
        request.state.is_operator = is_secret(key, self._operator_key)
        answer = self.app
        if not is_operator(request):
            answer = problem_for(request, await run_in_threadpool(self._refusal_of, key))
        await answer(request.scope, request.receive, send)

    def _refusal_of(self, key: str) -> PonderError:
        if not self._operator_key.strip():
            return PonderError(
                "forbidden", "These routes are off, until PONDER_OPERATOR_KEY is set."
            )
        with suppress(Unavailable), self._database.statements() as db:
            if tenants.holder_of(db, key):
                return PonderError("forbidden", "Only the operator's key can manage tenants.")
        return PonderError("unauthorized", "Send PONDER_OPERATOR_KEY as the bearer key.")

    async def _while_valid(self, request: Request, exchange: _Exchange) -> None:
        self._open.add(exchange)
        try:
            with exchange.life:
                await self.app(request.scope, request.receive, exchange.send)
        finally:
            self._open.remove(exchange)
        if exchange.life.cancelled_caught:
            with anyio.move_on_after(_FAREWELL_SECONDS):
                await exchange.refuse(request)

    def _admit(self, key: str) -> Caller:
        with self._database.statements() as db:
            if (caller := tenants.holder_of(db, key)) is None:
                raise unauthorized()
            if caller.tenant.suspended:
                raise PonderError("tenant_suspended", "This key's tenant is suspended.")
            seconds = tenants.count_request(db, caller.tenant)
        if seconds:
            raise RateLimited("The tenant has made too many requests this minute.", seconds)
        return caller

    async def _cut_off_revoked(self) -> None:
        while True:
            await anyio.sleep(_RECHECK_SECONDS)
            if key_ids := {exchange.key_id for exchange in self._open}:
                revoked = await run_in_threadpool(self._revoked, key_ids)
                for exchange in self._open:
                    if exchange.key_id in revoked:
                        exchange.life.cancel()

    def _revoked(self, key_ids: set[str]) -> set[str]:
        try:
            with self._database.statements() as db:
                return key_ids - tenants.valid_keys(db, key_ids)
        except Unavailable:
            pass  # Streams outlast an outage, in which no key can be revoked either.
        except Exception:
            logger.exception("Looking at the keys raised.")
        return set()


def is_secret(given: str, configured: str) -> bool:
    """Digests are compared, so that the time does not tell even the secret's length."""
    secret = configured.strip()  # One that was read from a file often ends with a newline.
    one, other = (
        hashlib.sha256(each.encode(errors="replace")).digest() for each in (given, secret)
    )
    return bool(secret) and hmac.compare_digest(one, other)


def route_of(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", ""))


def _last_event(request: Request) -> bytes:
    """Ponder's clients reconnect and get the 401. OpenAI's would take a bare end for success."""
    if not problems.speaks_openai(request):
        return b""
    error = unauthorized()
    told = {"error": problems.openai_error(401, error.code, error.message)}
    return f"data: {json.dumps(told)}\n\n".encode()

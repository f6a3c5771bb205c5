"""Bounds and cleans every request's body and query before a route sees them."""

import json
from typing import Any, NoReturn

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ponder.errors import PonderError
from ponder.records.text import nested_deeper_than, storable
from ponder_service.api.problems import problem_for

MAX_BODY_BYTES = 4_000_000
MAX_DEPTH = 64


class BodyGuard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            body = await _read(scope, receive)
            pending = [json.dumps(parse_json(body, "The body")).encode() if body else b""]
        except PonderError as error:
            return await problem_for(Request(scope), error)(scope, receive, send)

        async def replay() -> Message:
            return {"type": "http.request", "body": pending.pop()} if pending else await receive()

        # Every body is JSON, whatever `curl -d` calls it. Postgres cannot compare with a NUL.
        headers = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
        scope["headers"] = [*headers, (b"content-type", b"application/json")]
        scope["query_string"] = scope["query_string"].replace(b"%00", b"%EF%BF%BD")
        return await self.app(scope, replay, send)


def parse_json(text: bytes | str, name: str) -> Any:
    too_deep = PonderError("invalid_request", f"{name} is nested over {MAX_DEPTH} levels deep.")
    try:
        value = json.loads(text, parse_constant=_refuse_constant, parse_float=_finite)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise PonderError("invalid_json", f"{name} is not valid JSON: {error}.") from None
    if nested_deeper_than(MAX_DEPTH, value):
        raise too_deep
    return storable(value)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite(digits: str) -> float:
    number = float(digits)
    return number if abs(number) != float("inf") else _refuse_constant(digits[:30])


async def _read(scope: Scope, receive: Receive) -> bytes:
    too_large = PonderError("body_too_large", f"The body is over {MAX_BODY_BYTES:,} bytes.")
    if int(Headers(scope=scope).get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise too_large
        if not message.get("more_body"):
            return bytes(body)

"""Bounds and cleans every request's body and query before a route sees them."""

import json
import re
from typing import Any, NoReturn

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ponder.errors import PonderError
from ponder.records.text import nested_deeper_than, storable
from ponder.store.tenancy import tenants
from ponder_service.api.problems import problem_for, unauthorized

MAX_BODY_BYTES = 4_000_000
"""Apart from attachments."""
MAX_UPLOAD_BYTES = 50_000_000
"""With them: room for the most that a job may have, in base64."""
MAX_DEPTH = 64

_SUBMISSIONS = re.compile(r"/v1/(?:jobs|agents/\w+|chat/completions|responses)")
_FILE_KEYS = ("url", "image_url", "file_data")


class BodyGuard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            body = await _read(scope, receive)
            is_large = len(body) > MAX_BODY_BYTES
            pending = [await run_in_threadpool(_upload, body) if is_large else _cleaned(body)]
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


def _cleaned(body: bytes) -> bytes:
    return json.dumps(parse_json(body, "The body")).encode() if body else b""


def _upload(body: bytes) -> bytes:
    def file_bytes(value: Any, key: str = "") -> int:
        match value:
            case dict():
                return sum(file_bytes(item, name) for name, item in value.items())
            case list():
                return sum(map(file_bytes, value))
        return len(value) if isinstance(value, str) and key in _FILE_KEYS else 0

    # Each value takes a comma, so this bounds the work of parsing before any is done.
    if body.count(b",") < MAX_BODY_BYTES / 2:
        value = parse_json(body, "The body")
        cleaned = json.dumps(value, ensure_ascii=False).encode()
        if len(cleaned) - file_bytes(value) <= MAX_BODY_BYTES:
            return cleaned
    raise _too_large(MAX_BODY_BYTES, ", apart from its attachments")


async def _read(scope: Scope, receive: Receive) -> bytes:
    declared = int(Headers(scope=scope).get("content-length", 0))
    body, limit, more = bytearray(), 0, True
    while True:
        if (size := max(declared, len(body))) > MAX_BODY_BYTES:
            limit = limit or await run_in_threadpool(_limit, Request(scope))
            if size > limit:
                raise _too_large(limit)
        if not more:
            return bytes(body)
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)


def _limit(request: Request) -> int:
    """Only a key that may submit a job can make the server hold an upload."""
    if not _SUBMISSIONS.fullmatch(request.url.path.removeprefix(request.scope["root_path"])):
        return MAX_BODY_BYTES
    key = request.headers.get("authorization", "").rpartition(" ")[2]
    if (caller := request.app.state.service.query(tenants.holder_of, key)) is None:
        raise unauthorized()
    return MAX_BODY_BYTES if caller.role == "viewer" else MAX_UPLOAD_BYTES


def _too_large(limit: int, note: str = "") -> PonderError:
    return PonderError("body_too_large", f"The body is over {limit:,} bytes{note}.")

"""Bounds and cleans every request's body and query before a route sees them."""

import json
import re
from typing import Any, NoReturn

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ponder.errors import PonderError
from ponder.records.text import MAX_DEPTH, nested_deeper_than, storable
from ponder_service.api.keys import caller_of, is_operator, route_of
from ponder_service.api.problems import problem_for

MAX_BODY_BYTES = 4_000_000
"""Apart from attachments."""
MAX_UPLOAD_BYTES = 50_000_000
"""With them: room for the most that a job may have, in base64."""
MAX_VALUES = 100_000
"""The cost of parsing and checking a body goes by its values, far more than by its bytes."""

_QUICK_BYTES = 20_000
"""Cleaning so little takes less than handing it to a thread."""
_SUBMISSIONS = re.compile(r"/v1/(?:jobs|agents/\w+|chat/completions|responses)")
_FILE_KEYS = ("url", "image_url", "file_data")


class BodyGuard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        if (caller := caller_of(request)) is None and not is_operator(request):
            return await self.app(scope, receive, send)  # No route reads a body without a key.
        # Only a key that may submit a job can make the server hold an upload.
        may_upload = caller and caller.role != "viewer" and _SUBMISSIONS.fullmatch(route_of(scope))
        try:
            body = await _read(scope, receive, MAX_UPLOAD_BYTES if may_upload else MAX_BODY_BYTES)
            clean = _upload if len(body) > MAX_BODY_BYTES else _cleaned
            is_quick = len(body) < _QUICK_BYTES
            pending = [clean(body) if is_quick else await run_in_threadpool(clean, body)]
        except PonderError as error:
            return await problem_for(request, error)(scope, receive, send)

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
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text), "surrogatepass")
        if has_too_many_values(text):
            raise PonderError("invalid_request", f"{name} has over {MAX_VALUES:,} JSON values.")
        value = json.loads(text, parse_constant=_refuse_constant, parse_float=_finite)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise PonderError("invalid_json", f"{name} is not valid JSON: {error}.") from None
    if nested_deeper_than(MAX_DEPTH, value):
        raise too_deep
    return storable(value)


def has_too_many_values(text: str) -> bool:
    """Counts without parsing, which holds the interpreter's lock for as long as it takes."""
    if _values_in(text) <= MAX_VALUES:
        return False
    unescaped = text.replace("\\\\", "").replace('\\"', "")
    if unescaped.count('"') > 4 * MAX_VALUES:  # A value and its key take four at most.
        return True
    between_strings = '"'.join(unescaped.split('"')[::2])
    return _values_in(between_strings.replace("[]", "").replace("{}", "")) > MAX_VALUES


def _values_in(text: str) -> int:
    """Each value but the outermost follows one of these marks."""
    return 1 + sum(map(text.count, ",[{"))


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

    # Base64 has next to none of these, so they show a body's size before any work is done.
    if sum(map(body.count, b",[{\\")) <= MAX_BODY_BYTES:
        value = parse_json(body, "The body")
        cleaned = json.dumps(value, ensure_ascii=False).encode()
        if len(cleaned) - file_bytes(value) <= MAX_BODY_BYTES:
            return cleaned
    raise _too_large(MAX_BODY_BYTES, ", apart from its attachments")


async def _read(scope: Scope, receive: Receive, limit: int) -> bytes:
    declared = int(Headers(scope=scope).get("content-length", 0))
    body, more = bytearray(), True
    while max(declared, len(body)) <= limit:
        if not more:
            return bytes(body)
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
    raise _too_large(limit)


def _too_large(limit: int, note: str = "") -> PonderError:
    return PonderError("body_too_large", f"The body is over {limit:,} bytes{note}.")

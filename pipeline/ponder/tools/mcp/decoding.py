"""Makes JSON readable that the SDK's parser would refuse whole, for its depth or for bad text."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress

import httpx2
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from ponder.records.text import storable

_DEEPEST = 100
"""Beyond what Ponder keeps of a schema or a result, and within the parser's 200."""
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|[^"\[\]{}]+')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def readable(text: str) -> str:
    """The deepest objects and lists are emptied, and half of a surrogate pair is replaced."""
    kept, depth = [], 0
    for token in _TOKEN.findall(text):
        depth -= token in ("]", "}")
        if depth < _DEEPEST:
            kept.append(_whole_characters(token) if _SURROGATE.search(token) else token)
        depth += token in ("[", "{")
    return "".join(kept)


def _whole_characters(string: str) -> str:
    with suppress(ValueError):
        return json.dumps(storable(json.loads(string)))
    return string


def reread(received: SessionMessage | Exception) -> SessionMessage | Exception:
    """In place of a child's line that it could not parse, the SDK hands on the error."""
    if isinstance(received, ValidationError):
        match received.errors()[0]:
            case {"type": "json_invalid", "input": str(line)}:
                with suppress(ValidationError):
                    parse = types.jsonrpc_message_adapter.validate_json
                    return SessionMessage(parse(readable(line), by_name=False))
    return received


class ReadableBody(httpx2.AsyncByteStream):
    """Stands in for the stream of a response, whether of JSON or of events."""

    def __init__(self, response: httpx2.Response) -> None:
        self._source = httpx2.Response(
            response.status_code,
            headers=response.headers.copy(),
            stream=response.stream,
            request=response.request,
        )
        self._has_events = "event-stream" in response.headers.get("content-type", "").lower()
        response.headers.pop("content-encoding", None)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for piece in self._source.aiter_bytes():
            held += piece
            # A stream of events may stay open, so each line is passed on as it ends.
            if self._has_events and b"\n" in piece:
                *lines, held = held.split(b"\n")
                yield b"".join(_readable_bytes(line) + b"\n" for line in lines)
        yield _readable_bytes(held)

    async def aclose(self) -> None:
        await self._source.aclose()


def _readable_bytes(received: bytearray) -> bytes:
    return readable(received.decode(errors="replace")).encode()

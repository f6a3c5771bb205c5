"""Reads what commands are given: requests, options, JSON and ages."""

import json
import re
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from ponder.client.attachments import with_attachments
from ponder.errors import PonderError
from ponder.files import read_file, read_stream
from ponder.records.request import Request

MAX_INPUT_BYTES = 50_000_000
"""Room for the longest conversation with its attachments, even with every character escaped."""

_NOT_SPACE = re.compile(r"\S")


def request(
    query: str | None,
    messages: Path | None,
    fields: dict[str, Any],
) -> Request:
    if query == "-":
        query = read_stream(sys.stdin.buffer, name="The query", max_bytes=MAX_INPUT_BYTES)
    if messages is None:
        return Request.parse(with_attachments(fields | {"query": query or ""}))
    last = [] if query is None else [{"role": "user", "content": query}]
    return Request.parse(
        with_attachments(fields | {"messages": read_conversation(messages) + last})
    )


def mode_options(passes: int | None, options: list[str] | None) -> dict[str, Any]:
    return dict(map(_option, options or [])) | ({} if passes is None else {"passes": passes})


def from_json(text: str, flag: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{flag} is not valid JSON, where even text needs its quotes: {error}."
        raise PonderError("invalid_request", message) from None


def duration(text: str, flag: str) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,5}) ?([smhd])", text.strip())):
        message = f"{flag} is a number with s, m, h or d, such as 90d, and not {text[:60]!r}."
        raise PonderError("invalid_request", message)
    return timedelta(seconds=int(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[found[2]])


def read_schema(path: Path) -> dict[str, Any]:
    schema = from_json(read_file(path, max_bytes=MAX_INPUT_BYTES), str(path))
    if not isinstance(schema, dict):
        raise PonderError("invalid_request", f"{path} must hold a JSON Schema, which is an object.")
    return schema


def read_conversation(path: Path) -> list[Any]:
    """Read a JSON list of messages, an object with `messages`, or one message to a line."""
    text = read_file(path, max_bytes=MAX_INPUT_BYTES)
    decoder = json.JSONDecoder(strict=False)
    conversation: list[Any] = []
    position = 0
    try:
        while start := _NOT_SPACE.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            if isinstance(value, dict):
                value = value.get("messages", value)
            conversation += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise PonderError("invalid_request", f"{path} is not valid JSON: {error}.") from None
    return conversation


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise PonderError("invalid_request", f"Write the option {text[:60]!r} as NAME=VALUE.")
    name = name.strip().replace("-", "_")
    if value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return name, json.loads(value)
    return name, value.strip()

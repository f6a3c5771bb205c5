"""Makes a message's part from an image or a PDF."""

import os
from base64 import b64encode
from collections.abc import Mapping, Sequence
from mimetypes import guess_type
from pathlib import Path
from typing import Any

from ponder.errors import PonderError
from ponder.records.messages.parts import MAX_ATTACHMENT_BYTES

Attachable = str | os.PathLike[str] | bytes


def attach(source: Attachable, *, name: str | None = None) -> dict[str, Any]:
    """Make a part from the path or the bytes of an image or a PDF, or from an image's URL.

    Put it in a message's `content` or among a job's `attachments`, or return it from a tool.
    """
    if isinstance(source, str) and source.startswith(("https://", "http://", "data:")):
        return {"type": "image_url", "image_url": {"url": source}}
    if not isinstance(source, str | os.PathLike | bytes):
        given = type(source).__name__
        raise PonderError("invalid_attachment", f"Attach a path or bytes, and not a {given}.")
    if not isinstance(source, bytes):
        name = name or Path(source).name
        source = _read(Path(source))
    media_type = guess_type(name or "")[0] or "application/octet-stream"
    file = {"file_data": f"data:{media_type};base64,{b64encode(source).decode()}"}
    return {"type": "file", "file": file | ({"filename": name} if name else {})}


def with_attachments(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A request's fields, with any `attachments` moved into its last message, before the text."""
    fields = dict(fields)
    attachments: Sequence[Any] = fields.pop("attachments", None) or ()
    if isinstance(attachments, str | os.PathLike | bytes | Mapping):
        attachments = [attachments]
    if not attachments:
        return fields
    messages = fields.get("messages") or [{"role": "user", "content": fields.pop("query", "")}]
    *history, last = messages
    if not isinstance(last, Mapping):
        raise PonderError("invalid_request", "Each of the messages must be an object.")
    parts = [each if isinstance(each, Mapping) else attach(each) for each in attachments]
    if said := last.get("content"):
        parts += [{"type": "text", "text": said}] if isinstance(said, str) else said
    return fields | {"messages": [*history, {**last, "content": parts}]}


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_ATTACHMENT_BYTES + 1)
    except OSError as error:
        raise PonderError("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_ATTACHMENT_BYTES:
        message = f"{path} is over the limit of {MAX_ATTACHMENT_BYTES:,} bytes."
        raise PonderError("invalid_attachment", message)
    return data

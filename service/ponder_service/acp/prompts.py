"""Turns the blocks of an editor's prompt into a message."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from acp import schema

from ponder.errors import PonderError
from ponder.records.messages.message import Message


def message_of(blocks: Sequence[object]) -> Message:
    """Attached text files follow the user's words, each of which keeps its place as a link."""
    said: list[str] = []
    attached: list[str] = []
    files: list[dict[str, Any]] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                said.append(text)
            case schema.ResourceContentBlock(name=name, uri=uri):
                said.append(f"[{name}]({uri})")
            case schema.EmbeddedResourceContentBlock(
                resource=schema.TextResourceContents(uri=uri, text=text)
            ):
                said.append(f"<{uri}>")
                attached.append(f'<file uri="{uri}">\n{text}\n</file>')
            case (
                schema.ImageContentBlock(data=data, uri=uri)
                | schema.EmbeddedResourceContentBlock(
                    resource=schema.BlobResourceContents(blob=data, uri=uri)
                )
            ):
                name = unquote(uri or f"image {len(files) + 1}")[-200:]
                files.append({"type": "file", "file": {"file_data": data, "filename": name}})
            case _:
                raise PonderError("invalid_request", "Ponder reads text, links, images and files.")
    words = ""
    for part in said:
        words += part if not words or words[-1].isspace() or part[:1].isspace() else f" {part}"
    last = {"type": "text", "text": "\n\n".join([words, *attached])}
    return Message.model_validate({"role": "user", "content": [*files, last]})

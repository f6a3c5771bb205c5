"""A call's result as one value, from its two halves: `content` and `structuredContent`."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from mcp import types
from mcp.client import MCPMessage, SendNext

from ponder.records.messages.parts import PDF
from ponder.records.tools import as_text, shown

_REPEATED_LEVELS = 4
"""How far into the structure a block's text is looked for."""


async def mend_result(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Middleware. The SDK refuses a structure that comes alone, or that is not an object."""
    result = await call_next(message)
    if message.method != "tools/call" or (structured := result.get("structuredContent")) is None:
        return result
    return result | {
        "content": result.get("content") or [],
        "structuredContent": structured if isinstance(structured, dict) else {"result": structured},
    }


def value_of(result: types.CallToolResult) -> Any:
    files = list(filter(None, map(_file, result.content)))
    said = _said([block for block in result.content if not _file(block)], result.structured_content)
    return [*([said] if said != "" else []), *files] if files else said


def failure_of(result: types.CallToolResult) -> str:
    halves = [_text_beyond(result.structured_content, result.content)]
    if result.structured_content:
        halves.append(as_text(_unwrapped(result.structured_content)))
    return shown("\n".join(filter(None, halves))) or "The tool failed, and gave no cause."


def _said(blocks: list[types.ContentBlock], structured: dict[str, Any] | None) -> Any:
    text = _text_beyond(structured, blocks)
    if structured is None:
        return text
    if not text.strip():
        return _unwrapped(structured)
    # The structure's own keys stay where a plan or a program looks for them.
    key = "content"
    while key in structured:
        key = f"_{key}"
    return structured | {key: text}


def _unwrapped(structured: dict[str, Any]) -> Any:
    match structured:
        case {"result": value, **others} if not others and not isinstance(value, dict):
            return value  # which the server's SDK wrapped only because it is not an object
    return structured


def _text_beyond(structured: dict[str, Any] | None, blocks: list[types.ContentBlock]) -> str:
    """Servers repeat the whole structure as text, or one of its fields, or each item of a list."""
    texts = [_in_words(block) for block in blocks]
    if structured is None or not texts:
        return "\n".join(texts)
    known: set[str] = set()
    level = [_parsed(json.dumps(structured))]
    for _ in range(_REPEATED_LEVELS):
        known.update(map(_canonical, level))
        holders = [
            each.values() if isinstance(each, dict) else each for each in level if _holds(each)
        ]
        level = [inner for holder in holders for inner in holder]
    return "\n".join(
        text for text in texts if known.isdisjoint([_canonical(text), _canonical(_parsed(text))])
    )


def _holds(value: Any) -> bool:
    return isinstance(value, dict | list)


def _parsed(text: str) -> Any:
    """With 1.0 as 1, since a server's two halves may write a number differently."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=lambda n: int(f) if (f := float(n)).is_integer() else f)
    return text


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _file(block: types.ContentBlock) -> dict[str, Any] | None:
    """An image or a PDF, as the part that a Python tool would return."""
    match block:
        case types.ImageContent(data=data, mime_type=kind):
            return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
        case types.EmbeddedResource(
            resource=types.BlobResourceContents(blob=data, mime_type=str(kind), uri=uri)
        ) if kind == PDF or kind.startswith("image/"):
            file = {"filename": unquote(str(uri))[-200:], "file_data": f"data:{kind};base64,{data}"}
            return {"type": "file", "file": file}
    return None


def _in_words(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[a link to the resource {block.name}: {block.uri}]"
    if isinstance(block, types.EmbeddedResource):
        if isinstance(block.resource, types.TextResourceContents):
            return block.resource.text
        return f"[a file ({block.resource.mime_type or 'of unknown type'}), not shown]"
    return f"[{block.type} ({block.mime_type}), not shown]"

"""Turns what models write into text for people, and cuts it into chunks."""

import json
from collections.abc import Iterator
from typing import Any

CHUNK_CHARACTERS = 400


def readable(text: str) -> str:
    """Text as it is, unless it is a JSON object or list, which becomes a list of points."""
    bare = text.strip().removeprefix("```json").strip("`").strip()
    if not bare.startswith(("{", "[")):
        return text
    try:
        return "\n".join(_points(json.loads(bare), ""))
    except (ValueError, RecursionError):
        return text


def _points(value: dict[str, Any] | list[Any], indent: str) -> Iterator[str]:
    if isinstance(value, dict):
        labelled = [(f"{key.replace('_', ' ')}:", item) for key, item in value.items()]
    else:
        labelled = [(f"{number}.", item) for number, item in enumerate(value, 1)]
    for label, item in labelled:
        bullet = f"{indent}- {label}" if isinstance(value, dict) else f"{indent}{label}"
        if isinstance(item, dict | list):
            yield bullet
            yield from _points(item, f"{indent}   ")
        else:
            yield f"{bullet} {item if isinstance(item, str) else json.dumps(item)}"


def chunks(text: str) -> Iterator[str]:
    """Pieces that join up to `text`, cut after a line or a word where there is one."""
    start = 0
    while len(text) - start > CHUNK_CHARACTERS:
        limit = start + CHUNK_CHARACTERS
        breaks = (text.rfind(mark, limit - CHUNK_CHARACTERS // 2, limit) + 1 for mark in "\n ")
        end = next(filter(None, breaks), limit)
        yield text[start:end]
        start = end
    yield text[start:]

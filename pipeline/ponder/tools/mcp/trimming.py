"""Cuts a schema down to a size and a depth. Its largest parts give way, and the rest stay whole."""

import json
from collections.abc import Callable
from typing import Any

from ponder.records.schemas.json_schema import BY_NAME, HOLD_DATA, IN_A_LIST, Schema
from ponder.records.text import nested_deeper_than

_LONGEST_DESCRIPTION = 2000
"""For one that does not fit, and so has to be cut anyway."""
_NO_ROOM = object()


def trimmed(schema: Schema, room: int, levels: int) -> Schema:
    """Within `room` characters of JSON and `levels` of nesting."""

    def keyword(key: str, value: Any, share: int) -> Any:
        if _fits(value, share, levels - 1):
            return value
        if key == "description" and isinstance(value, str):
            return _start_of(value, share)
        if key in HOLD_DATA or levels < 4:
            return _NO_ROOM
        if key in BY_NAME and isinstance(value, dict):
            return _members(value, share, levels - 1, first=schema.get("required"))
        if key in IN_A_LIST and isinstance(value, list):
            members = _members({str(n): each for n, each in enumerate(value)}, share, levels - 1)
            is_whole = len(members) == len(value) and (key == "allOf" or all(members.values()))
            return list(members.values()) if is_whole else _NO_ROOM
        return trimmed(value, share, levels - 1) if isinstance(value, dict) else _NO_ROOM

    if _fits(schema, room, levels):
        return schema
    typed = {"type": schema["type"]} if "type" in schema else {}
    if not _fits(typed, room, levels):
        return {}
    rest = {key: value for key, value in schema.items() if key != "type"}
    return typed | _shared(rest, room - _size(typed), keyword)


def _members(members: dict[str, Any], room: int, levels: int, first: Any = None) -> dict[str, Any]:
    """As many as there is room to name, starting with those in `first`."""
    urgent = set(map(str, first)) if isinstance(first, list) else set()
    named, left = set(), room
    for name in sorted(members, key=lambda name: name not in urgent):
        if (left := left - _size({name: False})) >= 0:
            named.add(name)

    def member(_name: str, value: Any, share: int) -> Any:
        return trimmed(value, share, levels - 1) if isinstance(value, dict) else value

    return _shared({name: members[name] for name in members if name in named}, room, member)


def _shared(parts: dict[str, Any], room: int, cut: Callable[[str, Any, int], Any]) -> Schema:
    """Each part gets an equal share of the room that the smaller ones have left."""
    kept = {}
    room -= sum(_size({key: 0}) - 1 for key in parts)
    for count, key in enumerate(sorted(parts, key=lambda key: _size(parts[key]))):
        share = room // (len(parts) - count)
        if share >= 2 and (value := cut(key, parts[key], share)) is not _NO_ROOM:
            kept[key] = value
            room -= _size(value)
        else:
            room += _size({key: 0}) - 1
    return {key: kept[key] for key in parts if key in kept}


def _start_of(text: str, room: int) -> Any:
    text = text[: min(room, _LONGEST_DESCRIPTION)]
    while text and (excess := _size(f"{text}…") - room) > 0:
        text = text[:-excess]
    return f"{text}…" if text else _NO_ROOM


def _fits(value: Any, room: int, levels: int) -> bool:
    return _size(value) <= room and not nested_deeper_than(levels, value)


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False))

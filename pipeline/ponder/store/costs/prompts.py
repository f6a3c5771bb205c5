"""How the ledger keeps a prompt: as an outline of digests, with each distinct part once for a job.

A long outline is folded into blocks, which are stored as parts are. So a call that adds a turn to
the last one's prompt adds a few entries, and not a list of every turn.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ponder.records.message import PromptMessage, PromptPart

Outline = list[dict[str, Any]]
"""Each entry has a `role` and `parts`. It may be `more` of the last, or stand for a `block`."""

_BLOCK = 8
"""Entries in a block."""
_MOST_PARTS = 16
"""In one entry."""


def packed(turns: Sequence[PromptMessage]) -> tuple[Outline, dict[str, str]]:
    """The prompt's outline, and the texts that it names, by digest."""
    stored: dict[str, str] = {}

    def kept(text: str) -> str:
        stored[digest := hashlib.sha256(text.encode()).hexdigest()[:32]] = text
        return digest

    def named(part: PromptPart) -> str | dict[str, str]:
        return (
            kept(part) if isinstance(part, str) else {"json": kept(json.dumps(part.model_dump()))}
        )

    def folded(entries: Outline) -> Outline:
        if len(entries) <= _BLOCK:
            return entries
        whole = len(entries) - len(entries) % _BLOCK
        blocks = (json.dumps(entries[at : at + _BLOCK]) for at in range(0, whole, _BLOCK))
        # An earlier release shows a block as an empty message.
        standing = [{"role": "", "parts": [], "block": kept(block)} for block in blocks]
        return folded(standing) + entries[whole:]

    outline = [
        {"role": turn.role, "parts": list(map(named, turn.parts[at : at + _MOST_PARTS]))}
        | ({"more": True} if at else {})
        for turn in turns
        for at in range(0, len(turn.parts) or 1, _MOST_PARTS)
    ]
    return folded(outline), stored


def shown(outline: Outline, stored: Mapping[str, str]) -> list[dict[str, Any]]:
    def part(name: str | dict[str, str]) -> Any:
        return stored[name] if isinstance(name, str) else json.loads(stored[name["json"]])

    turns: Outline = []
    for entry in _unfolded(outline, stored):
        if entry.get("more"):
            turns[-1]["parts"] += entry["parts"]
        else:
            turns.append(entry | {"parts": [*entry["parts"]]})
    # Rows of revision 0001 have a message's tool calls, or the ID of its call, in `extra`.
    return [
        PromptMessage(role=turn["role"], parts=list(map(part, turn["parts"]))).shown
        | json.loads(stored.get(turn.get("extra", ""), "{}"))
        for turn in turns
    ]


def _unfolded(outline: Outline, stored: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for entry in outline:
        if "block" in entry:
            yield from _unfolded(json.loads(stored[entry["block"]]), stored)
        else:
            yield entry

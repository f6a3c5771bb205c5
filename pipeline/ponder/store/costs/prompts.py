"""How the ledger keeps a prompt: as an outline of digests, with each distinct part once for a job.

A long outline is folded into blocks, which are stored as parts are. So a call that adds a turn to
the last one's prompt adds a few entries, and not a list of every turn.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ponder.records.lasting import of_each
from ponder.records.messages.message import PromptMessage, PromptPart
from ponder.records.text import json_list

Outline = list[dict[str, Any]]
"""Each entry has a `role` and `parts`. It may be `more` of the last, or stand for a `block`."""

_BLOCK = 8
"""Entries in a block."""
_MOST_PARTS = 16
"""In one entry."""


def packed(turns: Sequence[PromptMessage]) -> tuple[Outline, dict[str, str]]:
    """The prompt's outline, and the texts that it names, by digest."""
    entries: list[str] = []
    stored: dict[str, str] = {}
    for own, texts in of_each(_entries_of, turns):
        entries += own
        stored |= texts
    return json.loads(json_list(_folded(entries, stored))), stored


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


def _entries_of(turn: PromptMessage) -> tuple[list[str], dict[str, str]]:
    """Each as JSON, with the texts that they name."""
    stored: dict[str, str] = {}

    def named(part: PromptPart) -> str | dict[str, str]:
        if isinstance(part, str):
            return _kept(part, stored)
        return {"json": _kept(json.dumps(part.model_dump()), stored)}

    entries = (
        {"role": turn.role, "parts": list(map(named, turn.parts[at : at + _MOST_PARTS]))}
        | ({"more": True} if at else {})
        for at in range(0, len(turn.parts) or 1, _MOST_PARTS)
    )
    return list(map(json.dumps, entries)), stored


def _folded(entries: list[str], stored: dict[str, str]) -> list[str]:
    if len(entries) <= _BLOCK:
        return entries
    whole = len(entries) - len(entries) % _BLOCK
    blocks = (json_list(entries[at : at + _BLOCK]) for at in range(0, whole, _BLOCK))
    # An earlier release shows a block as an empty message.
    standing = [f'{{"role": "", "parts": [], "block": "{_kept(each, stored)}"}}' for each in blocks]
    return _folded(standing, stored) + entries[whole:]


def _kept(text: str, stored: dict[str, str]) -> str:
    stored[digest := hashlib.sha256(text.encode()).hexdigest()[:32]] = text
    return digest


def _unfolded(outline: Outline, stored: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for entry in outline:
        if "block" in entry:
            yield from _unfolded(json.loads(stored[entry["block"]]), stored)
        else:
            yield entry

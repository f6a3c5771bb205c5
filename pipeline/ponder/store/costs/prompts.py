"""How the ledger keeps a prompt: as lists of digests, with each distinct part once for a job."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ponder.records.message import PromptMessage, PromptPart


def packed(turns: Sequence[PromptMessage]) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """The prompt's outline, and the parts that it names, by digest."""
    stored: dict[str, str] = {}

    def named(part: PromptPart) -> str | dict[str, str]:
        text = part if isinstance(part, str) else json.dumps(part.model_dump())
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        stored[digest] = text
        return digest if isinstance(part, str) else {"json": digest}

    return [{"role": turn.role, "parts": list(map(named, turn.parts))} for turn in turns], stored


def shown(outline: list[dict[str, Any]], stored: Mapping[str, str]) -> list[dict[str, Any]]:
    def part(name: str | dict[str, str]) -> Any:
        return stored[name] if isinstance(name, str) else json.loads(stored[name["json"]])

    # Rows of revision 0001 have a message's tool calls, or the ID of its call, in `extra`.
    return [
        PromptMessage(role=turn["role"], parts=list(map(part, turn["parts"]))).shown
        | json.loads(stored.get(turn.get("extra", ""), "{}"))
        for turn in outline
    ]

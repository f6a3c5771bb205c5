"""Writes a prompt's parts as the messages that LiteLLM takes, and bounds their tokens."""

import json
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any

from ponder.models.providers import Sight
from ponder.records.lasting import once_each
from ponder.records.messages.message import PromptMessage, PromptPart
from ponder.records.messages.parts import (
    Attachment,
    ReasoningState,
    ToolAnswer,
    ToolCall,
    as_function_call,
)

Place = tuple[int, int]
"""A turn, and how many of its parts come before the place."""

_TOKENS_FOR_A_TURN = 16
_TOKENS_FOR_A_PART = 64
"""More than a provider puts around a file or a tool call."""
_MARK = {"cache_control": {"type": "ephemeral"}}


def messages(
    turns: Sequence[PromptMessage], files: Mapping[str, bytes], marks: Collection[Place]
) -> list[dict[str, Any]]:
    """The provider is asked to cache whatever comes before each of the `marks`."""
    written: list[dict[str, Any]] = []
    ids: dict[str, str] = {}
    cuts = dict(reversed([*marks]))
    for number, turn in enumerate(turns):
        message: dict[str, Any] = {"role": turn.role, "content": turn.text}
        cut = cuts.get(number)
        if cut is not None and turn.role == "tool":  # A mark goes on the result, not inside it.
            message |= _MARK
        elif cut is not None or turn.attachments():
            before, after = _blocks(turn.parts[:cut], files), turn.parts[cut or len(turn.parts) :]
            if cut is not None and before:
                before[-1] |= _MARK
            message["content"] = [*before, *_blocks(after, files)]
        written.append(message | _tool_fields(turn, ids))
    return written


def most_tokens(turns: Sequence[PromptMessage], sight: Sight) -> int:
    """An upper bound, and no estimate: no tokenizer makes more than one token of a byte."""
    return sum(_most_tokens(turn, sight) for turn in turns)


@once_each
def _most_tokens(turn: PromptMessage, sight: Sight) -> int:
    def of(part: PromptPart) -> int:
        match part:
            case str():
                return len(part.encode()) + 2
            case Attachment():
                return sight.tokens(part) + len(part.name.encode()) + _TOKENS_FOR_A_PART
            case ReasoningState():
                return max(part.tokens, len(json.dumps([part.fields, part.calls])))
        return len(json.dumps(part.model_dump())) + _TOKENS_FOR_A_PART

    return _TOKENS_FOR_A_TURN + sum(map(of, turn.parts))


def _blocks(parts: Sequence[PromptPart], files: Mapping[str, bytes]) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = []
    for _, alike in groupby(parts, type):
        run = list(alike)
        if text := "\n\n".join(part for part in run if isinstance(part, str) and part.strip()):
            blocks.append({"type": "text", "text": text})
        blocks += [_file(part, files) for part in run if isinstance(part, Attachment)]
    return blocks


def _file(attachment: Attachment, files: Mapping[str, bytes]) -> dict[str, Any]:
    url = attachment.url or (
        f"data:{attachment.media_type};base64,{b64encode(files[attachment.digest]).decode()}"
    )
    if attachment.is_pdf:
        name = attachment.name.removesuffix(".pdf") + ".pdf"
        return {"type": "file", "file": {"filename": name, "file_data": url}}
    detail = {"detail": attachment.detail} if attachment.detail else {}
    return {"type": "image_url", "image_url": {"url": url, **detail}}


def _tool_fields(turn: PromptMessage, ids: dict[str, str]) -> dict[str, Any]:
    """A turn that has its state gets its own IDs back. `ids` keeps those for the results."""
    fields: dict[str, Any] = {}
    as_written: list[dict[str, Any]] = []
    for part in turn.parts:
        match part:
            case str():  # Most are, and each test for a record's class is slow.
                pass
            case ReasoningState():
                # LiteLLM edits the messages that it is given.
                fields, as_written = json.loads(json.dumps([part.fields, part.calls]))
            case ToolCall():
                call = as_function_call(part)
                call |= as_written.pop(0) if as_written else {}
                ids[part.id] = str(call["id"])
                fields.setdefault("tool_calls", []).append(call)
            case ToolAnswer():
                fields["tool_call_id"] = ids[part.id]
    return fields

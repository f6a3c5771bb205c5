"""Writes a prompt's parts as the messages that LiteLLM takes, and bounds their tokens."""

import json
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any

from ponder.models.providers import Sight
from ponder.records.lasting import of_each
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
    turns: Sequence[PromptMessage],
    files: Mapping[str, bytes],
    marks: Collection[Place],
    *,
    read_only: bool = False,
) -> list[dict[str, Any]]:
    """The provider is asked to cache whatever comes before each of the `marks`.

    LiteLLM edits the messages that it is given. `read_only` ones may be an earlier call's.
    """
    written = of_each(_as_text, turns) if read_only else list(map(_as_text, turns))
    if any(of_each(_has_state, turns)):
        written = list(_with_own_ids(turns, written))
    cuts = dict(reversed([*marks]))
    attached = enumerate(of_each(PromptMessage.attachments, turns))
    for number in {*cuts, *(number for number, found in attached if found)}:
        written[number] = written[number] | _in_blocks(turns[number], files, cuts.get(number))
    return written


def most_tokens(turns: Sequence[PromptMessage], sight: Sight) -> int:
    """An upper bound, and no estimate: no tokenizer makes more than one token of a byte."""
    return sum(of_each(_most_tokens, turns, sight))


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


def _in_blocks(turn: PromptMessage, files: Mapping[str, bytes], cut: int | None) -> dict[str, Any]:
    if cut is not None and turn.role == "tool":  # A mark goes on the result, not inside it.
        return _MARK
    before, after = _blocks(turn.parts[:cut], files), turn.parts[cut or len(turn.parts) :]
    if cut is not None and before:
        before[-1] |= _MARK
    return {"content": [*before, *_blocks(after, files)]}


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


def _as_text(turn: PromptMessage) -> dict[str, Any]:
    """A turn that has its state gets its tool calls back as the provider wrote them."""
    fields: dict[str, Any] = {}
    as_written: list[dict[str, Any]] = []
    for part in turn.parts:
        match part:
            case str():  # Most are, and each test for a record's class is slow.
                pass
            case ReasoningState():
                fields, as_written = deepcopy((part.fields, part.calls))
            case ToolCall():
                call = as_function_call(part) | (as_written.pop(0) if as_written else {})
                fields.setdefault("tool_calls", []).append(call)
            case ToolAnswer():
                fields["tool_call_id"] = part.id
    return {"role": turn.role, "content": turn.text, **fields}


def _has_state(turn: PromptMessage) -> bool:
    return any(isinstance(part, ReasoningState) for part in turn.parts)


def _with_own_ids(
    turns: Sequence[PromptMessage], written: Sequence[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Each result names its call as that was written."""
    ids: dict[str, str] = {}
    for turn, message in zip(turns, written, strict=True):
        if calls := message.get("tool_calls"):
            own = (part.id for part in turn.parts if isinstance(part, ToolCall))
            ids.update(zip(own, (str(call["id"]) for call in calls), strict=True))
        answered = message.get("tool_call_id")
        yield message if answered is None else message | {"tool_call_id": ids[answered]}

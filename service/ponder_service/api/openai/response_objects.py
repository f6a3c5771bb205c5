"""A turn as a Response object, and as the events that build one. Both are read from the feed."""

import json
from collections.abc import AsyncIterator
from itertools import count
from typing import Any

from ponder.records.job import Job
from ponder_service.api.openai.outcomes import error_of
from ponder_service.api.openai.turns import ClientTurn, Thinking
from ponder_service.openai.parameters import KEPT, KeptTerms

Json = dict[str, Any]


def response_id(turn: ClientTurn) -> str:
    return f"resp_{turn.job_id.hex}_{turn.after}"


async def response_of(turn: ClientTurn) -> Json:
    job, tokens = await turn.job(), await turn.usage()
    status = _status(turn, job)
    return await _unfinished(turn, job) | {
        "status": status,
        "output": [*([_message(turn)] if turn.text else []), *_calls(turn)],
        "error": error_of(turn) if status == "failed" else None,
        "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
        "usage": tokens.for_responses(),
    }


async def events_of(turn: ClientTurn, starting_after: int = -1) -> AsyncIterator[Json]:
    """The same feed gives the same events, so a stream can be taken up again by number."""
    numbers = count()
    async for type, fields in _events(turn):
        if (number := next(numbers)) > starting_after:
            data = {"type": f"response.{type}", "sequence_number": number, **fields}
            yield {"event": data["type"], "data": json.dumps(data)}


async def _events(turn: ClientTurn) -> AsyncIterator[tuple[str, Json]]:
    opening = {"response": await _unfinished(turn, await turn.job())}
    yield "created", opening
    yield "in_progress", opening
    place = {"item_id": _message(turn)["id"], "output_index": 0, "content_index": 0}
    async for piece in turn.follow():
        if isinstance(piece, Thinking):
            continue
        if piece == turn.text:
            empty = _message(turn) | {"status": "in_progress", "content": []}
            yield "output_item.added", {"output_index": 0, "item": empty}
            yield "content_part.added", place | {"part": _part("")}
        yield "output_text.delta", place | {"delta": piece, "logprobs": []}
    if turn.text and not turn.error:
        yield "output_text.done", place | {"text": turn.text, "logprobs": []}
        yield "content_part.done", place | {"part": _part(turn.text)}
        yield "output_item.done", {"output_index": 0, "item": _message(turn)}
    for index, call in enumerate(_calls(turn), bool(turn.text)):
        at = {"output_index": index, "item_id": call["id"]}
        begun = call | {"arguments": "", "status": "in_progress"}
        yield "output_item.added", {"output_index": index, "item": begun}
        yield "function_call_arguments.delta", at | {"delta": call["arguments"]}
        yield "function_call_arguments.done", at | {k: call[k] for k in ("name", "arguments")}
        yield "output_item.done", {"output_index": index, "item": call}
    response = await response_of(turn)
    yield "failed" if turn.error else response["status"], {"response": response}


async def _unfinished(turn: ClientTurn, job: Job) -> Json:
    kept = KeptTerms.of(job)
    schema = None if kept.ends_in_a_call else (await turn.task()).output_schema
    return {
        "id": response_id(turn),
        "object": "response",
        "created_at": int(job.created_at.timestamp()),
        "model": f"ponder/{job.mode}:{job.model}",
        "status": "in_progress",
        "output": [],
        "max_output_tokens": turn.max_tokens,
        "parallel_tool_calls": not turn.one_call,
        "text": {"format": _format(schema)},
        "tool_choice": "auto",
        "tools": [],
        "background": bool(kept.background),
        "metadata": {key: value for key, value in job.metadata.items() if key != KEPT},
    }


def _format(schema: Json | None) -> Json:
    """LangChain parses a streamed answer only if the response says that it has a schema."""
    if schema is None:
        return {"type": "text"}
    if schema == {"type": "object"}:
        return {"type": "json_object"}
    return {"type": "json_schema", "name": "output", "schema": schema}


def _status(turn: ClientTurn, job: Job) -> str:
    if turn.error:
        return "cancelled" if turn.error.code == "cancelled" else "failed"
    if turn.is_over:
        return "incomplete" if turn.is_cut else "completed"
    return "queued" if job.status == "queued" else "in_progress"


def _message(turn: ClientTurn) -> Json:
    return {
        "type": "message",
        "id": f"msg_{turn.job_id.hex}_{turn.after}",
        "role": "assistant",
        "status": "incomplete" if turn.is_cut else "completed",
        "content": [_part(turn.text)],
    }


def _part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _calls(turn: ClientTurn) -> list[Json]:
    return [
        {
            "type": "function_call",
            "id": call.id.replace("call_ponder_", "fc_"),
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
            "status": "completed",
        }
        for call in turn.calls
    ]

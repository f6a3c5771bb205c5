"""`POST /v1/chat/completions`."""

import json
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse

from ponder.records.messages.parts import ToolCall, as_function_call
from ponder_service.api.desk import Desk, TheDesk
from ponder_service.api.openai.openings import open_turn
from ponder_service.api.openai.outcomes import error_of, failure, headers_for
from ponder_service.api.openai.turns import ClientTurn, Thinking
from ponder_service.openai.chat import ChatRequest
from ponder_service.openai.stops import Stops

router = APIRouter()


@router.post("/chat/completions", response_class=JSONResponse)
async def chat_completions(desk: TheDesk, asked: ChatRequest) -> Response:
    """Run a job, or give the results of its tool calls and carry it on."""
    turn = await run_in_threadpool(_turn, desk, asked)
    head = {"id": f"chatcmpl-{turn.job_id}", "created": int(time.time()), "model": asked.model}
    if asked.stream:
        with_usage = (asked.stream_options or {}).get("include_usage")
        chunks = _chunks(turn, head | {"object": "chat.completion.chunk"}, with_usage)
        return EventSourceResponse(chunks, headers=headers_for(turn), sep="\n", send_timeout=300)

    thoughts = await turn.finish()
    if turn.error:
        return failure(turn)
    content = turn.text or (None if turn.calls else "")
    message = {"role": "assistant", "content": content, "reasoning_content": thoughts}
    if turn.calls:
        message["tool_calls"] = _calls(turn)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(turn)}
    body = head | {"object": "chat.completion", "choices": [choice], "usage": await _usage(turn)}
    return JSONResponse(body, headers=headers_for(turn))


def _turn(desk: Desk, asked: ChatRequest) -> ClientTurn:
    turn = open_turn(desk, asked.order(desk.offered))
    turn.stops, turn.max_tokens = Stops(asked.stops), asked.limit
    turn.one_call = asked.parallel_tool_calls is False
    return turn


async def _chunks(
    turn: ClientTurn, head: dict[str, Any], with_usage: bool | None
) -> AsyncIterator[str]:
    def chunk(**delta: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": None}
        return json.dumps(head | {"choices": [choice]})

    yield chunk(role="assistant")
    async for piece in turn.follow():
        if isinstance(piece, Thinking):
            yield chunk(reasoning_content=f"{piece.text}\n\n")
        else:
            yield chunk(content=piece)
    if turn.error:
        yield json.dumps({"error": error_of(turn)})
        return
    if turn.calls:
        yield chunk(tool_calls=[call | {"index": n} for n, call in enumerate(_calls(turn))])
    last = head | {"choices": [{"index": 0, "delta": {}, "finish_reason": _finish_reason(turn)}]}
    # Agent libraries ask only OpenAI's own host for usage, but they count it in any chunk.
    yield json.dumps(last | ({"usage": await _usage(turn)} if with_usage is None else {}))
    if with_usage:
        yield json.dumps(head | {"choices": [], "usage": await _usage(turn)})
    yield "[DONE]"


def _calls(turn: ClientTurn) -> Any:
    return [as_function_call(ToolCall(**vars(call))) for call in turn.calls]


def _finish_reason(turn: ClientTurn) -> str:
    return "tool_calls" if turn.calls else "length" if turn.is_cut else "stop"


async def _usage(turn: ClientTurn) -> dict[str, Any]:
    return (await turn.usage()).for_chat()

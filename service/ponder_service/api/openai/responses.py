"""`/v1/responses`."""

import re
from contextlib import suppress
from typing import Annotated, Any, ClassVar
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from sse_starlette import EventSourceResponse

from ponder.errors import PonderError, job_not_found
from ponder.runtime.jobs import control
from ponder.runtime.readers.visibility import Viewer
from ponder_service.api.context import Service, TheService, TheViewer, Writer
from ponder_service.api.openai.outcomes import failure, headers_for
from ponder_service.api.openai.parameters import (
    Asked,
    Called,
    Item,
    Many,
    Returned,
    Said,
    said_by,
    text_of,
    unsupported,
)
from ponder_service.api.openai.response_objects import SETTINGS, events_of, response_of
from ponder_service.api.openai.turns import ClientTurn, begin, carry_on
from ponder_service.api.routes.submissions import Desk, TheDesk

router = APIRouter()

_INSTRUCTED = "instructed"
"""Among a job's kept settings: whether its first message came from `instructions`."""


class _KeptParameters(BaseModel):
    max_output_tokens: int | None = Field(None, ge=1)
    parallel_tool_calls: bool | None = True
    background: bool | None = False


class ResponseRequest(_KeptParameters, Asked):
    harmless: ClassVar = Asked.harmless | {"truncation": None, "include": None}

    input: str | Many[dict[str, Any]]
    instructions: str | None = None
    previous_response_id: str | None = None
    text: dict[str, Any] | None = None


def _named_turn(service: Service, viewer: Viewer, response_id: str) -> ClientTurn:
    if not (parts := re.fullmatch(r"resp_([0-9a-f]{32})_(\d{1,9})", response_id)):
        raise job_not_found(repr(response_id[:60]))
    return _as_asked(ClientTurn(service, viewer, UUID(parts[1]), int(parts[2])))


def _own_turn(service: TheService, viewer: TheViewer, response_id: str) -> ClientTurn:
    return _named_turn(service, viewer, response_id)


OwnTurn = Annotated[ClientTurn, Depends(_own_turn)]


@router.post("/responses", response_class=JSONResponse)
async def create_response(desk: TheDesk, asked: ResponseRequest) -> Response:
    """Run a job, or give the results of its tool calls and carry it on."""
    turn = await run_in_threadpool(_turn, desk, asked)
    if asked.stream:
        return _streamed(turn)
    await turn.finish(wait=not asked.background)
    return failure(turn) if turn.error and not asked.background else await _as_it_stands(turn)


@router.get("/responses/{response_id}", response_class=JSONResponse)
async def retrieve_response(
    turn: OwnTurn, stream: bool = False, starting_after: Annotated[int, Query(ge=-1)] = -1
) -> Response:
    """The response as it stands, or its events from the start or after one of them."""
    if stream:
        return _streamed(turn, starting_after)
    await turn.finish(wait=False)
    return await _as_it_stands(turn)


@router.post("/responses/{response_id}/cancel", response_class=JSONResponse)
async def cancel_response(_: Writer, turn: OwnTurn) -> Response:
    """Cancel the job. One that has ended is left as it is."""
    try:
        await run_in_threadpool(control.cancel, turn.service.runtime.database, turn.job_id)
    except PonderError as error:
        if error.code != "wrong_status":
            raise
    await turn.finish(wait=False)
    return await _as_it_stands(turn)


def _turn(desk: Desk, asked: ResponseRequest) -> ClientTurn:
    given = asked.input
    items = (
        [Said("user", given)] if isinstance(given, str) else list(filter(None, map(_item, given)))
    )
    form = (asked.text or {}).get("format")
    if turn := carry_on(desk, asked, list(items), form):
        return _as_asked(turn)
    if (asked.text or {}).get("verbosity") not in (None, "medium"):
        raise unsupported("text.verbosity")
    before = [Said("system", asked.instructions or ""), *_history(desk, asked.previous_response_id)]
    kept = asked.model_dump(include=set(_KeptParameters.model_fields), exclude_defaults=True)
    kept |= {_INSTRUCTED: True} if asked.instructions else {}
    metadata = (asked.metadata or {}) | ({SETTINGS: kept} if kept else {})
    return _as_asked(
        begin(desk, asked.request([*before, *items], form, desk.offered, metadata=metadata))
    )


def _as_asked(turn: ClientTurn) -> ClientTurn:
    """This also refuses another tenant's job."""
    job = turn.service.query(turn.viewer.job, turn.job_id)
    if job.pruned_at:
        raise PonderError("job_pruned", f"Job {job.id} was pruned, so its content is gone.")
    with suppress(ValidationError):
        kept = _KeptParameters.model_validate(job.metadata.get(SETTINGS, {}))
        turn.max_tokens, turn.one_call = kept.max_output_tokens, kept.parallel_tool_calls is False
    return turn


def _history(desk: Desk, response_id: str | None) -> list[Item]:
    """As in OpenAI's own, the instructions of an earlier response do not carry over."""
    if response_id is None:
        return []
    job_id = _named_turn(desk.service, desk.viewer, response_id).job_id
    job = desk.service.query(desk.viewer.job, job_id)
    if (result := job.result) is None:
        message = "previous_response_id: it has no answer yet. Send its tools' results first."
        raise PonderError("invalid_request", message)
    task = desk.service.query(desk.viewer.task, job_id)
    instructed = isinstance(kept := job.metadata.get(SETTINGS), dict) and _INSTRUCTED in kept
    said = [Said(**message.model_dump()) for message in task.messages[1 if instructed else 0 :]]
    return [*said, Said("assistant", result.answer)]


def _item(given: dict[str, Any]) -> Item | None:
    match given:
        case {"type": "function_call", "call_id": str(id), "name": str(name)}:
            return Called(id, name, str(given.get("arguments", "")))
        case {"type": "function_call_output", "call_id": str(id), "output": output}:
            return Returned(id, text_of(output, "input"))
        case {"type": "reasoning"}:
            return None
        case {"role": str(role), "content": content}:
            return said_by(role, content, "input")
    raise unsupported("input", "An item may be a message, a function call or its output.")


async def _as_it_stands(turn: ClientTurn) -> Response:
    return JSONResponse(await response_of(turn), headers=headers_for(turn))


def _streamed(turn: ClientTurn, starting_after: int = -1) -> Response:
    events = events_of(turn, starting_after)
    return EventSourceResponse(events, headers=headers_for(turn), sep="\n", send_timeout=300)

"""`/v1/responses`."""

import re
from dataclasses import replace
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse

from ponder.errors import PonderError, job_not_found
from ponder_service.api.bodies import MAX_BODY_BYTES
from ponder_service.api.context import TheService, TheViewer, Writer
from ponder_service.api.desk import Desk, TheDesk
from ponder_service.api.openai.history import History, whole_job
from ponder_service.api.openai.openings import cancel_unless_ended, open_turn
from ponder_service.api.openai.outcomes import failure, headers_for
from ponder_service.api.openai.response_objects import events_of, response_of
from ponder_service.api.openai.turns import ClientTurn
from ponder_service.openai.items import Called, Item, Said
from ponder_service.openai.parameters import KeptTerms
from ponder_service.openai.responses import ResponseRequest, is_reference, item_of

router = APIRouter()

MAX_REFERENCES = 1_000
"""In one request. Each is a read of its job."""


def _place_of(response_id: str) -> tuple[UUID, int]:
    """Its job, and the event that it follows."""
    if not (parts := re.fullmatch(r"resp_([0-9a-f]{32})_(\d{1,9})", response_id)):
        raise job_not_found(repr(response_id[:60]))
    return UUID(parts[1]), int(parts[2])


def _own_turn(service: TheService, viewer: TheViewer, response_id: str) -> ClientTurn:
    return _as_asked(ClientTurn(service, viewer, *_place_of(response_id)))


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
    await run_in_threadpool(cancel_unless_ended, turn.service, turn.job_id)
    await turn.finish(wait=False)
    return await _as_it_stands(turn)


def _turn(desk: Desk, asked: ResponseRequest) -> ClientTurn:
    history = History(desk.service, desk.viewer)
    order = asked.order(desk.offered, _items(asked.input, history))
    order = replace(order, quoted=history.last_quoted)
    if asked.previous_response_id is not None:
        order = replace(order, previous=_place_of(asked.previous_response_id)[0])
    return _as_asked(open_turn(desk, order))


def _as_asked(turn: ClientTurn) -> ClientTurn:
    """This also refuses another tenant's job."""
    kept = KeptTerms.of(turn.service.query(whole_job, turn.viewer, turn.job_id))
    turn.max_tokens, turn.one_call = kept.max_output_tokens, kept.parallel_tool_calls is False
    return turn


def _items(given: str | list[dict[str, Any]], history: History) -> list[Item]:
    if isinstance(given, str):
        return [Said("user", given)]
    if sum(map(is_reference, given)) > MAX_REFERENCES:
        raise PonderError("invalid_request", f"input: it has over {MAX_REFERENCES:,} references.")
    items, room = [], MAX_BODY_BYTES
    for each in given:
        if not is_reference(each):
            items.append(item_of(each))
        elif item := history.item(each["id"]):
            items.append(item)
            room -= len(item.arguments if isinstance(item, Called) else item.content)
            if room < 0:
                limit = f"over {MAX_BODY_BYTES:,} characters"
                raise PonderError("invalid_request", f"input: its references stand for {limit}.")
    return list(filter(None, items))


async def _as_it_stands(turn: ClientTurn) -> Response:
    return JSONResponse(await response_of(turn), headers=headers_for(turn))


def _streamed(turn: ClientTurn, starting_after: int = -1) -> Response:
    events = events_of(turn, starting_after)
    return EventSourceResponse(events, headers=headers_for(turn), sep="\n", send_timeout=300)

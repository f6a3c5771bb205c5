"""Routes that wait on a job. While they wait, they hold no connection and no thread."""

import time
from collections.abc import AsyncGenerator
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Header, Query, Response
from fastapi.concurrency import run_in_threadpool
from sse_starlette import EventSourceResponse, ServerSentEvent

from ponder.errors import Unavailable
from ponder.records.event import Event
from ponder.records.job import ACTIVE, Job
from ponder.runtime.readers.visibility import Viewer
from ponder_service.api.context import OwnJob, Service, TheService, TheViewer

router = APIRouter(tags=["jobs"])

_EVENTS_A_READ = 200


@router.get("/jobs/{id}")
async def get_job(
    job_id: OwnJob,
    service: TheService,
    viewer: TheViewer,
    wait: Annotated[float, Query(ge=0, le=600, description="Seconds to wait for it to stop.")] = 0,
) -> Job:
    """The job. With `wait`, as soon as it has ended or is waiting."""
    deadline = time.monotonic() + wait
    with service.listener.watch(job_id) as watch:
        while (left := deadline - time.monotonic()) > 0:
            if await run_in_threadpool(service.query, viewer.status, job_id) not in ACTIVE:
                break
            await watch.changed(within=left)
    return await run_in_threadpool(service.query, viewer.job, job_id)


@router.get(
    "/jobs/{id}/events",
    response_class=Response,
    responses={
        200: {"description": "Each `data` is an event.", "content": {"text/event-stream": {}}},
        204: {"description": "The job has ended, and there is no later event."},
    },
)
def events(
    job_id: OwnJob,
    service: TheService,
    viewer: TheViewer,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> Response:
    """The job's feed as server-sent events. The stream closes after the job's last event."""
    ended, unseen = _read(service, viewer, job_id, last_event_id)
    if ended and not unseen:
        return Response(status_code=204)  # This is what stops a browser from reconnecting.
    feed = feed_of(service, viewer, job_id, last_event_id)
    sent = (ServerSentEvent(e.model_dump_json(), event=e.type, id=str(e.id)) async for e in feed)
    return EventSourceResponse(sent, sep="\n", send_timeout=300)


async def feed_of(
    service: Service, viewer: Viewer, job_id: UUID, after: int, wait: bool = True
) -> AsyncGenerator[Event, None]:
    """The client's pace sets ours. The job writes to Postgres and never knows of either."""
    with service.listener.watch(job_id) as watch:
        while True:
            try:
                ended, unseen = await run_in_threadpool(_read, service, viewer, job_id, after)
            except Unavailable:
                if not wait:
                    raise
                await watch.changed(within=1)
                continue
            for event in unseen:
                yield event
                after = event.id
            if len(unseen) < _EVENTS_A_READ:
                if ended or not wait:
                    return
                await watch.changed()


def _read(service: Service, viewer: Viewer, job_id: UUID, after: int) -> tuple[bool, list[Event]]:
    with service.runtime.database.statements() as db:
        # The status is read first, so the events of a job that has ended are complete.
        ended = viewer.status(db, job_id) not in (*ACTIVE, "waiting")
        return ended, viewer.events(db, job_id, after=after, limit=_EVENTS_A_READ)

"""Routes that wait on a job. While they wait, they hold no connection and no thread."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from ponder.records.job import Job
from ponder_service.api.context import OwnJob, TheService, TheViewer
from ponder_service.api.feed import MAX_WAIT_SECONDS, feed_of, job_once_stopped, read_events

router = APIRouter(tags=["jobs"])


@router.get("/jobs/{id}")
async def get_job(
    job_id: OwnJob,
    service: TheService,
    viewer: TheViewer,
    wait: Annotated[
        float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for it to stop.")
    ] = 0,
) -> Job:
    """The job. With `wait`, as soon as it has ended or is waiting."""
    return await job_once_stopped(service, viewer, job_id, within=wait)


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
    ended, unseen = read_events(service, viewer, job_id, last_event_id)
    if ended and not unseen:
        return Response(status_code=204)  # This is what stops a browser from reconnecting.
    feed = feed_of(service, viewer, job_id, last_event_id)
    sent = (ServerSentEvent(e.model_dump_json(), event=e.type, id=str(e.id)) async for e in feed)
    return EventSourceResponse(sent, sep="\n", send_timeout=300)

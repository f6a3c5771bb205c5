"""Follows a job, for a route that streams its events or waits for it to stop."""

import time
from collections.abc import AsyncGenerator
from uuid import UUID

from fastapi.concurrency import run_in_threadpool

from ponder.errors import Unavailable
from ponder.records.event import Event
from ponder.records.job import ACTIVE, Job
from ponder.runtime.readers.visibility import Viewer
from ponder_service.api.context import Service

MAX_WAIT_SECONDS = 600

_EVENTS_A_READ = 200


async def job_once_stopped(service: Service, viewer: Viewer, job_id: UUID, *, within: float) -> Job:
    """As soon as it has ended or is waiting, or else as it is after so many seconds."""
    deadline = time.monotonic() + within

    def read_if_stopped() -> Job | None:
        with service.database.statements() as db:
            return None if viewer.status(db, job_id) in ACTIVE else viewer.job(db, job_id)

    with service.listener.watch(job_id) as watch:
        while (left := deadline - time.monotonic()) > 0:
            if job := await run_in_threadpool(read_if_stopped):
                return job
            await watch.changed(within=left)
    return await run_in_threadpool(service.query, viewer.job, job_id)


async def feed_of(
    service: Service, viewer: Viewer, job_id: UUID, after: int, wait: bool = True
) -> AsyncGenerator[Event, None]:
    """The client's pace sets ours. The job writes to Postgres and never knows of either."""
    with service.listener.watch(job_id) as watch:
        while True:
            try:
                ended, unseen = await run_in_threadpool(read_events, service, viewer, job_id, after)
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


def read_events(
    service: Service, viewer: Viewer, job_id: UUID, after: int
) -> tuple[bool, list[Event]]:
    with service.runtime.database.statements() as db:
        # The status is read first, so the events of a job that has ended are complete.
        ended = viewer.status(db, job_id) not in (*ACTIVE, "waiting")
        return ended, viewer.events(db, job_id, after=after, limit=_EVENTS_A_READ)

"""Wakes the jobs that waited for money, once there is some."""

from uuid import UUID

from ponder.runtime.context import Runtime
from ponder.store.work import jobs


def wake(runtime: Runtime, job_id: UUID) -> None:
    with runtime.database.transaction() as db:
        if jobs.lock(db, job_id).waiting_for == "budget":
            jobs.reopen(db, job_id)

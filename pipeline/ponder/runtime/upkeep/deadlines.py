"""Fails the jobs whose deadlines have passed."""

from uuid import UUID

from ponder.records.base import Fault
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import advance
from ponder.store.work import jobs


def fail_at_deadline(runtime: Runtime, job_id: UUID) -> None:
    with runtime.database.transaction() as db:
        job = jobs.lock(db, job_id)
        if job.deadline and job.unfinished:
            advance.halt(db, job_id, "deadline_exceeded")
            jobs.fail(db, job_id, Fault(code="deadline_exceeded", message="The deadline passed."))

"""Starts queued jobs as slots come free."""

from uuid import UUID

from ponder.runtime.context import Runtime
from ponder.runtime.jobs.advance import advance_locked, start
from ponder.store.work import jobs, queue


def admit(runtime: Runtime) -> None:
    """Start queued jobs while there are free slots."""
    while admit_one(runtime):
        pass


def admit_one(runtime: Runtime) -> bool:
    """That is enough after one job has come or gone."""
    with runtime.change() as change:
        if job_id := queue.lock_next(change.db):
            start(runtime, change, job_id)
    return job_id is not None


def advance_and_admit(runtime: Runtime, job_id: UUID) -> None:
    """Safe to call at any time, from anywhere, any number of times."""
    with runtime.change() as change:
        ended = advance_locked(runtime, change, jobs.lock(change.db, job_id))
    if ended:
        admit_one(runtime)

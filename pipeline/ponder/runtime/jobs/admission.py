"""Starts queued jobs as slots come free. A worker then makes each job's first advance."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from ponder.runtime.context import Change, Delivery, Runtime
from ponder.store.work import advances, jobs, queue, stages


def admit(runtime: Runtime) -> None:
    """Start queued jobs while there are free slots."""
    while admit_one(runtime):
        pass


def admit_one(runtime: Runtime) -> bool:
    """That is enough after one job has come or gone."""
    with runtime.change() as change:
        if job_id := queue.lock_next(change.db):
            start(change, job_id)
    return job_id is not None


def start(change: Change, job_id: UUID) -> None:
    """Begin a run of a queued job, from wherever its last run stopped."""
    jobs.start(change.db, job_id)
    stages.reopen(change.db, job_id)
    change.deliveries.append(Delivery(advances.owe(change.db, job_id)))


@contextmanager
def refilling(runtime: Runtime) -> Iterator[Change]:
    """A change after which a slot that it freed goes to the next job."""
    with runtime.change() as change:
        yield change
    if change.freed_slot:
        admit_one(runtime)

"""Starts queued jobs as slots come free. A worker then makes each job's first advance."""

from uuid import UUID

from ponder.runtime.context import Change, Delivery, Runtime
from ponder.store.work import queue, starts


def admit(runtime: Runtime) -> None:
    """Start queued jobs while there are free slots."""
    while admit_some(runtime):
        pass


def admit_some(runtime: Runtime) -> bool:
    """As many as one commit can. Returns whether there may be room for more."""
    with runtime.database.statements() as db:
        if queue.is_empty(db):
            return False
    with runtime.change() as change:
        started, is_full = queue.start_next(change.db)
        change.deliveries += map(Delivery, started)
    return bool(started) and not is_full


def start(change: Change, job_id: UUID) -> None:
    """Begin a run of a queued job, from wherever its last run stopped."""
    change.deliveries.append(Delivery(starts.start(change.db, job_id)))

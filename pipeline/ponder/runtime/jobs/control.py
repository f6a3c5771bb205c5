"""What people do to jobs: resume, interrupt, cancel and prune them."""

from decimal import Decimal
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.runtime.context import Change, Runtime
from ponder.runtime.jobs import admission, flow
from ponder.store import retention
from ponder.store.database import Database
from ponder.store.work import children, jobs, messages
from ponder.store.work.jobs import JobRow

_PRUNED_AT_ONCE = 200


def resume(
    runtime: Runtime,
    job_id: UUID,
    *,
    budget_usd: Decimal | None = None,
    private_worker: str | None = None,
) -> None:
    """Carry a job on from its record. One that is still active stops waiting to try again."""
    with runtime.change() as change:
        if jobs.lock(change.db, job_id).require_content().active:
            messages.end_rests(change.db, job_id)
        else:
            jobs.reopen(change.db, job_id)
        if budget_usd is not None:
            jobs.amend(change.db, job_id, budget_usd=budget_usd)
    reassign(runtime, job_id, private_worker)


def reassign(runtime: Runtime, job_id: UUID, private_worker: str | None) -> None:
    """Send a job and its children to a private worker, or with None to the shared ones."""
    with runtime.change() as change:
        _reassign(change, jobs.lock(change.db, job_id), private_worker)
    admission.admit(runtime)


def _reassign(change: Change, job: JobRow, private_worker: str | None) -> None:
    jobs.amend(change.db, job.id, private_worker=private_worker)
    messages.hasten(change.db, job.id)
    if private_worker and job.status == "queued":
        admission.start(change, job.id)
    for child_id in children.of_job(change.db, job.id):
        _reassign(change, jobs.lock(change.db, child_id), private_worker)


def interrupt(runtime: Runtime, job_id: UUID) -> None:
    """Stop work on a job until it is resumed. One that has just ended is left as it is."""
    with runtime.change() as change:
        if jobs.lock(change.db, job_id).active:
            flow.stop_for(change, job_id, PonderError("interrupted", "The job was interrupted."))


def cancel(database: Database, job_id: UUID) -> None:
    """End a job and its children for good. Workers abort its calls at their next heartbeat."""
    with database.transaction() as db:
        if jobs.lock(db, job_id).status != "cancelled":
            _cancel_locked(db, job_id)


def prune(database: Database, choice: retention.Choice, *, erasing: bool) -> int:
    """In short transactions, so that jobs run on beside it. Erasing cancels an unfinished job."""
    count, last = 0, None
    while True:
        with database.transaction(seconds=600) as db:
            if not (batch := retention.lock_batch(db, choice, after=last, size=_PRUNED_AT_ONCE)):
                return count
            for job_id in retention.unfinished(db, batch):
                if jobs.read(db, job_id).unfinished:  # It may have gone with its parent.
                    _cancel_locked(db, job_id)
            (retention.erase if erasing else retention.prune)(db, batch)
        count, last = count + len(batch), batch[-1]


def _cancel_locked(db: Connection, job_id: UUID) -> None:
    flow.halt(db, job_id, "cancelled")
    jobs.cancel(db, job_id)
    _cancel_children(db, job_id)


def _cancel_children(db: Connection, job_id: UUID) -> None:
    for child_id in children.of_job(db, job_id):
        if jobs.lock(db, child_id).unfinished:
            _cancel_locked(db, child_id)
        else:  # One that failed may have left children of its own running.
            _cancel_children(db, child_id)

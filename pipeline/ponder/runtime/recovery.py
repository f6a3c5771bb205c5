"""The sweep: finds what a crash or the broker lost, and what the passing of time has changed."""

from uuid import UUID

from ponder.reasoning.chain import Fault
from ponder.runtime import advancing, deciding
from ponder.runtime.context import Delivery, Runtime
from ponder.store import jobs, ledger, spending, stages, waits, workers

MAX_LOST_LEASES = 5
"""A stage that has lost this many workers may be what kills them."""

_BATCH = 500


def sweep(runtime: Runtime) -> None:
    """Every worker calls this often. Sweeps that overlap do no harm."""
    with runtime.database.transaction() as db:
        workers.forget_dead(db)
        overdue = stages.overdue_jobs(db, limit=_BATCH)
        unadvanced = jobs.overdue_to_advance(db)
        late = jobs.past_deadline(db, limit=_BATCH)
        funded = spending.affordable_again(db, limit=_BATCH)
        unapproved = waits.expired(db, limit=_BATCH)
    for job_id in late:
        _fail_at_deadline(runtime, job_id)
    for job_id, wait_id in unapproved:
        deciding.expire(runtime, job_id, wait_id)
    for job_id in funded:
        _wake(runtime, job_id)
    for job_id in overdue:
        _recover(runtime, job_id)
    for job_id in unadvanced:
        advancing.advance(runtime, job_id)
    advancing.admit(runtime)


def _fail_at_deadline(runtime: Runtime, job_id: UUID) -> None:
    with runtime.database.transaction() as db:
        job = jobs.lock(db, job_id)
        if job.deadline and job.unfinished:
            advancing.halt(db, job_id, "deadline_exceeded")
            jobs.fail(db, job_id, Fault(code="deadline_exceeded", message="The deadline passed."))


def _wake(runtime: Runtime, job_id: UUID) -> None:
    with runtime.database.transaction() as db:
        if jobs.lock(db, job_id).waiting_for == "budget":
            jobs.reopen(db, job_id)


def _recover(runtime: Runtime, job_id: UUID) -> None:
    with runtime.change() as change:
        db = change.db
        job = jobs.lock(db, job_id)
        for lease, lost in stages.expire(db, job_id).items():
            ledger.abandon_pending(db, job_id, "worker_lost", lease.key)
            if lost < MAX_LOST_LEASES:
                stages.release(db, lease)
            else:
                message = f"{lost} workers in turn died or hung while they ran this stage."
                fault = Fault(code="worker_lost", message=message, stage=lease.key)
                stages.give_up(db, lease, "failed", fault)
                jobs.expect_advance(db, job_id, within_seconds=0)
        if kinds := stages.resend_overdue(db, job_id, resend_seconds=runtime.resend_seconds):
            change.deliveries.append(Delivery(job_id, kinds, job.private_worker))

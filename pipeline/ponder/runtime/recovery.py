"""Finds what a crash or the broker lost, and sets it going again."""

from uuid import UUID

from ponder.reasoning.chain import Fault
from ponder.runtime import advancing
from ponder.runtime.context import Delivery, Runtime
from ponder.store import jobs, ledger, stages, workers

MAX_LOST_LEASES = 5
"""A stage that has lost this many workers may be what kills them."""

_STAGES_A_SWEEP = 500


def sweep(runtime: Runtime) -> None:
    """Every worker calls this often. Sweeps that overlap do no harm."""
    with runtime.database.transaction() as db:
        workers.forget_dead(db)
        overdue = stages.overdue_jobs(db, limit=_STAGES_A_SWEEP)
        unadvanced = jobs.overdue_to_advance(db)
    for job_id in overdue:
        _recover(runtime, job_id)
    for job_id in unadvanced:
        advancing.advance(runtime, job_id)
    advancing.admit(runtime)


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
                stages.fail(db, lease, Fault(code="worker_lost", message=message, stage=lease.key))
                jobs.expect_advance(db, job_id, within_seconds=0)
        if kinds := stages.resend_overdue(db, job_id, resend_seconds=runtime.resend_seconds):
            change.deliveries.append(Delivery(job_id, kinds, job.private_worker))

"""Takes stages back from dead workers, and resends the messages that the broker lost."""

import logging
from uuid import UUID

from ponder.records.base import Fault
from ponder.runtime.context import Delivery, Runtime
from ponder.store.costs import ledger
from ponder.store.work import jobs, leases, stages

logger = logging.getLogger(__name__)

MAX_LOST_LEASES = 5
"""A stage that has lost this many workers may be what kills them."""


def recover(runtime: Runtime, job_id: UUID, reclaim: bool) -> None:
    with runtime.change() as change:
        db = change.db
        job = jobs.lock(db, job_id)
        for lease in stages.expire(db, job_id) if reclaim else ():
            runtime.meter.count("takeovers")
            where = {"request_id": str(job_id), "tenant": job.user.tenant, "stage": lease.key}
            logger.warning("The stage's lease ran out.", extra={"whereabouts": where})
            ledger.abandon_pending(db, job_id, "worker_lost", lease.key)
            if (lost := lease.lost_before) < MAX_LOST_LEASES:
                leases.release(db, lease)
            else:
                message = f"{lost} workers in turn died or hung while they ran this stage."
                fault = Fault(code="worker_lost", message=message, stage=lease.key)
                leases.give_up(db, lease, "failed", fault)
                jobs.expect_advance(db, job_id, within_seconds=0)
        if kinds := stages.resend_overdue(db, job_id, resend_seconds=runtime.resend_seconds):
            change.deliveries.append(Delivery(job_id, kinds, job.private_worker))

"""The sweep: finds what a crash or the broker lost, and what the passing of time has changed."""

import logging
import time
from dataclasses import dataclass, field
from functools import partial
from uuid import UUID

from ponder.errors import Unavailable
from ponder.records.base import Fault
from ponder.runtime import advancing, deciding
from ponder.runtime.context import Delivery, Runtime
from ponder.store.costs import ledger, spending
from ponder.store.work import jobs, leases, stages, waits, workers

logger = logging.getLogger(__name__)

MAX_LOST_LEASES = 5
"""A stage that has lost this many workers may be what kills them."""

_BATCH = 500
_OUTAGE_SECONDS = 2
"""A longer gap between sweeps means that Postgres could not be reached."""


@dataclass
class Sweeper:
    """Sweeps, but after an outage of Postgres, it first gives live workers time to renew."""

    runtime: Runtime
    _last_done: float = field(default_factory=time.monotonic)
    _lenient_until: float = 0

    def __call__(self) -> None:
        with self.runtime.database.transaction():  # This waits, or fails, while it is away.
            now = time.monotonic()
        if now - self._last_done > _OUTAGE_SECONDS:
            self._lenient_until = now + self.runtime.lease_seconds / 3
        sweep(self.runtime, reclaim=now >= self._lenient_until)
        self._last_done = time.monotonic()


def sweep(runtime: Runtime, *, reclaim: bool = True) -> None:
    """Every worker calls this often. Sweeps that overlap do no harm."""
    with runtime.database.transaction() as db:
        if reclaim:
            workers.forget_dead(db)
        overdue = stages.overdue_jobs(db, limit=_BATCH)
        unadvanced = jobs.overdue_to_advance(db)
        late = jobs.past_deadline(db, limit=_BATCH)
        funded = spending.affordable_again(db, limit=_BATCH)
        unapproved = waits.expired(db, limit=_BATCH)
    chores = [
        *(partial(_fail_at_deadline, runtime, job_id) for job_id in late),
        *(partial(deciding.expire, runtime, *ids) for ids in unapproved),
        *(partial(_wake, runtime, job_id) for job_id in funded),
        *(partial(_recover, runtime, job_id, reclaim) for job_id in overdue),
        *(partial(advancing.advance, runtime, job_id) for job_id in unadvanced),
    ]
    for chore in chores:
        try:
            chore()
        except Unavailable:
            raise
        except Exception:  # A fault in one job must not keep the sweep from the others.
            logger.exception("Sweeping job %s raised.", chore.args[1])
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


def _recover(runtime: Runtime, job_id: UUID, reclaim: bool) -> None:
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

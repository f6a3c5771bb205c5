"""Takes stages and advances back from dead workers."""

import logging
import time
from dataclasses import dataclass, field

from ponder.reasoning.replay import GiveUp
from ponder.records.base import Fault
from ponder.runtime.context import Change, Runtime
from ponder.runtime.jobs import flow
from ponder.runtime.upkeep.rounds import BATCH, visit
from ponder.store.costs import ledger
from ponder.store.deployment import workers
from ponder.store.work import advances, leases, stages
from ponder.store.work.jobs import JobRow

logger = logging.getLogger(__name__)

MAX_LOST_LEASES = 5
"""A stage that has lost this many workers may be what kills them."""
MAX_LOST_ADVANCES = 3
"""Fewer, so that a strategy which kills workers fails before the stages that ran beside it do."""

_OUTAGE_SECONDS = 2
"""A longer gap between rounds means that Postgres could not be reached."""


@dataclass
class LostLeases:
    """After an outage of Postgres, it first gives live workers time to renew theirs."""

    runtime: Runtime
    _last_done: float = field(default_factory=time.monotonic)
    _lenient_until: float = 0

    def __call__(self) -> None:
        with self.runtime.database.statements() as db:  # This waits, or fails, while it is away.
            at_work = stages.with_expired_leases(db, limit=BATCH)
            advancing = advances.expired(db, limit=BATCH)
            if (now := time.monotonic()) - self._last_done > _OUTAGE_SECONDS:
                self._lenient_until = now + self.runtime.lease_seconds / 3
            if reclaim := now >= self._lenient_until:
                workers.forget_dead(db)
        if reclaim:
            visit(self.runtime, at_work, reclaim_stages)
            visit(self.runtime, advancing, _reclaim_advance)
        self._last_done = time.monotonic()


def reclaim_stages(runtime: Runtime, change: Change, job: JobRow) -> None:
    db = change.db
    for lease in (expired := stages.expire(db, job.id)):
        runtime.meter.count("takeovers")
        where = {"request_id": str(job.id), "tenant": job.user.tenant, "stage": lease.key}
        logger.warning("The stage's lease ran out.", extra={"whereabouts": where})
        ledger.abandon_pending(db, job.id, "worker_lost", lease.key)
        if (lost := lease.lost_before) < MAX_LOST_LEASES:
            leases.release(db, lease)
        else:
            message = f"{lost} workers in turn died or hung while they ran this stage."
            fault = Fault(code="worker_lost", message=message, stage=lease.key)
            leases.give_up(db, lease, "failed", fault)
    if expired:
        flow.carry_on(runtime, change, job)


def _reclaim_advance(_: Runtime, change: Change, job: JobRow) -> None:
    if (lost := advances.expire(change.db, job.id)) >= MAX_LOST_ADVANCES:
        message = f"{lost} workers in turn died or hung while they ran this job's strategy."
        flow.stop_for(change, job.id, GiveUp("worker_lost", message))

"""The sweep: finds what a crash or the broker lost, and what the passing of time has changed."""

import logging
import time
from dataclasses import dataclass, field
from functools import partial

from ponder.errors import Unavailable
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import admission
from ponder.runtime.jobs.waits import expire
from ponder.runtime.upkeep.budget_waiters import wake
from ponder.runtime.upkeep.deadlines import fail_at_deadline
from ponder.runtime.upkeep.lost_work import recover
from ponder.store.costs import spending
from ponder.store.work import jobs, stages, waits, workers

logger = logging.getLogger(__name__)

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
        *(partial(fail_at_deadline, runtime, job_id) for job_id in late),
        *(partial(expire, runtime, *ids) for ids in unapproved),
        *(partial(wake, runtime, job_id) for job_id in funded),
        *(partial(recover, runtime, job_id, reclaim) for job_id in overdue),
        *(partial(admission.advance_and_admit, runtime, job_id) for job_id in unadvanced),
    ]
    for chore in chores:
        try:
            chore()
        except Unavailable:
            raise
        except Exception:  # A fault in one job must not keep the sweep from the others.
            logger.exception("Sweeping job %s raised.", chore.args[1])
    admission.admit(runtime)

"""Wakes the jobs that waited for money, once there is some."""

from dataclasses import dataclass, field

from ponder.runtime.context import Change, Runtime
from ponder.runtime.upkeep.rounds import BATCH, visit
from ponder.store.costs import spending
from ponder.store.costs.spending import Waiter
from ponder.store.work import jobs
from ponder.store.work.jobs import JobRow

_TENANTS = 10
"""In one round."""


@dataclass
class BudgetWaiters:
    """Goes round the tenants, and round each one's waiters, from wherever it last stopped.

    A job that is short of its own budget is looked at in vain, so a tenant with very many of those
    has a long round. That delays no other tenant.
    """

    runtime: Runtime
    _last_tenant: int = 0
    _last_waiters: dict[int, Waiter] = field(default_factory=dict)

    def __call__(self) -> None:
        with self.runtime.database.statements() as db:
            rooms = spending.room_for_waiters(db, after=self._last_tenant, limit=_TENANTS)
        self._last_tenant = max(rooms) if len(rooms) == _TENANTS else 0
        for tenant_id, room in rooms.items():
            last = self._last_waiters.pop(tenant_id, None)
            with self.runtime.database.statements() as db:
                waiters = spending.waiters_within(db, tenant_id, room, after=last, limit=BATCH)
            if len(waiters) == BATCH:
                self._last_waiters[tenant_id] = waiters[-1]
            visit(self.runtime, [each.id for each in waiters if each.affordable], _wake)


def _wake(_: Runtime, change: Change, job: JobRow) -> None:
    if job.waiting_for == "budget":
        jobs.reopen(change.db, job.id)

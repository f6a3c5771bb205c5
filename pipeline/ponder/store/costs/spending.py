"""What has been spent against each cap, and so what a new call may reserve."""

from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

from sqlalchemy import Connection

from ponder.store.statements import Statement

_OF_TENANT = Statement("""
    SELECT committed, in_flight FROM ponder.tenants, ponder.spent(id, budget_period)
    WHERE id = %(tenant)s
""")
_ALLOWANCES = Statement("SELECT at_best, now, cap FROM ponder.lock_allowances(%(job)s)")
_AFFORDABLE = Statement("""
    SELECT j.id FROM ponder.jobs j JOIN ponder.tenants t ON t.id = j.tenant_id
    WHERE j.waiting_for = 'budget' AND (
        least(
            j.budget_usd - (
                SELECT coalesce(sum(coalesce(cost_usd, reserved_usd)), 0) FROM ponder.calls
                WHERE job_id = j.id AND status <> 'pending'
            ),
            t.budget_usd - (SELECT committed FROM ponder.spent(t.id, t.budget_period))
        ) >= j.needed_usd
    ) IS NOT FALSE
    LIMIT %(limit)s
""")


@dataclass(frozen=True)
class Allowance:
    """What is left under the tightest of a job's caps."""

    at_best: Decimal
    """If the calls in flight turned out to cost nothing."""
    now: Decimal
    """With their reservations held."""
    cap: str
    """Which cap that is, in words."""


def of_tenant(db: Connection, tenant_id: int) -> tuple[Decimal, Decimal]:
    """What is committed and what is in flight, in the period of the tenant's budget."""
    [(committed, in_flight)] = _OF_TENANT.run(db, tenant=tenant_id)
    return committed, in_flight


def lock_allowance(db: Connection, job_id: UUID) -> Allowance | None:
    """None if there is no cap. The caller holds the job's lock, and this takes the tenant's.

    No other reservation can be made under either cap until the caller's transaction ends.
    """
    if not (caps := [Allowance(*row) for row in _ALLOWANCES.run(db, job=job_id)]):
        return None
    tightest = min(caps, key=lambda each: each.at_best)
    return Allowance(tightest.at_best, min(each.now for each in caps), tightest.cap)


def affordable_again(db: Connection, *, limit: int) -> list[UUID]:
    """Jobs that wait for budget, and for which a raised cap or a new period has made room."""
    return _AFFORDABLE.column(db, limit=limit)

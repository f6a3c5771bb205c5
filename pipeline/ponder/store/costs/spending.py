"""What has been spent against each cap, and so what a new call may reserve."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from ponder.records.job import Period
from ponder.store.postgres.statements import Statement

_OF_TENANT = Statement("""
    SELECT committed, in_flight FROM ponder.tenants, ponder.spent(id, budget_period)
    WHERE id = %(tenant)s
""")
_OF_USER = Statement("""
    SELECT budget_usd, period, committed, in_flight FROM ponder.user_budget(%(tenant)s, %(user)s)
""")
_ALLOWANCES = Statement("SELECT at_best, now, cap FROM ponder.lock_allowances(%(job)s)")
_ROOMS = Statement("""
    SELECT t.id, room FROM ponder.tenants t, LATERAL (
        SELECT coalesce(budget_usd - committed, 'infinity') FROM ponder.spent(id, budget_period)
    ) AS left_over (room)
    WHERE t.id > %(after)s AND (
        SELECT min(needed_usd) FROM ponder.jobs WHERE waiting_for = 'budget' AND tenant_id = t.id
    ) <= room
    ORDER BY t.id LIMIT %(limit)s
""")
_WAITERS = Statement("""
    SELECT needed_usd, id,
        NOT EXISTS (SELECT FROM ponder.job_allowances(j.id) WHERE at_best < needed_usd)
        AND NOT EXISTS (
            SELECT FROM ponder.user_budget(j.tenant_id, j.end_user) AS own
            WHERE own.budget_usd - committed < needed_usd
        )
    FROM ponder.jobs j
    WHERE waiting_for = 'budget' AND tenant_id = %(tenant)s AND needed_usd <= %(room)s
        AND (needed_usd, id) > (%(needed)s, %(job)s)
    ORDER BY needed_usd, id LIMIT %(limit)s
""")


class Waiter(NamedTuple):
    """A job that waits for budget."""

    needed_usd: Decimal
    id: UUID
    affordable: bool
    """Under its own cap, its user's, and those of the jobs above it."""


@dataclass(frozen=True)
class Allowance:
    """What is left under the tightest of a job's caps."""

    at_best: Decimal
    """If the calls in flight turned out to cost nothing."""
    now: Decimal
    """With their reservations held."""
    cap: str
    """Which cap that is, in words."""
    users_now: Decimal | None = None
    """`now` under its user's cap alone."""


def of_tenant(db: Connection, tenant_id: int) -> tuple[Decimal, Decimal]:
    """What is committed and what is in flight, in the period of the tenant's budget."""
    [(committed, in_flight)] = _OF_TENANT.run(db, tenant=tenant_id)
    return committed, in_flight


def of_user(
    db: Connection, tenant_id: int, user: str
) -> tuple[Decimal | None, Period, Decimal, Decimal]:
    """Its cap and the period of that, and then as for a tenant."""
    [(budget, period, committed, in_flight)] = _OF_USER.run(db, tenant=tenant_id, user=user)
    return budget, period, committed, in_flight


def lock_allowance(db: Connection, job_id: UUID) -> Allowance | None:
    """None if there is no cap. The caller holds the job's lock, and this takes the others.

    No other reservation can be made under these caps until the caller's transaction ends.
    """
    if not (caps := [Allowance(*row) for row in _ALLOWANCES.run(db, job=job_id)]):
        return None
    tightest = min(caps, key=lambda each: each.at_best)
    users = next((each.now for each in caps if each.cap.startswith("the user's")), None)
    return Allowance(tightest.at_best, min(each.now for each in caps), tightest.cap, users)


def room_for_waiters(db: Connection, *, after: int, limit: int) -> dict[int, Decimal]:
    """What is left to each tenant, past the ID `after`, that has enough for a job that waits."""
    return dict(_ROOMS.run(db, after=after, limit=limit).fetchall())


def waiters_within(
    db: Connection, tenant_id: int, room: Decimal, *, after: Waiter | None, limit: int
) -> list[Waiter]:
    """Those of a tenant's that need no more than `room`, the least first."""
    needed, job_id = after[:2] if after else (Decimal(-1), UUID(int=0))
    found = _WAITERS.run(db, tenant=tenant_id, room=room, needed=needed, job=job_id, limit=limit)
    return [Waiter(*row) for row in found]

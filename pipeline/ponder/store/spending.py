"""What has been spent against each cap, and so what a new call may reserve."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import (
    ColumnElement,
    Connection,
    Date,
    Integer,
    Select,
    bindparam,
    case,
    cast,
    func,
    or_,
    select,
)
from sqlalchemy.dialects.postgresql import Insert, insert

from ponder.store.clock import NOW
from ponder.store.tables import calls, jobs, spending, tenants


def utc_day(time: ColumnElement[Any]) -> ColumnElement[Any]:
    return cast(func.timezone("UTC", time), Date)


_AMOUNT = func.coalesce(calls.c.cost_usd, calls.c.reserved_usd, 0)
_COMMITTED = case((calls.c.status == "pending", 0), else_=_AMOUNT)
_IN_FLIGHT = _AMOUNT - _COMMITTED

_IN_PERIOD = or_(
    tenants.c.budget_period == "total",
    spending.c.day >= utc_day(NOW),
    (tenants.c.budget_period == "monthly")
    & (spending.c.day >= cast(func.date_trunc("month", func.timezone("UTC", NOW)), Date)),
)


def _sums(*amounts: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    return select(*(func.coalesce(func.sum(amount), 0) for amount in amounts))


@dataclass(frozen=True)
class Allowance:
    """What is left under the tightest of a job's caps."""

    at_best: Decimal
    """If the calls in flight turned out to cost nothing."""
    now: Decimal
    """With their reservations held."""
    cap: str
    """Which cap that is, in words."""


def _booking() -> Insert:
    sign = bindparam("sign", type_=Integer)
    call = (
        select(jobs.c.tenant_id, utc_day(calls.c.started_at), _COMMITTED * sign, _IN_FLIGHT * sign)
        .join_from(calls, jobs, jobs.c.id == calls.c.job_id)
        .where(calls.c.id == bindparam("call_id"))
    )
    row = insert(spending).from_select(spending.c.keys(), call)
    amounts = ("committed_usd", "in_flight_usd")
    added = {name: spending.c[name] + row.excluded[name] for name in amounts}
    return row.on_conflict_do_update(index_elements=["tenant_id", "day"], set_=added)


_BOOK = _booking()


def book(db: Connection, call_id: UUID, *, sign: int = 1) -> None:
    """Add a call, as it now stands, to its tenant's day. With a sign of -1, take it out."""
    db.execute(_BOOK, {"call_id": call_id, "sign": sign})


def of_tenant(db: Connection, tenant_id: int) -> tuple[Decimal, Decimal]:
    """What is committed and what is in flight, in the period of the tenant's budget."""
    sums = _sums(spending.c.committed_usd, spending.c.in_flight_usd).join_from(spending, tenants)
    committed, in_flight = db.execute(sums.where(tenants.c.id == tenant_id, _IN_PERIOD)).one()
    return committed, in_flight


def lock_allowance(db: Connection, job_id: UUID, tenant_id: int) -> Allowance | None:
    """None if there is no cap. The caller holds the job's lock, and this takes the tenant's.

    No other reservation can be made under either cap until the caller's transaction ends.
    """
    caps: list[tuple[Decimal, Decimal, Decimal, str]] = []
    if (job_cap := db.scalar(select(jobs.c.budget_usd).filter_by(id=job_id))) is not None:
        sums = _sums(_COMMITTED, _IN_FLIGHT).where(calls.c.job_id == job_id)
        committed, in_flight = db.execute(sums).one()
        caps.append((job_cap, committed, in_flight, "the job's budget"))
    capped = select(tenants).where(tenants.c.id == tenant_id, tenants.c.budget_usd.is_not(None))
    if tenant := db.execute(capped.with_for_update(key_share=True)).first():
        whose = f"the tenant's {tenant.budget_period} budget"
        caps.append((tenant.budget_usd, *of_tenant(db, tenant_id), whose))
    if not caps:
        return None
    at_best, name = min((cap - committed, name) for cap, committed, _, name in caps)
    now = min(cap - committed - in_flight for cap, committed, in_flight, _ in caps)
    return Allowance(at_best, now, name)


def affordable_again(db: Connection, *, limit: int) -> list[UUID]:
    """Jobs that wait for budget, and for which a raised cap or a new period has made room."""
    by_job = _sums(_COMMITTED).where(calls.c.job_id == jobs.c.id)
    by_tenant = _sums(spending.c.committed_usd).where(
        spending.c.tenant_id == tenants.c.id, _IN_PERIOD
    )
    free = func.least(
        jobs.c.budget_usd - by_job.scalar_subquery(),
        tenants.c.budget_usd - by_tenant.scalar_subquery(),
    )
    waiting = select(jobs.c.id).join(tenants).where(jobs.c.waiting_for == "budget")
    return list(
        db.scalars(waiting.where(func.coalesce(free >= jobs.c.needed_usd, True)).limit(limit))
    )

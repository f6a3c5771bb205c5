"""Sums the ledger for reports, from the same charges as the `analytics` views."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, cast

from sqlalchemy import Boolean, ColumnElement, Connection, Select, column, func, select, table

from ponder.errors import PonderError
from ponder.records.job import Period
from ponder.records.reports.usage import (
    Account,
    DailyUsage,
    Dimension,
    SpendGroup,
    Usage,
    UsageFilter,
)
from ponder.store.costs import spending
from ponder.store.postgres.clock import NOW, utc_day
from ponder.store.tables import jobs
from ponder.store.tenancy.tenants import Tenant

MAX_GROUPS = 500_000

_CHARGES = table(
    "charges",
    *map(column, ("job_id", "started_at", "model", "tokens", "cost_usd", "held_usd")),
    column("unpriced", Boolean),
    schema="ponder_visible",
)
_charges = _CHARGES.c
_DIMENSIONS: dict[Dimension, ColumnElement[Any]] = {
    "day": utc_day(_charges.started_at),
    "user": jobs.c.end_user,
    "model": _charges.model,
    "mode": jobs.c.mode,
}
_SUMS = select(
    func.count().label("calls"),
    func.coalesce(func.sum(_charges.tokens), 0).label("tokens"),
    func.coalesce(func.sum(_charges.cost_usd), 0).label("settled_usd"),
    func.coalesce(func.sum(_charges.held_usd), 0).label("held_usd"),
    func.count().filter(_charges.unpriced).label("unpriced_calls"),
).join_from(_CHARGES, jobs, jobs.c.id == _charges.job_id)


def account_of(db: Connection, tenant: Tenant, user: str | None = None) -> Account:
    """It reads the running totals, and only those calls that have no cost."""
    budget, period = tenant.budget_usd, tenant.budget_period
    if user is None:
        spent, in_flight = spending.of_tenant(db, tenant.id)
    else:
        budget, period, spent, in_flight = spending.of_user(db, tenant.id, user)
    uncosted = _of(tenant, user=user).where(_charges.cost_usd.is_(None), _in_period(period))
    found = db.execute(uncosted).one()
    return Account(
        budget_usd=budget,
        budget_period=period,
        spent_usd=spent,
        in_flight_usd=in_flight,
        settled_usd=max(spent + in_flight - found.held_usd, 0),
        held_usd=found.held_usd,
        unpriced_calls=found.unpriced_calls,
    )


def usage_of(db: Connection, tenant: Tenant, wanted: UsageFilter) -> Usage:
    days = groups_of(db, tenant, wanted, ["day", "model"])
    return Usage(
        **dict(account_of(db, tenant, wanted.user)),
        tenant=tenant.name,
        days=[_daily(each) for each in days],
        groups=groups_of(db, tenant, wanted, wanted.group_by)
        if wanted.group_by
        else [_total(days)],
    )


def groups_of(
    db: Connection, tenant: Tenant, wanted: UsageFilter, by: Sequence[Dimension]
) -> list[SpendGroup]:
    first, last = wanted.span(cast("date", db.scalar(select(utc_day(NOW)))))
    start, stop = (datetime.combine(day, time(), UTC) for day in (first, last + timedelta(1)))
    keys = [_DIMENSIONS[name].label(name) for name in dict.fromkeys(by)]
    query = _of(tenant, user=wanted.user, model=wanted.model, mode=wanted.mode)
    query = query.where(_charges.started_at >= start, _charges.started_at < stop)
    rows = db.execute(
        query.add_columns(*keys).group_by(*keys).order_by(*keys).limit(MAX_GROUPS + 1)
    ).all()
    if len(rows) > MAX_GROUPS:
        message = f"That is over {MAX_GROUPS:,} rows. Ask for fewer days, or group by less."
        raise PonderError("invalid_request", message)
    return [SpendGroup(**row._asdict()) for row in rows]


def _of(tenant: Tenant, **equal: str | None) -> Select[*tuple[Any, ...]]:
    chosen = (
        _DIMENSIONS[cast("Dimension", name)] == value for name, value in equal.items() if value
    )
    return _SUMS.where(jobs.c.tenant_id == tenant.id, *chosen)


def _in_period(period: Period) -> ColumnElement[bool]:
    return utc_day(_charges.started_at) >= func.ponder.period_start(period)


def _total(groups: Sequence[SpendGroup]) -> SpendGroup:
    """It spares a second reading of the ledger."""
    names = _SUMS.selected_columns.keys()
    return SpendGroup.model_validate({n: sum(getattr(each, n) for each in groups) for n in names})


def _daily(group: SpendGroup) -> DailyUsage:
    is_unknown = group.unpriced_calls and not group.settled_usd
    return DailyUsage(**dict(group), cost_usd=None if is_unknown else group.settled_usd)

"""Reads a tenant's evals and routes from the `analytics` views, so that the figures are theirs.

Ponder's own login sees every row of a view, and all of its text. So each query names the tenant,
and none reads a job's request or answer.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, Select, Text, column, exists, func, select, table

from ponder.records.reports.value import (
    EvalEntry,
    EvalScore,
    MistakeFilter,
    RouteDay,
    RouteDayFilter,
)
from ponder.store import views
from ponder.store.postgres.clock import NOW, utc_day
from ponder.store.tables import jobs
from ponder.store.tenancy.tenants import Tenant

MAX_EVALS = 1000

_MARK = jobs.c.metadata.op("->")("eval").self_group()
_NAME, _QUESTION, _FORK_OF = (
    _MARK.op("->>", return_type=Text)(key) for key in ("name", "question", "fork_of")
)
_MARKED = select(_NAME.label("name"), jobs.c.created_at).where(_NAME != "", _QUESTION.is_not(None))


def evals_of(db: Connection, tenant: Tenant) -> list[EvalEntry]:
    """The jobs of `analytics.eval_results`, counted without grading and pricing each."""
    own = jobs.c.parent_id.is_(None) | (jobs.c.parent_id.cast(Text) == _FORK_OF)
    marked = _MARKED.where(jobs.c.tenant_id == tenant.id, own).subquery()
    latest = func.max(marked.c.created_at).label("last_job_at")
    query = select(marked.c.name, func.count().label("jobs"), latest).group_by(marked.c.name)
    rows = db.execute(query.order_by(latest.desc()).limit(MAX_EVALS))
    return [EvalEntry(**row._asdict()) for row in rows]


def has_sealed_jobs(db: Connection, tenant: Tenant, name: str) -> bool:
    sealed = _MARKED.where(jobs.c.tenant_id == tenant.id, jobs.c.sealed).subquery()
    return bool(db.scalar(select(exists().where(sealed.c.name == name))))


def scores_of(db: Connection, tenant: Tenant, name: str) -> list[EvalScore]:
    query = _view(db, "evals", EvalScore.model_fields, tenant, eval=name)
    rows = db.execute(query.order_by(*map(column, ("model", "mode", "last_job_at"))))
    return [EvalScore(**row._asdict()) for row in rows]


def wrong_marks(db: Connection, tenant: Tenant, wanted: MistakeFilter) -> list[Row[Any]]:
    """One more than the limit, if there are more."""
    names = ("request_id", "expected", "error_code", "judge_model")
    query = _view(db, "eval_results", names, tenant, eval=wanted.eval, variant=wanted.variant)
    query = query.where(column("correct").is_(False))
    if wanted.cursor:
        query = query.where(column("request_id") > wanted.cursor)
    return list(db.execute(query.order_by(column("request_id")).limit(wanted.limit + 1)))


def route_days(db: Connection, tenant: Tenant, wanted: RouteDayFilter) -> list[RouteDay]:
    query = _view(db, "route_days", RouteDay.model_fields, tenant, route=wanted.route)
    query = query.where(utc_day(NOW) - column("day") < wanted.days)
    rows = db.execute(query.order_by(*map(column, ("route", "version", "day"))))
    return [RouteDay(**row._asdict()) for row in rows]


def _view(
    db: Connection, view: str, names: Iterable[str], tenant: Tenant, **equal: str | None
) -> Select[Any]:
    source = table(view, *map(column, names), schema=views.schema_of(db))
    chosen = (column(name) == value for name, value in equal.items() if value is not None)
    return select(source).where(column("tenant") == tenant.name, *chosen)

"""Tenants' routes, each in versions, and the outcomes of the jobs that took them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Select, exists, func, insert, select, update

from ponder.errors import PonderError, suggestion
from ponder.records.routes import ROUTE_REFERENCE, Answerer, NewRoute, Route
from ponder.store.postgres.clock import NOW
from ponder.store.tables import cascades, routes, tenants

MAX_ROUTES = 1000
"""For one tenant."""

_QUIET = timedelta(hours=1)
"""During a deploy, old and new processes take turns to find a route stale and fresh."""

_later = routes.alias("later")
_IS_NEWEST = ~exists().where(
    _later.c.tenant_id == routes.c.tenant_id,
    _later.c.name == routes.c.name,
    _later.c.version > routes.c.version,
)
_LIVE = select(routes).where(routes.c.deleted_at.is_(None))


@dataclass(frozen=True)
class RouteRow:
    id: int
    tenant_id: int
    route: Route


def add(db: Connection, tenant_id: int, new: NewRoute, models: Mapping[str, str]) -> RouteRow:
    """A fit that found just what the last one did adds no version."""
    # Two fits take turns for the next version.
    db.execute(select(tenants.c.id).filter_by(id=tenant_id).with_for_update(key_share=True))
    others = {row.route.name: row for row in newest(db, tenant_id)}
    if (last := others.pop(new.name, None)) and _repeats(last.route, new, models):
        return last if new.audit is None else set_audit(db, last.id, new.audit)
    if len(others) >= MAX_ROUTES:
        message = f"A tenant may have {MAX_ROUTES:,} routes. Delete one that is not in use."
        raise PonderError("invalid_request", message)
    versions = select(routes.c.version, routes.c.audit).filter_by(
        tenant_id=tenant_id, name=new.name
    )
    version, audit = db.execute(versions.order_by(routes.c.version.desc())).first() or (0, 0)
    values = new.model_dump(mode="json") | {"version": version + 1, "models": models}
    values |= {"tenant_id": tenant_id, "audit": audit if new.audit is None else new.audit}
    return _rows(db, insert(routes).values(values).returning(routes))[0]


def newest(db: Connection, tenant_id: int | None) -> list[RouteRow]:
    """The newest version of each route, of one tenant or of all."""
    mine = [] if tenant_id is None else [routes.c.tenant_id == tenant_id]
    return _rows(db, _LIVE.where(_IS_NEWEST, *mine).order_by(routes.c.tenant_id, routes.c.name))


def find(db: Connection, tenant_id: int, reference: str) -> RouteRow:
    """By `name`, or by `name@version`."""
    name, _, version = reference.partition("@")
    if re.fullmatch(ROUTE_REFERENCE, reference):
        wanted = _of(tenant_id, name).order_by(routes.c.version.desc()).limit(1)
        if found := _rows(db, wanted.filter_by(version=int(version)) if version else wanted):
            return found[0]
    names = [row.route.name for row in newest(db, tenant_id)]
    advice = "" if name in names else suggestion(name, names) or " `ponder fit` makes one."
    raise PonderError("route_not_found", f"The tenant has no route {reference[:80]!r}.{advice}")


def as_taken(db: Connection, tenant_id: int, name: str, version: int) -> RouteRow:
    """A job's route, though it may have been deleted since."""
    return _rows(db, select(routes).filter_by(tenant_id=tenant_id, name=name, version=version))[0]


def set_audit(db: Connection, route_id: int, audit: float) -> RouteRow:
    return _rows(db, update(routes).filter_by(id=route_id).values(audit=audit).returning(routes))[0]


def delete(db: Connection, tenant_id: int, name: str) -> int:
    """Returns how many versions it had."""
    if "@" in name:
        raise PonderError("invalid_request", "A route is deleted whole, so give its name alone.")
    find(db, tenant_id, name)
    ids = _of(tenant_id, name).with_only_columns(routes.c.id)
    return db.execute(update(routes).where(routes.c.id.in_(ids)).values(deleted_at=NOW)).rowcount


def mark_stale(db: Connection, route_id: int, names: Sequence[str]) -> bool:
    """Returns whether that is news."""
    own = update(routes).filter_by(id=route_id)
    db.execute(own.values(stale=list(names)))
    untold = func.coalesce(routes.c.stale_told_at < NOW - _QUIET, True)
    return bool(names and db.execute(own.where(untold).values(stale_told_at=NOW)).rowcount)


def mark_broken(db: Connection, route_id: int) -> RouteRow | None:
    """None if it was so already."""
    breaking = update(routes).filter_by(id=route_id, broken_at=None).values(broken_at=NOW)
    return next(iter(_rows(db, breaking.returning(routes))), None)


def note_outcome(
    db: Connection,
    job_id: UUID,
    route_id: int | None,
    *,
    answered_by: Answerer,
    differs: bool | None,
    cost_usd: Decimal | None,
    fallback_alone_usd: Decimal | None,
) -> None:
    outcome = insert(cascades).values(job_id=job_id, route_id=route_id, answered_by=answered_by)
    costs = {"cost_usd": cost_usd, "fallback_alone_usd": fallback_alone_usd}
    db.execute(outcome.values(differs=differs, **costs))


def latest_samples(db: Connection, route_id: int, most: int) -> list[bool]:
    """Whether each differed from the fallback."""
    sampled = select(cascades.c.differs).where(cascades.c.differs.is_not(None))
    latest = sampled.filter_by(route_id=route_id).order_by(cascades.c.finished_at.desc())
    return list(db.scalars(latest.limit(most)))


def troubled(db: Connection) -> tuple[int, int]:
    """How many routes are stale, and how many are broken, in their newest versions."""
    stale = func.count().filter(func.cardinality(routes.c.stale) > 0)
    counts = _LIVE.where(_IS_NEWEST).with_only_columns(stale, func.count(routes.c.broken_at))
    stale_routes, broken_routes = db.execute(counts).one()
    return stale_routes, broken_routes


def _repeats(last: Route, new: NewRoute, models: Mapping[str, str]) -> bool:
    found = new.model_dump(mode="json", exclude={"audit"}) | {"models": models, "broken_at": None}
    return found == last.model_dump(mode="json", include=set(found))


def _of(tenant_id: int, name: str) -> Select[Any]:
    return _LIVE.filter_by(tenant_id=tenant_id, name=name)


def _rows(db: Connection, statement: Any) -> list[RouteRow]:
    return [
        RouteRow(row.id, row.tenant_id, Route(**row._asdict())) for row in db.execute(statement)
    ]

"""The waits that a person can decide now, across a tenant's jobs."""

from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection, func, select, text, tuple_

from ponder.store.postgres.clock import NOW
from ponder.store.tables import jobs, waits
from ponder.store.tables.work import FOR_PEOPLE

_PLACE = (waits.c.created_at, waits.c.id)
_OPEN = (
    select(waits.c.id, waits.c.job_id)
    .join(jobs, jobs.c.id == waits.c.job_id)
    .where(jobs.c.finished_at.is_(None), (waits.c.expires_at < NOW).is_not(True))
    # As text, because a plan can use a partial index only if it sees the values.
    .where(text(FOR_PEOPLE.format(table="waits.")))
)


class InboxRow(NamedTuple):
    id: UUID
    job_id: UUID


def count(db: Connection, tenant_id: int) -> int:
    own = _OPEN.where(jobs.c.tenant_id == tenant_id)
    return db.scalar(select(func.count()).select_from(own.subquery())) or 0


def oldest(db: Connection, tenant_id: int, *, after: UUID | None, limit: int) -> list[InboxRow]:
    own = _OPEN.where(jobs.c.tenant_id == tenant_id)
    if after:
        last = waits.alias()
        place = select(last.c.created_at, last.c.id).where(last.c.id == after)
        own = own.where(tuple_(*_PLACE) > place.scalar_subquery())
    return [InboxRow(*row) for row in db.execute(own.order_by(*_PLACE).limit(limit))]

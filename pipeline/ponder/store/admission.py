"""Chooses the next queued job to start, fairly between tenants."""

from uuid import UUID

from sqlalchemy import Connection, exists, func, or_, select, update

from ponder.store import workers
from ponder.store.clock import NOW
from ponder.store.pauses import is_paused
from ponder.store.tables import jobs, stages, tenants

_LOCK = int.from_bytes(b"admit")

_QUEUED = jobs.c.status == "queued"
_ON_A_PAUSED_MODEL = is_paused("model", jobs.c.model)
_READY = _QUEUED & ~_ON_A_PAUSED_MODEL
_RUNNING = select(func.count()).where(jobs.c.status == "running", ~_ON_A_PAUSED_MODEL)
_POSTPONED = exists().where(
    stages.c.job_id == jobs.c.id, stages.c.status == "pending", stages.c.not_before > NOW
)
# A job that waits to retry holds no worker, so it keeps back only its own tenant's queue.
_TAKEN_SLOTS = _RUNNING.where(
    workers.if_alive(jobs.c.private_worker).is_(None),
    or_(jobs.c.tenant_id == tenants.c.id, ~_POSTPONED),
)
_OF_TENANT = _RUNNING.where(jobs.c.tenant_id == tenants.c.id).scalar_subquery()

_NEXT_TENANT = (
    select(tenants.c.id)
    .where(exists().where(_READY, jobs.c.tenant_id == tenants.c.id))
    .where(~is_paused("tenant", tenants.c.name))
    .where(_TAKEN_SLOTS.scalar_subquery() < workers.SHARED_SLOTS)
    .where(or_(tenants.c.max_running_jobs.is_(None), tenants.c.max_running_jobs > _OF_TENANT))
    .order_by(_OF_TENANT, tenants.c.last_admitted_at.nulls_first())
    .limit(1)
)


def lock_next(db: Connection) -> UUID | None:
    """If a slot is free, the first job of the tenant that has the fewest running."""
    # Admissions take turns, or two of them could both take the last slot.
    db.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    if (tenant_id := db.scalar(_NEXT_TENANT)) is None:
        return None
    job_id: UUID | None = db.scalar(
        select(jobs.c.id)
        .where(_READY, jobs.c.tenant_id == tenant_id)
        .order_by(jobs.c.priority.desc(), jobs.c.created_at)
        .limit(1)
        .with_for_update(key_share=True, skip_locked=True)
    )
    db.execute(update(tenants).filter_by(id=tenant_id).values(last_admitted_at=NOW))
    return job_id


def has_backlog_of(db: Connection, tenant_id: int, size: int) -> bool:
    queued = select(jobs.c.tenant_id).where(_QUEUED, jobs.c.tenant_id == tenant_id)
    return db.scalar(queued.offset(size - 1).limit(1)) is not None

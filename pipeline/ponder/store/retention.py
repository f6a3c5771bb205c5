"""Removes what jobs said, and keeps what they cost: the rows of jobs, stages and calls stay."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, Table, case, delete, func, null, select, update

from ponder.store import attachments
from ponder.store.postgres.clock import NOW
from ponder.store.tables import (
    calls,
    events,
    feedback,
    jobs,
    memories,
    outbox,
    prompt_parts,
    stages,
    steps,
    waits,
)

Choice = ColumnElement[bool]


def finished_before(age: timedelta, tenant_id: int | None) -> Choice:
    old = (jobs.c.finished_at < NOW - age) & jobs.c.pruned_at.is_(None)
    return old if tenant_id is None else old & (jobs.c.tenant_id == tenant_id)


def of_tenant(tenant_id: int) -> Choice:
    return jobs.c.tenant_id == tenant_id


def of_user(tenant_id: int, user: str) -> Choice:
    return of_tenant(tenant_id) & (jobs.c.end_user == user)


def made_from(job_ids: Sequence[UUID]) -> Choice:
    """Forks, children and later turns, each of which holds some of its parent's text."""
    return jobs.c.parent_id.in_(job_ids)


def one(job_id: UUID) -> Choice:
    return jobs.c.id == job_id


def count(db: Connection, choice: Choice) -> int:
    return db.scalar(select(func.count()).select_from(jobs).where(choice)) or 0


def page(db: Connection, choice: Choice, *, after: UUID | None, size: int) -> list[UUID]:
    chosen = select(jobs.c.id).where(choice, *([jobs.c.id > after] if after else []))
    return list(db.scalars(chosen.order_by(jobs.c.id).limit(size)))


def lock(db: Connection, job_ids: Sequence[UUID], choice: Choice) -> list[UUID]:
    """From the top of each family down. Gives those that are still chosen."""
    own = jobs.c.id.in_(job_ids)
    above = db.scalars(select(func.unnest(jobs.c.lineage)).where(own)).all()
    family = select(jobs.c.id).where(jobs.c.id.in_({*job_ids, *above}))
    downward = family.order_by(func.cardinality(jobs.c.lineage), jobs.c.id)
    db.execute(downward.with_for_update(key_share=True))
    return list(db.scalars(select(jobs.c.id).where(own, choice)))


def unfinished(db: Connection, job_ids: Sequence[UUID]) -> list[UUID]:
    unended = select(jobs.c.id).where(jobs.c.id.in_(job_ids), jobs.c.finished_at.is_(None))
    return list(db.scalars(unended))


def prune(db: Connection, job_ids: Sequence[UUID]) -> None:
    """The jobs are locked, and have ended."""
    for table in (events, steps, prompt_parts, waits, outbox):
        db.execute(delete(table).where(table.c.job_id.in_(job_ids)))
    attachments.release(db, job_ids)
    said = dict.fromkeys(
        ("prompt", "cached_prefix", "arguments", "asked", "reply", "state", "error_message")
    )
    db.execute(update(calls).where(calls.c.job_id.in_(job_ids)).values(said))
    db.execute(update(feedback).where(feedback.c.job_id.in_(job_ids)).values(comment=None))
    emptied = case((stages.c.status == "completed", func.json_build_object()), else_=null())
    db.execute(
        update(stages)
        .where(stages.c.job_id.in_(job_ids))
        .values(output=emptied, error=_without_message(stages))
    )
    db.execute(
        update(jobs)
        .where(jobs.c.id.in_(job_ids))
        .values(query="", parts=[], history=[], inherited={}, options={}, tools="[]")
        .values(rehearsal=None)
        .values(output_schema=None, result=None, error=_without_message(jobs), pruned_at=NOW)
    )


def erase(db: Connection, job_ids: Sequence[UUID]) -> None:
    """Also remove the caller's labels, and the memories. The user's ID stays, with the costs."""
    prune(db, job_ids)
    labels = dict.fromkeys(("task_id", "agent_id", "idempotency_key", "request_digest"))
    db.execute(update(jobs).where(jobs.c.id.in_(job_ids)).values(**labels, metadata={}))
    invented = calls.c.job_id.in_(job_ids) & (calls.c.error_code == "unknown_tool")
    db.execute(update(calls).where(invented).values(tool="[erased]"))
    db.execute(delete(memories).where(memories.c.job_id.in_(job_ids)))


def lock_is_erased(db: Connection, job_id: UUID) -> bool:
    """Every job has a digest of its request until then."""
    erased = select(jobs.c.request_digest.is_(None) & jobs.c.pruned_at.is_not(None))
    return bool(db.scalar(erased.where(one(job_id)).with_for_update(key_share=True)))


def relatives(db: Connection, job_id: UUID) -> list[UUID]:
    """The other jobs of its family that still have their content."""
    root = select(jobs.c.root_id).filter_by(id=job_id).scalar_subquery()
    family = select(jobs.c.id).where(jobs.c.root_id == root, jobs.c.pruned_at.is_(None))
    return list(db.scalars(family.where(jobs.c.id != job_id).order_by(jobs.c.created_at)))


def _without_message(table: Table) -> ColumnElement[object]:
    return table.c.error.op("||")(func.jsonb_build_object("message", "[pruned]"))

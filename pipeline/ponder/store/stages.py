"""A stage's transitions, and the leases that keep two workers from finishing the same one.

Only a running job has pending or running stages.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, func, insert, null, or_, select, tuple_, update

from ponder.reasoning.chain import Fault, StageStatus
from ponder.reasoning.text import storable
from ponder.store.clock import NOW, after
from ponder.store.tables import jobs, stages, waits

_OPEN = ("pending", "running")
_MOST_DOUBLINGS = 3
"""A resend's wait doubles this often, because a message that seems lost may only be queued."""


@dataclass(frozen=True)
class Lease:
    job_id: UUID
    key: str
    fence: int
    lost_before: int = field(default=0, compare=False)
    """How many workers have died or hung while they held this stage."""


class LeaseLost(BaseException):
    """The stage was taken from this worker. No `except Exception` in a stage may swallow this."""


@dataclass(frozen=True)
class StageRow:
    key: str
    kind: str
    status: StageStatus
    output: Any
    error: dict[str, Any] | None


def of_job(db: Connection, job_id: UUID) -> list[StageRow]:
    columns = stages.c["key", "kind", "status", "output", "error"]
    rows = db.execute(select(*columns).where(stages.c.job_id == job_id).order_by(stages.c.position))
    return [StageRow(*row) for row in rows]


def add(
    db: Connection, job_id: UUID, kinds: Mapping[str, str], *, position: int, resend_seconds: float
) -> None:
    """Add pending stages, given their kinds by key."""
    rows = [
        {"job_id": job_id, "key": key, "kind": kind, "position": place}
        for place, (key, kind) in enumerate(kinds.items(), position)
    ]
    db.execute(insert(stages).values(due_at=after(resend_seconds)), rows)


def add_reused(db: Connection, job_id: UUID, stage: StageRow, *, position: int) -> None:
    """Add a stage as another job left it, completed or dropped."""
    fields = vars(stage) | ({} if stage.status == "completed" else {"output": null()})
    db.execute(
        insert(stages).values(**fields, job_id=job_id, position=position, reused=True, due_at=NOW)
    )


def reopen(db: Connection, job_id: UUID, *, resend_seconds: float) -> list[str]:
    """Give every failed or stopped stage a fresh start, and return their keys."""
    reopened = (
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.status.in_(("failed", "stopped")))
        .values(status="pending", error=None, finished_at=None, not_before=NOW)
        .values(due_at=after(resend_seconds), resends=0, lost_leases=0)
    )
    return list(db.scalars(reopened.returning(stages.c.key)))


def wake(db: Connection, job_id: UUID, *, resend_seconds: float) -> list[str]:
    """Make pending each waiting stage that has no open wait left, and return their keys."""
    undecided = select(waits.c.stage).where(waits.c.job_id == job_id, waits.c.decision.is_(None))
    woken = (
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.status == "waiting")
        .where(stages.c.key.not_in(undecided))
        .values(status="pending", not_before=NOW, due_at=after(resend_seconds), resends=0)
    )
    return list(db.scalars(woken.returning(stages.c.key)))


def stop_open(db: Connection, job_id: UUID) -> None:
    _stop(db, job_id, (*_OPEN, "waiting"))


def stop_pending(db: Connection, job_id: UUID) -> None:
    _stop(db, job_id, ("pending",))


def claim(db: Connection, job_id: UUID, key: str, *, worker: str, seconds: float) -> Lease | None:
    """Lease a stage, if it is pending and its time has come."""
    claimed = db.execute(
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.key == key, stages.c.status == "pending")
        .where(or_(stages.c.not_before.is_(None), stages.c.not_before <= NOW))
        .values(status="running", fence=stages.c.fence + 1, worker=worker, due_at=after(seconds))
        .values(started_at=func.coalesce(stages.c.started_at, NOW))
        .returning(*stages.c["fence", "lost_leases"])
    ).first()
    return Lease(job_id, key, *claimed) if claimed else None


def hold(db: Connection, lease: Lease) -> None:
    """Lock the lease's job, or raise `LeaseLost`. Every write that a stage makes starts here."""
    # Locking the stage too makes Postgres check its newest version after any wait for the job.
    held = select(jobs.c.id).join(stages).where(_current([lease])).with_for_update(key_share=True)
    if db.scalar(held) is None:
        raise LeaseLost


def renew(db: Connection, leases: Collection[Lease], *, seconds: float) -> None:
    """A stage that is being written to is skipped, and renewed at the next beat."""
    free = select(*stages.c["job_id", "key"]).where(_current(leases))
    db.execute(
        update(stages)
        .where(tuple_(*stages.c["job_id", "key"]).in_(free.with_for_update(skip_locked=True)))
        .values(due_at=after(seconds))
    )


def complete(db: Connection, lease: Lease, output: Any) -> None:
    _end(db, lease, status="completed", output=output, finished_at=NOW)


def give_up(
    db: Connection, lease: Lease, status: Literal["failed", "dropped", "stopped"], why: Fault
) -> None:
    """A failed stage fails its job, a stopped one makes it wait, and a dropped one is skipped."""
    _end(db, lease, status=status, error=storable(why.model_dump()), finished_at=NOW)


def suspend(db: Connection, lease: Lease) -> None:
    _end(db, lease, status="waiting")


def release(db: Connection, lease: Lease, *, for_seconds: float = 0) -> None:
    """Hand a stage back. The sweeper sends it again when the time is up."""
    due = after(for_seconds)
    _end(db, lease, status="pending", not_before=due, due_at=due, resends=0)


def overdue_jobs(db: Connection, *, limit: int) -> list[UUID]:
    overdue = select(stages.c.job_id).where(stages.c.status.in_(_OPEN), stages.c.due_at < NOW)
    return list(dict.fromkeys(db.scalars(overdue.order_by(stages.c.due_at).limit(limit))))


def expire(db: Connection, job_id: UUID) -> list[Lease]:
    """Count each of the job's leases that has run out as lost, and give them."""
    expired = db.execute(
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.status == "running", stages.c.due_at < NOW)
        .values(lost_leases=stages.c.lost_leases + 1)
        .returning(*stages.c["key", "fence", "lost_leases"])
    )
    return [Lease(job_id, *row) for row in expired]


def resend_overdue(db: Connection, job_id: UUID, *, resend_seconds: float) -> dict[str, str]:
    """Note that the job's overdue pending stages are being sent, and return their kinds by key."""
    doublings = func.least(stages.c.resends, _MOST_DOUBLINGS)
    wait = func.power(2, doublings).op("*")(timedelta(seconds=resend_seconds))
    resent = db.execute(
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.status == "pending", stages.c.due_at <= NOW)
        .values(resends=stages.c.resends + 1, due_at=NOW + wait)
        .returning(*stages.c["key", "kind"])
    )
    return {row.key: row.kind for row in resent}


def hasten_resends(db: Connection, job_id: UUID) -> None:
    """Have the sweeper send the job's pending stages as soon as they may run."""
    db.execute(
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.status == "pending")
        .values(due_at=func.greatest(stages.c.not_before, NOW), resends=0)
    )


def _stop(db: Connection, job_id: UUID, statuses: Collection[str]) -> None:
    chosen = (stages.c.job_id == job_id) & stages.c.status.in_(statuses)
    db.execute(update(stages).where(chosen).values(status="stopped"))


def _current(leases: Collection[Lease]) -> ColumnElement[bool]:
    held = [(lease.job_id, lease.key, lease.fence) for lease in leases]
    return tuple_(*stages.c["job_id", "key", "fence"]).in_(held) & (stages.c.status == "running")


def _end(db: Connection, lease: Lease, **values: Any) -> None:
    if not db.execute(update(stages).where(_current([lease])).values(values)).rowcount:
        raise LeaseLost

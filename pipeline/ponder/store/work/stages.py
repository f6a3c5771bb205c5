"""A job's stages, as others than their workers change them.

Only a running job has pending or running stages.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, insert, null, select, update

from ponder.records.base import Fault
from ponder.records.job import StageStatus
from ponder.store.clock import NOW, after
from ponder.store.statements import Statement, as_json
from ponder.store.tables import stages, waits
from ponder.store.work.leases import COMPLETING, Lease, LeaseLost

_OPEN = ("pending", "running")
_MOST_DOUBLINGS = 3
"""A resend's wait doubles this often, because a message that seems lost may only be queued."""


@dataclass(frozen=True)
class StageRow:
    key: str
    kind: str
    position: int
    created_at: datetime
    status: StageStatus
    output: Any
    error: dict[str, Any] | None


_COLUMNS = ", ".join(StageRow.__dataclass_fields__)
_OF_JOB = Statement(f"""
    SELECT {_COLUMNS} FROM ponder.stages
    WHERE job_id = %(job)s AND position >= %(start)s ORDER BY position
""")
_ADDING = """
    INSERT INTO ponder.stages (job_id, key, kind, position, due_at)
    SELECT %(job)s, key, value, %(position)s + ordinality - 1, statement_timestamp() + %(resend)s
    FROM json_each_text(%(kinds)s) WITH ORDINALITY
"""
_ADD = Statement(f"{_ADDING} RETURNING {_COLUMNS}")
_PASS_ON = Statement(f"""
    WITH completed AS ({COMPLETING} RETURNING key)
    {_ADDING} WHERE EXISTS (TABLE completed) RETURNING {_COLUMNS}
""")
_DROPPED = Statement("""
    SELECT error FROM ponder.stages WHERE job_id = %(job)s AND status = 'dropped' ORDER BY position
""")
_OVERDUE = Statement("""
    SELECT job_id FROM ponder.stages
    WHERE status IN ('pending', 'running') AND due_at < statement_timestamp()
    ORDER BY due_at LIMIT %(limit)s
""")


def of_job(db: Connection, job_id: UUID, *, start: int = 0) -> list[StageRow]:
    return [StageRow(*row) for row in _OF_JOB.run(db, job=job_id, start=start).fetchall()]


def dropped(db: Connection, job_id: UUID) -> list[Fault]:
    return [Fault.model_validate(error) for error in _DROPPED.column(db, job=job_id)]


def add(
    db: Connection, job_id: UUID, kinds: Mapping[str, str], *, position: int, resend_seconds: float
) -> list[StageRow]:
    """Add pending stages, given their kinds by key."""
    resend = timedelta(seconds=resend_seconds)
    added = _ADD.run(db, job=job_id, kinds=as_json(kinds), position=position, resend=resend)
    return [StageRow(*row) for row in added.fetchall()]


def add_after(
    db: Connection,
    lease: Lease,
    output: Any,
    kinds: Mapping[str, str],
    *,
    position: int,
    resend_seconds: float,
) -> list[StageRow]:
    """Complete a stage and add those that follow it, in one statement."""
    more = {"position": position, "resend": timedelta(seconds=resend_seconds)}
    added = _PASS_ON.run(db, **lease.values, output=as_json(output), kinds=as_json(kinds), **more)
    if rows := added.fetchall():
        return [StageRow(*row) for row in rows]
    raise LeaseLost


def add_reused(db: Connection, job_id: UUID, stage: StageRow, *, position: int) -> None:
    """Add a stage as another job left it, completed or dropped."""
    fields = vars(stage) | ({} if stage.status == "completed" else {"output": null()})
    fields |= {"job_id": job_id, "position": position, "created_at": func.clock_timestamp()}
    db.execute(insert(stages).values(**fields, reused=True, due_at=NOW))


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


def any_running(db: Connection, job_id: UUID) -> bool:
    running = select(stages.c.key).filter_by(job_id=job_id, status="running")
    return bool(db.scalar(select(running.exists())))


def overdue_jobs(db: Connection, *, limit: int) -> list[UUID]:
    return list(dict.fromkeys(_OVERDUE.column(db, limit=limit)))


def expire(db: Connection, job_id: UUID) -> list[Lease]:
    """Count each of the job's leases that has run out as lost, and give them."""
    expired = db.execute(
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.status == "running", stages.c.due_at < NOW)
        .values(lost_leases=stages.c.lost_leases + 1)
        .returning(*stages.c["key", "fence", "lost_leases", "created_at"])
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

"""A job's stages, as they are added, surveyed and stopped.

Only a running job has pending or running stages. A stage is pending from when it is added, but it
is held, with no message and no time at which it is due, until `store.work.messages` lets it out.
The link of a chain is the exception: `store.work.links` adds it.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, insert, literal_column, null, select, update

from ponder.records.base import Fault
from ponder.records.job import StageStatus
from ponder.store.postgres.clock import NOW
from ponder.store.postgres.statements import Statement, as_json
from ponder.store.tables import stages, waits
from ponder.store.work.leases import Lease

HELD = "status = 'pending' AND due_at = 'infinity'"
RESTING = "status = 'pending' AND due_at < 'infinity' AND not_before > statement_timestamp()"
"""In SQL: whether a stage is waiting to try again."""
UNFINISHED = "status NOT IN ('completed', 'dropped') AND NOT caught"
"""`ponder.write_link` and `ponder.write_member` repeat this."""

_HOLDING = {"status": "pending", "not_before": NOW, "due_at": literal_column("'infinity'")}


@dataclass(frozen=True)
class StageRow:
    key: str
    kind: str
    position: int
    created_at: datetime
    status: StageStatus
    output: Any
    error: dict[str, Any] | None
    caught: bool

    @property
    def finished(self) -> bool:
        """Whether its strategy can go on past it."""
        return self.caught or self.status in ("completed", "dropped")


@dataclass(frozen=True)
class Survey:
    """How a job's unfinished stages stand."""

    open: int
    """Pending or running."""
    held: int
    next_kind: str | None
    """That of the first which is held."""
    waiting: int
    failure: dict[str, Any] | None
    shortage: dict[str, Any] | None
    """Why one was stopped for want of money."""
    advancing: bool
    """Whether the job is owed an advance, or is in one."""


_COLUMNS = ", ".join(StageRow.__dataclass_fields__)
_OF_JOB = Statement(f"""
    SELECT {_COLUMNS} FROM ponder.stages
    WHERE job_id = %(job)s AND position >= %(start)s ORDER BY position
""")
_SURVEY = Statement(f"""
    SELECT count(*) FILTER (WHERE status IN ('pending', 'running')),
        count(*) FILTER (WHERE {HELD}),
        (array_agg(kind) FILTER (WHERE {HELD}))[1],
        count(*) FILTER (WHERE status = 'waiting'),
        (array_agg(error) FILTER (WHERE status = 'failed'))[1],
        (array_agg(error) FILTER (WHERE status = 'stopped' AND error IS NOT NULL))[1],
        (SELECT num_nonnulls(advance_by, advancing_until) > 0 FROM ponder.jobs WHERE id = %(job)s)
    FROM (
        SELECT * FROM ponder.stages WHERE job_id = %(job)s AND {UNFINISHED} ORDER BY position
    ) each
""")
_ANY_UNDER = Statement(f"""
    SELECT true FROM ponder.stages
    WHERE job_id = %(job)s AND {UNFINISHED} AND starts_with(key, %(path)s) LIMIT 1
""")
_ADD = Statement(f"""
    INSERT INTO ponder.stages (job_id, key, kind, position, due_at)
    SELECT %(job)s, key, value, last + ordinality, 'infinity'
    FROM json_each_text(%(kinds)s) WITH ORDINALITY,
        (SELECT coalesce(max(position), -1) AS last FROM ponder.stages WHERE job_id = %(job)s) own
    ON CONFLICT DO NOTHING RETURNING {_COLUMNS}
""")
_DROPPED = Statement("""
    SELECT error FROM ponder.stages WHERE job_id = %(job)s AND status = 'dropped' ORDER BY position
""")
_EXPIRED = Statement("""
    SELECT DISTINCT job_id FROM ponder.stages
    WHERE status = 'running' AND due_at < statement_timestamp() LIMIT %(limit)s
""")


def of_job(db: Connection, job_id: UUID, *, start: int = 0) -> list[StageRow]:
    return [StageRow(*row) for row in _OF_JOB.run(db, job=job_id, start=start).fetchall()]


def survey(db: Connection, job_id: UUID) -> Survey:
    [row] = _SURVEY.run(db, job=job_id)
    return Survey(*row)


def any_unfinished_in(db: Connection, job_id: UUID, parallel: str) -> bool:
    return bool(_ANY_UNDER.value(db, job=job_id, path=f"{parallel}/"))


def dropped(db: Connection, job_id: UUID) -> list[Fault]:
    return [Fault.model_validate(error) for error in _DROPPED.column(db, job=job_id)]


def add(db: Connection, job_id: UUID, kinds: Mapping[str, str]) -> list[StageRow]:
    """Add held stages, given their kinds by key."""
    return [StageRow(*row) for row in _ADD.run(db, job=job_id, kinds=as_json(kinds)).fetchall()]


def add_reused(db: Connection, job_id: UUID, stage: StageRow, *, position: int) -> None:
    """Add a stage as another job finished it."""
    fields = vars(stage) | ({} if stage.status == "completed" else {"output": null()})
    fields |= {"job_id": job_id, "position": position, "created_at": func.clock_timestamp()}
    db.execute(insert(stages).values(**fields, reused=True, due_at=NOW))


def note_caught(db: Connection, job_id: UUID, keys: Collection[str]) -> None:
    """The job goes on, and so do any stages that were stopped while it seemed to be failing."""
    own = update(stages).where(stages.c.job_id == job_id)
    db.execute(own.where(stages.c.key.in_(keys)).values(caught=True))
    db.execute(own.where(stages.c.status == "stopped", stages.c.error.is_(None)).values(_HOLDING))


def wake(db: Connection, job_id: UUID) -> bool:
    """Make pending each waiting stage that has no open wait left. Returns whether there was one."""
    undecided = select(waits.c.stage).where(waits.c.job_id == job_id, waits.c.decision.is_(None))
    waiting = (stages.c.job_id == job_id) & (stages.c.status == "waiting")
    woken = update(stages).where(waiting, stages.c.key.not_in(undecided)).values(_HOLDING)
    return bool(db.execute(woken).rowcount)


def stop_open(db: Connection, job_id: UUID) -> None:
    _stop(db, job_id, ("pending", "running", "waiting"))


def stop_pending(db: Connection, job_id: UUID) -> None:
    _stop(db, job_id, ("pending",))


def with_expired_leases(db: Connection, *, limit: int) -> list[UUID]:
    """The jobs that have such a stage."""
    return _EXPIRED.column(db, limit=limit)


def expire(db: Connection, job_id: UUID) -> list[Lease]:
    """Count each of the job's leases that has run out as lost, and give them."""
    expired = db.execute(
        update(stages)
        .where(stages.c.job_id == job_id, stages.c.status == "running", stages.c.due_at < NOW)
        .values(lost_leases=stages.c.lost_leases + 1)
        .returning(*stages.c["key", "fence", "lost_leases", "created_at"])
    )
    return [Lease(job_id, *row) for row in expired]


def _stop(db: Connection, job_id: UUID, statuses: Collection[str]) -> None:
    chosen = (stages.c.job_id == job_id) & stages.c.status.in_(statuses)
    db.execute(update(stages).where(chosen).values(status="stopped"))

"""The advance that a running job is owed, and the lease of the worker that is making it.

An advance runs the job's strategy, which holds no lock. Claiming it pays the debt, so a stage that
ends meanwhile makes a new one, which the same worker finds when it is done.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Connection

from ponder.store.postgres.commits import Commits, Write
from ponder.store.postgres.statements import Statement, as_json
from ponder.store.work import jobs
from ponder.store.work.jobs import Address, JobRow

DUE = "statement_timestamp() + interval '2 s'"
"""In SQL: when upkeep looks whether the task for an advance was lost.
`ponder.write_member` repeats this."""

_OWE = Statement(f"""
    UPDATE ponder.jobs j SET advance_by = {DUE} WHERE id = %(job)s RETURNING {jobs.ADDRESS}
""")
# `ponder.write_link` repeats this.
_FINISH = Statement("""
    UPDATE ponder.jobs SET advancing_until = NULL, lost_advances = 0
    WHERE id = %(job)s AND status = 'running' AND advance_fence = %(fence)s
        AND advancing_until IS NOT NULL
    RETURNING advance_by IS NOT NULL
""")
_HAND_BACK = Statement("""
    UPDATE ponder.jobs SET advancing_until = NULL, advance_by = statement_timestamp()
    WHERE id = %(job)s AND advance_fence = %(fence)s
""")
_RENEW = Statement("""
    UPDATE ponder.jobs SET advancing_until = statement_timestamp() + %(lease)s WHERE id IN (
        SELECT id FROM json_to_recordset(%(held)s) AS held (job_id uuid, fence integer)
        JOIN ponder.jobs ON (id, advance_fence) = (job_id, fence) AND advancing_until IS NOT NULL
        FOR NO KEY UPDATE OF jobs SKIP LOCKED
    )
""")
_EXPIRED = "status = 'running' AND advancing_until < statement_timestamp()"
_LOST = Statement(f"SELECT id FROM ponder.jobs WHERE {_EXPIRED} LIMIT %(limit)s")
_EXPIRE = Statement(f"""
    UPDATE ponder.jobs SET advancing_until = NULL, lost_advances = lost_advances + 1,
        advance_by = statement_timestamp()
    WHERE id = %(job)s AND {_EXPIRED} RETURNING lost_advances
""")
_OVERDUE = Statement(f"""
    UPDATE ponder.jobs j SET advance_by = {DUE} WHERE id IN (
        SELECT id FROM ponder.jobs
        WHERE status = 'running' AND advance_by < statement_timestamp() AND advancing_until IS NULL
        ORDER BY advance_by LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED
    )
    RETURNING {jobs.ADDRESS}
""")


@dataclass(frozen=True)
class AdvanceLease:
    job_id: UUID
    fence: int


def owe(db: Connection, job_id: UUID) -> Address:
    """Gives where to send the task that is to make it."""
    [row] = _OWE.records(db, job=job_id)
    return jobs.address_from(row)


def claim(commits: Commits, job_id: UUID, *, seconds: float) -> tuple[AdvanceLease, JobRow] | None:
    """None if no advance is owed, or if another worker is making one."""
    if claimed := commits.write(job_id, Write("advance", {"seconds": seconds})):
        return AdvanceLease(job_id, claimed["fence"]), jobs.from_json(claimed["job"])
    return None


def finish(db: Connection, lease: AdvanceLease) -> bool | None:
    """Lock the job. Gives whether another advance is owed, or None if the lease was lost."""
    owed: bool | None = _FINISH.value(db, job=lease.job_id, fence=lease.fence)
    return owed


def hand_back(db: Connection, lease: AdvanceLease) -> None:
    _HAND_BACK.run(db, job=lease.job_id, fence=lease.fence)


def renew(db: Connection, leases: Collection[AdvanceLease], *, seconds: float) -> None:
    _RENEW.run(db, held=as_json(list(leases)), lease=timedelta(seconds=seconds))


def expired(db: Connection, *, limit: int) -> list[UUID]:
    return _LOST.column(db, limit=limit)


def expire(db: Connection, job_id: UUID) -> int:
    """Owe the advance again if its lease has run out. Gives how many in a row have, or else 0."""
    return _EXPIRE.value(db, job=job_id) or 0


def take_overdue(db: Connection, *, limit: int) -> list[Address]:
    """The jobs whose advance no worker has claimed in time. They come up again if none does."""
    return [jobs.address_from(row) for row in _OVERDUE.records(db, limit=limit)]

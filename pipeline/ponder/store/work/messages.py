"""Which pending stages should have a message in the broker.

A stage is marked as sent by moving the time at which it is due. When that time comes and it is
still pending, upkeep looks for its message.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Connection

from ponder.store.deployment.workers import ALIVE
from ponder.store.postgres.statements import Statement, as_json
from ponder.store.work import jobs
from ponder.store.work.jobs import Address
from ponder.store.work.stages import HELD, RESTING, UNFINISHED

_SENT = "due_at = statement_timestamp() + %(resend)s"


@dataclass(frozen=True)
class Load:
    """What the workers that can run one job's next stage have to do."""

    slots: int
    taken: int
    """Of those, by every job's stages that are running or sent, and by advances to be made."""
    own: int
    """The job's own stages that are not held, even those that rest until a retry."""
    rivals: int
    """Among how many an equal share is divided: tenants, times the jobs of this one's tenant."""


_LOAD = Statement(f"""
    WITH alive AS ({ALIVE}),
    sent AS (
        SELECT job_id, count(*) AS stages,
            count(*) FILTER (WHERE (not_before > statement_timestamp()) IS NOT TRUE) AS ready
        FROM ponder.stages WHERE status IN ('pending', 'running') AND due_at < 'infinity'
        GROUP BY job_id
    ),
    others AS (
        SELECT tenant_id,
            coalesce(ready, (coalesce(advance_by, advancing_until) IS NOT NULL)::integer) AS taken
        FROM ponder.jobs LEFT JOIN sent ON job_id = id
        LEFT JOIN alive ON name = private_worker
        WHERE status = 'running' AND id <> %(job)s AND name IS NOT DISTINCT FROM %(private)s
    )
    SELECT (
            SELECT coalesce(sum(concurrency), 0) FROM alive
            WHERE coalesce(name = %(private)s, %(queue)s = ANY (queues))
                AND (offers @> %(needs)s) IS NOT FALSE
        ),
        coalesce(sum(taken), 0)::integer
            + coalesce((SELECT ready FROM sent WHERE job_id = %(job)s), 0),
        coalesce((SELECT stages FROM sent WHERE job_id = %(job)s), 0),
        (count(DISTINCT tenant_id) FILTER (WHERE tenant_id <> %(tenant)s) + 1)
            * (count(*) FILTER (WHERE tenant_id = %(tenant)s) + 1)
    FROM others WHERE taken > 0
""")
_LET_OUT = Statement(f"""
    WITH sent AS (
        UPDATE ponder.stages SET {_SENT}, not_before = greatest(not_before, statement_timestamp())
        WHERE job_id = %(job)s AND key IN (
            SELECT key FROM ponder.stages WHERE job_id = %(job)s AND {UNFINISHED} AND {HELD}
            ORDER BY position LIMIT %(count)s
        )
        RETURNING key, kind, position
    )
    SELECT key, kind FROM sent ORDER BY position
""")
_HOLDING = Statement(f"""
    SELECT id FROM ponder.jobs j WHERE status = 'running'
        AND EXISTS (SELECT FROM ponder.stages WHERE job_id = j.id AND {UNFINISHED} AND {HELD})
    ORDER BY random() LIMIT %(limit)s
""")
_TAKE_DUE = Statement(f"""
    UPDATE ponder.stages s SET {_SENT} FROM ponder.jobs j
    WHERE j.id = s.job_id AND (s.job_id, s.key) IN (
        SELECT job_id, key FROM ponder.stages
        WHERE status = 'pending' AND due_at <= statement_timestamp()
            AND (due_at IS NOT DISTINCT FROM not_before) = %(postponed)s
        ORDER BY due_at LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED
    )
    RETURNING s.key, s.kind, {jobs.ADDRESS}
""")
_HASTEN = Statement("""
    UPDATE ponder.stages SET due_at = greatest(not_before, statement_timestamp())
    WHERE job_id = %(job)s AND status = 'pending' AND due_at < 'infinity'
""")
_END_RESTS = Statement(f"""
    UPDATE ponder.stages SET not_before = statement_timestamp(), due_at = statement_timestamp()
    WHERE job_id = %(job)s AND {RESTING}
""")


def load_beside(db: Connection, job: Address, queue: str) -> Load:
    own = {"job": job.id, "tenant": job.tenant_id, "private": job.private_worker}
    [row] = _LOAD.run(db, **own, queue=queue, needs=as_json(list(job.needs)))
    return Load(*row)


def let_out(db: Connection, job_id: UUID, count: int, *, resend_seconds: float) -> dict[str, str]:
    """Mark the first of a locked job's held stages as sent, and give their kinds by key."""
    resend = timedelta(seconds=resend_seconds)
    return dict(_LET_OUT.run(db, job=job_id, count=count, resend=resend).fetchall())


def jobs_holding_stages(db: Connection, *, limit: int) -> list[UUID]:
    return _HOLDING.column(db, limit=limit)


def take_due(
    db: Connection, *, postponed: bool, limit: int, resend_seconds: float
) -> dict[Address, dict[str, str]]:
    """Mark as sent the stages whose postponement is over, or else those that went unclaimed."""
    kinds: defaultdict[Address, dict[str, str]] = defaultdict(dict)
    resend = timedelta(seconds=resend_seconds)
    for row in _TAKE_DUE.records(db, postponed=postponed, limit=limit, resend=resend):
        kinds[jobs.address_from(row)][row["key"]] = row["kind"]
    return kinds


def hasten(db: Connection, job_id: UUID) -> None:
    """Have upkeep look for the job's messages as soon as their stages may run."""
    _HASTEN.run(db, job=job_id)


def end_rests(db: Connection, job_id: UUID) -> None:
    _END_RESTS.run(db, job=job_id)

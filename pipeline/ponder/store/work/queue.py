"""Chooses the next queued job to start, fairly between tenants."""

from uuid import UUID

from sqlalchemy import Connection

from ponder.store.statements import Statement

# Admissions take turns, or two of them could both take the last slot.
_TAKE_TURN = Statement(f"SELECT pg_advisory_xact_lock({int.from_bytes(b'admit')})")
_NEXT = Statement("""
    WITH paused AS (SELECT name FROM ponder.pauses WHERE kind = 'model'),
    alive AS (SELECT * FROM ponder.workers WHERE expires_at > statement_timestamp()),
    -- A job that waits to retry holds no worker, so it keeps back only its own tenant's queue.
    postponed AS (
        SELECT job_id FROM ponder.stages
        WHERE status = 'pending' AND not_before > statement_timestamp()
    ),
    running AS (
        SELECT tenant_id, count(*) AS jobs,
            count(*) FILTER (WHERE shared AND NOT resting) AS busy,
            count(*) FILTER (WHERE shared AND resting) AS resting
        FROM (
            SELECT tenant_id, id IN (TABLE postponed) AS resting,
                coalesce(private_worker, '') NOT IN (SELECT name FROM alive) AS shared
            FROM ponder.jobs WHERE status = 'running' AND model NOT IN (TABLE paused)
        ) each
        GROUP BY tenant_id
    ),
    tenant AS (
        SELECT t.id FROM ponder.tenants t LEFT JOIN running ON tenant_id = t.id
        WHERE (SELECT coalesce(sum(busy), 0) FROM running) + coalesce(resting, 0)
                < (SELECT sum(concurrency) FROM alive WHERE cardinality(queues) > 0)
            AND (max_running_jobs <= coalesce(jobs, 0)) IS NOT TRUE
            AND name NOT IN (SELECT name FROM ponder.pauses WHERE kind = 'tenant')
            AND (
                SELECT true FROM ponder.jobs
                WHERE status = 'queued' AND tenant_id = t.id AND model NOT IN (TABLE paused)
                ORDER BY priority DESC, created_at LIMIT 1
            )
        ORDER BY coalesce(jobs, 0), last_admitted_at NULLS FIRST LIMIT 1
    )
    UPDATE ponder.tenants t SET last_admitted_at = statement_timestamp()
    WHERE id = (TABLE tenant)
    RETURNING (
        SELECT id FROM ponder.jobs
        WHERE status = 'queued' AND tenant_id = t.id AND model NOT IN (TABLE paused)
        ORDER BY priority DESC, created_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    )
""")
_QUEUED = Statement("""
    SELECT count(*) FROM ponder.jobs WHERE status = 'queued' AND tenant_id = %(tenant)s
""")


def lock_next(db: Connection) -> UUID | None:
    """If a slot is free, the first job of the tenant that has the fewest running."""
    _TAKE_TURN.run(db)
    job_id: UUID | None = _NEXT.value(db)
    return job_id


def backlog_of(db: Connection, tenant_id: int) -> int:
    count: int = _QUEUED.value(db, tenant=tenant_id)
    return count

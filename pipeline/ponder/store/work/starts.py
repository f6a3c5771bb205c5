"""The transition from queued to running, for the jobs that a statement calls `chosen`."""

from uuid import UUID

from sqlalchemy import Connection

from ponder.store.postgres.statements import Statement
from ponder.store.work.advances import DUE
from ponder.store.work.jobs import ADDRESS, Address, address_from

# A job that starts is owed an advance. Its failed and stopped stages get a fresh start, unless its
# strategy has gone on past them.
STARTING = f"""
    started AS (
        UPDATE ponder.jobs j
        SET status = 'running', advance_by = {DUE}, advancing_until = NULL, lost_advances = 0
        WHERE id = ANY (ARRAY(SELECT id FROM chosen)) AND status = 'queued' RETURNING {ADDRESS}
    ),
    reopened AS (
        UPDATE ponder.stages
        SET status = 'pending', not_before = statement_timestamp(), due_at = 'infinity',
            error = NULL, finished_at = NULL, lost_leases = 0
        WHERE job_id = ANY (ARRAY(SELECT id FROM started))
            AND status IN ('failed', 'stopped') AND NOT caught
    )
"""
ANNOUNCE = "ponder.add_event(id, 'reasoning.started')"

_START = Statement(f"""
    WITH chosen AS (SELECT %(job)s AS id), {STARTING} SELECT *, {ANNOUNCE} FROM started
""")


def start(db: Connection, job_id: UUID) -> Address:
    """Start a queued job out of turn. The caller holds its lock, and has seen it queued."""
    [row] = _START.records(db, job=job_id)
    return address_from(row)

"""Moves a throwaway Ponder's clock forward, by moving back every time that its jobs wait for."""

from datetime import timedelta

from ponder.store.postgres.database import Database
from ponder.store.postgres.statements import Statement

_SHIFTS = [
    Statement("UPDATE ponder.jobs SET deadline = deadline - %(span)s WHERE finished_at IS NULL"),
    Statement("UPDATE ponder.waits SET expires_at = expires_at - %(span)s WHERE decision IS NULL"),
    Statement("""
        UPDATE ponder.stages SET not_before = not_before - %(span)s, due_at = due_at - %(span)s
        WHERE status = 'pending' AND not_before > statement_timestamp()
    """),
]
_NEXT_ALARM = Statement("""
    SELECT least(
        (SELECT min(deadline) FROM ponder.jobs WHERE finished_at IS NULL),
        (
            SELECT min(expires_at) FROM ponder.waits JOIN ponder.jobs j ON j.id = job_id
            WHERE decision IS NULL AND finished_at IS NULL
        )
    ) - statement_timestamp()
""")
_BUSY = Statement("""
    SELECT EXISTS (
        SELECT FROM ponder.jobs j
        WHERE root_id = coalesce(%(root)s, root_id) AND finished_at IS NULL AND (
            status <> 'waiting' OR deadline < statement_timestamp() OR EXISTS (
                SELECT FROM ponder.waits
                WHERE job_id = j.id AND decision IS NULL AND expires_at < statement_timestamp()
            ) AND waiting_for NOT IN ('operator', 'budget')
        )
    )
""")
_SKIP_BACKOFFS = Statement("""
    UPDATE ponder.stages s SET not_before = statement_timestamp(), due_at = statement_timestamp()
    WHERE status = 'pending' AND fence = 1 AND not_before > statement_timestamp()
        AND NOT EXISTS (SELECT FROM ponder.calls WHERE job_id = s.job_id AND stage = s.key)
""")


def step_towards(database: Database, left: timedelta) -> timedelta:
    """Move on by `left`, or only to the next time that a job waits for. Gives what is left then."""
    with database.transaction() as db:
        alarm = _NEXT_ALARM.value(db)
        span = min(left, alarm) if alarm is not None and alarm > timedelta(0) else left
        for shift in _SHIFTS:
            shift.run(db, span=span)
    return left - span


def is_busy(database: Database, root_id: object = None) -> bool:
    """Whether any job, or any of one family, has something to do before more time passes."""
    with database.statements() as db:
        _SKIP_BACKOFFS.run(db)
        return bool(_BUSY.value(db, root=root_id))

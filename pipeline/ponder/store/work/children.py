"""The jobs that a job has started with `ponder.child`, and those that they have in turn.

Whoever locks several of them starts at the top.
"""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection

from ponder.store.postgres.statements import Statement

_BELOW = """
    FROM ponder.jobs
    WHERE root_id = (SELECT root_id FROM ponder.jobs WHERE id = %(job)s) AND %(job)s = ANY (lineage)
"""
_TAKE_TURN = Statement("SELECT ponder.lock_family(%(job)s)")
_COUNT = Statement(f"SELECT count(*) {_BELOW}")
_OWN = Statement(f"SELECT id {_BELOW} AND parent_id = %(job)s ORDER BY id")
_MODES = Statement("SELECT mode, strategy_version FROM ponder.jobs WHERE id = ANY (%(jobs)s)")
_KEEP_TO_DEADLINE = Statement("""
    UPDATE ponder.jobs child SET deadline = least(child.deadline, parent.deadline)
    FROM ponder.jobs parent WHERE child.id = %(job)s AND parent.id = child.parent_id
""")


def count_below(db: Connection, top_id: UUID) -> int:
    """No other is added to them until the transaction ends."""
    _TAKE_TURN.run(db, job=top_id)
    count: int = _COUNT.value(db, job=top_id)
    return count


def of_job(db: Connection, job_id: UUID) -> list[UUID]:
    return _OWN.column(db, job=job_id)


def modes_of(db: Connection, lineage: Sequence[UUID]) -> list[tuple[str, int]]:
    """Each with its version."""
    return _MODES.run(db, jobs=list(lineage)).fetchall()


def keep_to_deadline(db: Connection, child_id: UUID) -> None:
    _KEEP_TO_DEADLINE.run(db, job=child_id)

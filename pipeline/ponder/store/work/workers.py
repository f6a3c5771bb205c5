"""Which workers are alive. Each says so with its heartbeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, delete, func, select

from ponder.store.clock import NOW
from ponder.store.statements import Statement
from ponder.store.tables import workers

_ALIVE = workers.c.expires_at > NOW
_SHARED = func.cardinality(workers.c.queues) > 0

_ANNOUNCE = Statement("""
    INSERT INTO ponder.workers (name, queues, concurrency, expires_at)
    VALUES (%(name)s, %(queues)s, %(concurrency)s, statement_timestamp() + %(life)s)
    ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at
""")
_FORGET = Statement("""
    DELETE FROM ponder.workers WHERE name IN (
        SELECT name FROM ponder.workers
        WHERE expires_at <= statement_timestamp() FOR UPDATE SKIP LOCKED
    )
""")


@dataclass(frozen=True)
class WorkerRow:
    name: str
    queues: Sequence[str]
    """Empty for a private worker, which runs only the jobs assigned to it."""
    concurrency: int


def announce(db: Connection, worker: WorkerRow, *, for_seconds: float) -> None:
    row = vars(worker) | {"queues": list(worker.queues)}
    _ANNOUNCE.run(db, **row, life=timedelta(seconds=for_seconds))


def retire(db: Connection, name: str) -> None:
    db.execute(delete(workers).where(workers.c.name == name))


def forget_dead(db: Connection) -> None:
    _FORGET.run(db)


def shared(db: Connection) -> list[WorkerRow]:
    rows = db.execute(select(*workers.c["name", "queues", "concurrency"]).where(_ALIVE, _SHARED))
    return [WorkerRow(*row) for row in rows]

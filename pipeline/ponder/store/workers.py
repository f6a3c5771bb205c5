"""Which workers are alive. Each says so with its heartbeat."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, ScalarSelect, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from ponder.store.clock import NOW, after
from ponder.store.tables import workers

_ALIVE = workers.c.expires_at > NOW
_SHARED = func.cardinality(workers.c.queues) > 0

SHARED_SLOTS = select(func.sum(workers.c.concurrency)).where(_ALIVE, _SHARED).scalar_subquery()


@dataclass(frozen=True)
class WorkerRow:
    name: str
    queues: Sequence[str]
    """Empty for a private worker, which runs only the jobs assigned to it."""
    concurrency: int


def announce(db: Connection, worker: WorkerRow, *, for_seconds: float) -> None:
    row = insert(workers).values(
        name=worker.name,
        queues=list(worker.queues),
        concurrency=worker.concurrency,
        expires_at=after(for_seconds),
    )
    renewal = {"expires_at": row.excluded.expires_at}
    db.execute(row.on_conflict_do_update(index_elements=["name"], set_=renewal))


def retire(db: Connection, name: str) -> None:
    db.execute(delete(workers).where(workers.c.name == name))


def forget_dead(db: Connection) -> None:
    dead = select(workers.c.name).where(~_ALIVE).with_for_update(skip_locked=True)
    db.execute(delete(workers).where(workers.c.name.in_(dead)))


def shared(db: Connection) -> list[WorkerRow]:
    rows = db.execute(select(*workers.c["name", "queues", "concurrency"]).where(_ALIVE, _SHARED))
    return [WorkerRow(*row) for row in rows]


def if_alive(name: ColumnElement[str]) -> ScalarSelect[str]:
    return select(workers.c.name).where(workers.c.name == name, _ALIVE).scalar_subquery()

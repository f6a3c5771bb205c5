"""Which workers are alive, and what each can run. Each says so with its heartbeat."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, delete

from ponder.store.postgres.statements import Statement, as_json
from ponder.store.tables import workers

ALIVE = "SELECT * FROM ponder.workers WHERE expires_at > statement_timestamp()"

_ANNOUNCE = Statement("""
    INSERT INTO ponder.workers (name, queues, concurrency, offers, expires_at)
    VALUES (%(name)s, %(queues)s, %(concurrency)s, %(offers)s, statement_timestamp() + %(life)s)
    ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at
""")
_POOLS = Statement(f"""
    SELECT queues, offers, count(*), sum(concurrency) FROM ({ALIVE}) alive
    WHERE cardinality(queues) > 0 GROUP BY queues, offers
""")
_FORGET = Statement("""
    DELETE FROM ponder.workers WHERE name IN (
        SELECT name FROM ponder.workers
        WHERE expires_at <= statement_timestamp() FOR UPDATE SKIP LOCKED
    )
""")


@dataclass(frozen=True)
class Abilities:
    queues: Sequence[str]
    """Empty for a private worker, which runs only the jobs assigned to it."""
    offers: Sequence[str] | None
    """None from a release that does not say. Such a worker is taken to have everything."""

    def meets(self, needs: frozenset[str]) -> bool:
        return self.offers is None or needs.issubset(self.offers)

    @property
    def pool_queue(self) -> str | None:
        """The queue that only workers with just these abilities serve."""
        if self.offers is None:
            return None
        digest = hashlib.sha256(as_json([sorted(self.queues), self.offers]).encode()).hexdigest()
        return f"ponder.pool.{digest[:12]}"


@dataclass(frozen=True)
class WorkerRow(Abilities):
    name: str
    concurrency: int


@dataclass(frozen=True)
class Pool(Abilities):
    """The shared workers that have the same abilities."""

    workers: int
    slots: int


def announce(db: Connection, worker: WorkerRow, *, for_seconds: float) -> None:
    row = vars(worker) | {"queues": list(worker.queues), "offers": as_json(worker.offers)}
    _ANNOUNCE.run(db, **row, life=timedelta(seconds=for_seconds))


def retire(db: Connection, name: str) -> None:
    db.execute(delete(workers).where(workers.c.name == name))


def forget_dead(db: Connection) -> None:
    _FORGET.run(db)


def pools(db: Connection) -> list[Pool]:
    return [Pool(*row) for row in _POOLS.run(db)]

"""What monitoring reads: the whole deployment's state, and the sums of its processes' counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, literal_column, select
from sqlalchemy.dialects.postgresql import insert

from ponder.store.deployment import demand, pauses, workers
from ponder.store.postgres.clock import NOW
from ponder.store.tables import calls, counters, jobs, outbox, stages
from ponder.store.tenancy import routes

Series = tuple[str, tuple[str, ...]]
"""A counter's name, and the values of its labels."""


@dataclass(frozen=True)
class Vitals:
    queued: int
    running: int
    waiting: dict[str, int]
    missing: dict[str, int]
    oldest_queued_seconds: float
    oldest_ready_stage_seconds: float
    unknown_calls: int
    undelivered_webhooks: int
    workers: int
    slots: int
    pauses: int
    stale_routes: int
    broken_routes: int


def read(db: Connection) -> Vitals:
    def count(*where: Any) -> Any:
        return select(func.count()).where(*where).scalar_subquery()

    def age(time: Any, *where: Any) -> Any:
        seconds = func.greatest(func.extract("epoch", NOW - func.min(time)), 0)
        return select(seconds).where(*where).scalar_subquery()

    ready_since = func.greatest(stages.c.created_at, stages.c.not_before)
    is_held = stages.c.due_at == literal_column("'infinity'")
    row = db.execute(
        select(
            count(jobs.c.status == "queued").label("queued"),
            count(jobs.c.status == "running").label("running"),
            age(jobs.c.created_at, jobs.c.status == "queued").label("oldest_queued_seconds"),
            age(ready_since, stages.c.status == "pending", ~is_held).label(
                "oldest_ready_stage_seconds"
            ),
            count(
                calls.c.status == "unknown", calls.c.cost_usd.is_(None), calls.c.reserved_usd > 0
            ).label("unknown_calls"),
            count(outbox.c.due_at.is_(None)).label("undelivered_webhooks"),
        )
    ).one()
    waiting = select(jobs.c.waiting_for, func.count()).where(jobs.c.waiting_for.is_not(None))
    pools = workers.pools(db)
    stale, broken = routes.troubled(db)
    return Vitals(
        **row._asdict(),
        waiting={r.waiting_for: r[1] for r in db.execute(waiting.group_by(jobs.c.waiting_for))},
        missing=demand.unmet(db),
        workers=sum(pool.workers for pool in pools),
        slots=sum(pool.slots for pool in pools),
        pauses=len(pauses.every(db)),
        stale_routes=stale,
        broken_routes=broken,
    )


def add_counts(db: Connection, counts: Mapping[Series, float]) -> None:
    # In one order, so that two processes cannot deadlock.
    rows = [
        {"name": n, "labels": list(labels), "value": counts[n, labels]}
        for n, labels in sorted(counts)
    ]
    row = insert(counters).values(rows)
    total = {"value": counters.c.value + row.excluded.value}
    db.execute(row.on_conflict_do_update(counters.primary_key, set_=total))


def counts(db: Connection) -> dict[Series, float]:
    return {(row.name, tuple(row.labels)): row.value for row in db.execute(select(counters))}

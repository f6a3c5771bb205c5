"""Chooses the next queued job to start, fairly between tenants.

A lane is a tenant's jobs that need the same things: mode, version, models and tools. Whatever
stops one of them stops the others, so a lane that cannot move is passed over in one step. So are
the jobs of a user whose calls are taking turns at the last of its budget.
"""

from uuid import UUID

from sqlalchemy import Connection

from ponder.store.statements import Statement
from ponder.store.tenancy.users import CROWDED
from ponder.store.work.jobs import NEEDS
from ponder.store.work.stages import RESTING
from ponder.store.work.workers import ALIVE

_MOST_LANES = 200
"""Of one tenant's queue, in one admission. Any more wait until some of those are empty."""

_LANE = "j.model, j.mode, j.strategy_version, jsonb_hash_extended(j.needs, 0)"
_SAME_LANE = "head.model, head.mode, head.strategy_version, head.hash"
_UNCROWDED = "(j.end_user IS NULL OR (j.tenant_id, j.end_user) NOT IN (TABLE crowded))"
_HEAD = f"""
    SELECT {_LANE} AS hash, {NEEDS} AS needs, priority, created_at FROM ponder.jobs j
    WHERE status = 'queued' AND tenant_id = tenant.id AND {_UNCROWDED} {{}}
    ORDER BY {_LANE}, priority DESC, created_at LIMIT 1
"""
_FIRST_TENANT = "SELECT min(tenant_id) FROM ponder.jobs WHERE status = 'queued'"
_SLOTS_FOR = (
    "SELECT coalesce(sum(slots), 0) AS slots FROM pools WHERE (offers @> needs) IS NOT FALSE"
)

# Admissions take turns, or two of them could both take the last slot.
_TAKE_TURN = Statement(f"SELECT pg_advisory_xact_lock({int.from_bytes(b'admit')})")
_NEXT = Statement(f"""
    WITH RECURSIVE queuing (id) AS (
        {_FIRST_TENANT}
        UNION ALL
        SELECT ({_FIRST_TENANT} AND tenant_id > queuing.id) FROM queuing WHERE id IS NOT NULL
    ),
    paused AS (SELECT name FROM ponder.pauses WHERE kind = 'model'),
    crowded AS ({CROWDED}),
    alive AS ({ALIVE}),
    pools AS (
        SELECT offers, sum(concurrency) AS slots FROM alive
        WHERE cardinality(queues) > 0 GROUP BY offers
    ),
    postponed AS (SELECT job_id FROM ponder.stages WHERE {RESTING}),
    -- A job that rests, or that no worker can run, holds no slot. It keeps back only its lane.
    lanes AS (
        SELECT running.*, least(shared - resting, able.slots) AS busy FROM (
            SELECT tenant_id, model, needs, count(*) AS jobs,
                count(*) FILTER (WHERE is_shared) AS shared,
                count(*) FILTER (WHERE is_shared AND id IN (TABLE postponed)) AS resting
            FROM (
                SELECT id, tenant_id, model, {NEEDS} AS needs,
                    coalesce(private_worker, '') NOT IN (SELECT name FROM alive) AS is_shared
                FROM ponder.jobs j WHERE status = 'running' AND model NOT IN (TABLE paused)
                    AND ({_UNCROWDED} OR id NOT IN (TABLE postponed))
            ) each
            GROUP BY tenant_id, model, needs
        ) running, LATERAL ({_SLOTS_FOR}) able
    ),
    loads AS (
        SELECT tenant_id, sum(jobs) AS jobs, sum(resting) AS resting, sum(busy) AS busy
        FROM lanes GROUP BY tenant_id
    ),
    total AS (
        SELECT (SELECT sum(slots) FROM pools) AS slots, coalesce(sum(busy), 0) AS busy,
            count(*) FILTER (WHERE busy > 0) AS tenants
        FROM loads
    ),
    chosen AS (
        SELECT tenant.id AS tenant_id, head.* FROM (
            -- With every slot taken, a tenant still gets up to its equal share of them.
            SELECT t.id, greatest(
                total.slots - total.busy,
                div(total.slots, total.tenants + (coalesce(own.busy, 0) = 0)::integer)
                    - coalesce(own.busy, 0)
            ) AS room, max_running_jobs - coalesce(own.jobs - own.resting, 0) AS allowed
            FROM total, queuing JOIN ponder.tenants t USING (id)
            LEFT JOIN loads own ON own.tenant_id = t.id
            WHERE name NOT IN (SELECT name FROM ponder.pauses WHERE kind = 'tenant')
            ORDER BY coalesce(own.jobs, 0), last_admitted_at NULLS FIRST
        ) tenant, LATERAL (
            WITH RECURSIVE heads AS (
                ({_HEAD.format("")})
                UNION ALL
                SELECT next.* FROM heads head,
                    LATERAL ({_HEAD.format(f"AND ({_LANE}) > ({_SAME_LANE})")}) next
            )
            SELECT head.* FROM (SELECT * FROM heads LIMIT {_MOST_LANES}) head
            CROSS JOIN LATERAL ({_SLOTS_FOR}) able
            LEFT JOIN lanes lane
                ON (lane.tenant_id, lane.model, lane.needs) = (tenant.id, head.model, head.needs)
            WHERE head.model NOT IN (TABLE paused)
                AND coalesce(lane.shared, 0) < able.slots AND coalesce(lane.resting, 0) < room
                -- Against a tenant's cap, the jobs that rest count only for their own model.
                AND (allowed IS NULL OR allowed > (
                    SELECT coalesce(sum(resting), 0) FROM lanes
                    WHERE (tenant_id, model) = (tenant.id, head.model)
                ))
            ORDER BY priority DESC, created_at LIMIT 1
        ) head
        WHERE room > 0 AND (allowed > 0) IS NOT FALSE LIMIT 1
    )
    UPDATE ponder.tenants t SET last_admitted_at = statement_timestamp()
    FROM chosen head WHERE t.id = head.tenant_id
    RETURNING (
        SELECT id FROM ponder.jobs j
        WHERE status = 'queued' AND tenant_id = t.id AND ({_LANE}) = ({_SAME_LANE})
            AND {_UNCROWDED}
        ORDER BY priority DESC, created_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    )
""")
_QUEUED = Statement("""
    SELECT count(*) FROM ponder.jobs WHERE status = 'queued' AND tenant_id = %(tenant)s
""")


def lock_next(db: Connection) -> UUID | None:
    """The first job that can run, of the tenant that has room and the fewest running."""
    _TAKE_TURN.run(db)
    job_id: UUID | None = _NEXT.value(db)
    return job_id


def backlog_of(db: Connection, tenant_id: int) -> int:
    count: int = _QUEUED.value(db, tenant=tenant_id)
    return count

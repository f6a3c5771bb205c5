"""Chooses which queued jobs start, fairly between tenants.

A lane is a tenant's jobs that need the same things: mode, version, models and tools. Whatever
stops one of them stops the others, so a lane that cannot move is passed over in one step. So are
the jobs of a user whose calls are taking turns at the last of its budget.
"""

from sqlalchemy import Connection

from ponder.store.deployment.workers import ALIVE
from ponder.store.postgres.statements import Statement
from ponder.store.tenancy.users import CROWDED
from ponder.store.work.jobs import NEEDS, Address, address_from
from ponder.store.work.stages import RESTING
from ponder.store.work.starts import ANNOUNCE, STARTING

_MOST_JOBS = 256
"""In one admission."""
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
        SELECT *, least(greatest(free, 1), {_MOST_JOBS})::integer AS most FROM (
            SELECT slots, slots - coalesce(sum(busy), 0) AS free,
                count(*) FILTER (WHERE busy > 0) AS tenants
            FROM (SELECT sum(slots) AS slots FROM pools) pooled LEFT JOIN loads ON true
            GROUP BY slots
        ) own
    ),
    bidders AS MATERIALIZED (
        SELECT * FROM (
            -- With every slot taken, a tenant still gets up to its equal share of them.
            SELECT t.id, coalesce(own.jobs, 0) AS jobs, last_admitted_at, greatest(
                total.free,
                div(total.slots, total.tenants + (coalesce(own.busy, 0) = 0)::integer)
                    - coalesce(own.busy, 0)
            ) AS room, max_running_jobs - coalesce(own.jobs - own.resting, 0) AS allowed
            FROM total, queuing JOIN ponder.tenants t USING (id)
            LEFT JOIN loads own ON own.tenant_id = t.id
            WHERE name NOT IN (SELECT name FROM ponder.pauses WHERE kind = 'tenant')
        ) each
        WHERE room > 0 AND (allowed > 0) IS NOT FALSE
        ORDER BY jobs, last_admitted_at NULLS FIRST
    ),
    -- How far to look into each queue. Whatever is looked at is locked.
    reach AS (
        SELECT least(most, greatest({_MOST_JOBS} / greatest(sharing, 1), 1)) AS depth
        FROM total, (SELECT count(*) AS sharing FROM bidders) counted
    ),
    bids AS (
        SELECT tenant.id, tenant.jobs, last_admitted_at, ids, restings
        FROM bidders tenant, LATERAL (
            WITH RECURSIVE heads AS (
                ({_HEAD.format("")})
                UNION ALL
                SELECT next.* FROM heads head,
                    LATERAL ({_HEAD.format(f"AND ({_LANE}) > ({_SAME_LANE})")}) next
            ),
            movable AS (
                SELECT head.*, able.slots - coalesce(lane.shared, 0) AS space,
                    coalesce(lane.resting, 0) AS resting, quota
                FROM (SELECT * FROM heads LIMIT {_MOST_LANES}) head
                CROSS JOIN LATERAL ({_SLOTS_FOR}) able
                -- Against a tenant's cap, the jobs that rest count only for their own model.
                CROSS JOIN LATERAL (
                    SELECT allowed - coalesce(sum(resting), 0) AS quota FROM lanes
                    WHERE (tenant_id, model) = (tenant.id, head.model)
                ) capped
                LEFT JOIN lanes lane ON lane.tenant_id = tenant.id
                    AND (lane.model, lane.needs) = (head.model, head.needs)
                WHERE head.model NOT IN (TABLE paused) AND (quota > 0) IS NOT FALSE
                    AND coalesce(lane.shared, 0) < able.slots AND coalesce(lane.resting, 0) < room
                ORDER BY priority DESC, created_at LIMIT (TABLE reach)
            )
            SELECT array_agg(id ORDER BY place) AS ids,
                array_agg(resting ORDER BY place) AS restings
            FROM (
                SELECT job.id, resting, quota,
                    row_number() OVER (ORDER BY job.priority DESC, job.created_at) AS place
                FROM movable head, LATERAL (
                    SELECT id, priority, created_at FROM ponder.jobs j
                    WHERE status = 'queued' AND tenant_id = tenant.id AND {_UNCROWDED}
                        AND ({_LANE}) = ({_SAME_LANE})
                    ORDER BY priority DESC, created_at LIMIT least(space, (TABLE reach))
                    FOR NO KEY UPDATE SKIP LOCKED
                ) job
            ) each
            WHERE place <= least(quota, (TABLE reach))
        ) bid
        WHERE ids IS NOT NULL
        LIMIT (SELECT most FROM total)
    ),
    -- A job's turn is how many its tenant would then have running. Only the first may be over the
    -- free slots, and none may pass a job that was not looked at.
    chosen AS (
        SELECT id, tenant_id, number FROM total, (
            SELECT job.id, bids.id AS tenant_id, resting, jobs + place - min(jobs) OVER () AS turn,
                row_number() OVER (
                    ORDER BY jobs + place, place > 1, last_admitted_at NULLS FIRST
                ) AS number
            FROM bids, unnest(ids, restings) WITH ORDINALITY AS job (id, resting, place)
        ) each
        WHERE number = 1 OR (number <= least(most, free - resting) AND turn <= (TABLE reach))
    ),
    admitted AS (
        UPDATE ponder.tenants t
        SET last_admitted_at = statement_timestamp() + interval '1 microsecond' * (
            SELECT max(number) FROM chosen WHERE tenant_id = t.id
        )
        WHERE id = ANY (ARRAY(SELECT tenant_id FROM chosen))
    ),
    {STARTING}
    SELECT started.*, (SELECT free FROM total), {ANNOUNCE}
    FROM started JOIN chosen USING (id) ORDER BY number
""")
_ANY_QUEUED = Statement(_FIRST_TENANT)
_QUEUED = Statement("""
    SELECT count(*) FROM ponder.jobs WHERE status = 'queued' AND tenant_id = %(tenant)s
""")


def is_empty(db: Connection) -> bool:
    return _ANY_QUEUED.value(db) is None


def start_next(db: Connection) -> tuple[list[Address], bool]:
    """Start the jobs whose turn it is, and say whether they took just the slots that were free.

    A turn goes to the tenant that has room and the fewest running, for its first job that can run.
    """
    _TAKE_TURN.run(db)
    rows = _NEXT.records(db)
    return list(map(address_from, rows)), any(row["free"] == len(rows) for row in rows)


def backlog_of(db: Connection, tenant_id: int) -> int:
    count: int = _QUEUED.value(db, tenant=tenant_id)
    return count

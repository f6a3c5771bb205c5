"""What unfinished jobs need and wait for, beside what the workers offer."""

from dataclasses import dataclass

from sqlalchemy import Connection

from ponder.store.deployment.workers import ALIVE
from ponder.store.postgres.statements import Statement
from ponder.store.work.stages import RESTING

_UNMET = Statement("""
    SELECT need, sum(jobs)::integer FROM (
        SELECT mode, strategy_version, needs, private_worker, count(*) AS jobs FROM ponder.jobs
        WHERE status = 'queued' OR status = 'running' GROUP BY 1, 2, 3, 4
    ) lane, unnest(ponder.missing(ponder.needs(mode, strategy_version, needs), private_worker)) need
    GROUP BY need ORDER BY need
""")
_LONG_RESTS = Statement(f"""
    SELECT model, count(*), ceil(extract(epoch FROM max(until) - now()) / 60)::integer
    FROM ponder.jobs JOIN (
        SELECT job_id AS id, max(not_before) AS until FROM ponder.stages WHERE {RESTING} GROUP BY 1
    ) rests USING (id)
    WHERE status = 'running' AND until > now() + interval '1 minute' GROUP BY model ORDER BY model
""")
_CAPPED = Statement("""
    SELECT name FROM ponder.tenants t WHERE max_running_jobs <= (
        SELECT count(*) FROM ponder.jobs WHERE status = 'running' AND tenant_id = t.id
    ) AND EXISTS (SELECT FROM ponder.jobs WHERE status = 'queued' AND tenant_id = t.id)
    ORDER BY name
""")
_VERSIONS = Statement(rf"""
    SELECT mode, version, coalesce(unfinished, 0), coalesce(failed, 0), coalesce(workers, 0) FROM (
        SELECT mode, strategy_version AS version,
            count(*) FILTER (WHERE finished_at IS NULL) AS unfinished,
            count(*) FILTER (WHERE status = 'failed') AS failed
        FROM ponder.jobs WHERE finished_at IS NULL OR (status = 'failed' AND pruned_at IS NULL)
        GROUP BY 1, 2
    ) needed FULL JOIN (
        SELECT named[1] AS mode, named[2]::integer AS version, count(*) AS workers
        FROM ({ALIVE}) alive, jsonb_array_elements_text(offers) AS offer,
            regexp_match(offer, '^mode (.+) version (-?\d+)$') AS named
        WHERE cardinality(queues) > 0 AND named IS NOT NULL GROUP BY 1, 2
    ) offered USING (mode, version)
    ORDER BY mode, version
""")


@dataclass(frozen=True)
class VersionInUse:
    mode: str
    version: int
    unfinished: int
    failed: int
    """These need the version only if someone resumes them."""
    workers: int


def unmet(db: Connection) -> dict[str, int]:
    """How many queued or running jobs are held up by each thing that the workers lack."""
    return dict(_UNMET.run(db))


def long_rests(db: Connection) -> list[tuple[str, int, int]]:
    """By model: how many jobs wait over a minute to try again, and the most minutes."""
    return _LONG_RESTS.run(db).fetchall()


def capped_tenants(db: Connection) -> list[str]:
    """Those with jobs queued, and as many running as they may have."""
    return _CAPPED.column(db)


def versions(db: Connection) -> list[VersionInUse]:
    return [VersionInUse(*row) for row in _VERSIONS.run(db)]

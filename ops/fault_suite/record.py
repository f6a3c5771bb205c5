"""Both sides of the audit: Ponder's record, and what the world outside it counted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeVar

from fault_suite.cluster import Cluster
from fault_suite.outside.provider import SeenRequest
from fault_suite.outside.tools import SeenRun
from fault_suite.people import People
from fault_suite.workload import Order

Row = Any
"""Its attributes are the columns of one of the queries below."""
_OfAJob = TypeVar("_OfAJob", bound=Row)

_JOBS = """
    SELECT job.id::text, tenant.name AS tenant, idempotency_key, status, waiting_for, run,
        job.budget_usd, error ->> 'code' AS error_code, error ->> 'message' AS error_message,
        finished_at, parent_id::text
    FROM ponder.jobs AS job JOIN ponder.tenants AS tenant ON tenant.id = job.tenant_id
"""
_TENANTS = """
    SELECT name, budget_usd, (
        SELECT coalesce(sum(committed_usd + in_flight_usd), 0)
        FROM ponder.spending WHERE tenant_id = id
    ) AS booked_usd
    FROM ponder.tenants
"""
_CALLS = """
    SELECT job_id::text AS job, id::text, stage, operation, kind, tool, status, error_code,
        cost_usd, coalesce(cost_usd, reserved_usd, 0) AS held_usd,
        coalesce(input_tokens + output_tokens, 0) AS tokens,
        extract(epoch FROM started_at)::float AS opened_at,
        extract(epoch FROM finished_at)::float AS closed_at
    FROM ponder.calls ORDER BY started_at
"""
_STAGES = """
    SELECT job_id::text AS job, key, status, lost_leases, finished_at FROM ponder.stages
"""
_STEPS = """
    SELECT job_id::text AS job, number, type, stage, call_id::text, created_at
    FROM ponder.steps ORDER BY number
"""
_EVENTS = """
    SELECT job_id::text AS job, number, type, run, step_number FROM ponder.events ORDER BY number
"""


@dataclass
class Snapshot:
    jobs: dict[str, Row]
    tenants: list[Row]
    calls: dict[str, list[Row]]
    """By job, as are the next three."""
    stages: dict[str, list[Row]]
    steps: dict[str, list[Row]]
    events: dict[str, list[Row]]
    metrics: dict[str, dict[str, Any]]
    """As the API gives them."""
    hidden_effects: int

    @classmethod
    def read(cls, cluster: Cluster, people: People) -> Self:
        jobs = {job.id: job for job in cluster.sql(_JOBS)}
        shown = (people.ask(job.tenant, f"/v1/jobs/{job.id}").json() for job in jobs.values())
        metrics = {job["id"]: job["metrics"] for job in shown}
        queries = (_CALLS, _STAGES, _STEPS, _EVENTS)
        calls, stages, steps, events = (by_job(cluster.sql(query)) for query in queries)
        hidden = cluster.sql("SELECT id FROM ponder.waits WHERE waiting_for = 'operator'")
        return cls(jobs, cluster.sql(_TENANTS), calls, stages, steps, events, metrics, len(hidden))


@dataclass
class World:
    orders: list[Order]
    accepted: dict[str, Order]
    approved: set[str]
    requests: dict[str, list[SeenRequest]]
    """What the provider saw, by job."""
    runs: dict[str, list[SeenRun]]
    """What the tools did, by job."""
    completed: set[tuple[str, str, datetime]]
    """As `Scene.completed`."""


def by_job(rows: Iterable[_OfAJob]) -> dict[str, list[_OfAJob]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.job].append(row)
    return grouped

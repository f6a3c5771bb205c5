"""How fast the analytics views answer over a million steps, and how fast those are pruned.

Usage: python ops/benchmarks/analytics.py [STEPS]

One real job on a scripted model is copied until there are enough steps, over 30 days and ten
tenants, of which the largest has half. It all happens in an embedded stack that is then deleted.
"""

import sys
import time
from collections.abc import Sequence
from datetime import timedelta
from math import ceil
from statistics import median
from typing import Any

import psycopg

from copies import copy_rows
from ponder.runtime.jobs import control
from ponder.store import retention, tables
from ponder.store.postgres.database import Database
from ponder.store.tenancy import analysts
from ponder.store.tenancy.analysts import Analyst
from ponder.testing import ScriptedModel
from ponder.testing.processes import forget_users_settings, until
from ponder.testing.stack import Stack
from ponder_service.cli.commands.analyst import login_url

TENANT = "tenant-0"
CHAINS = 50
REPEATS = 5
PROSE = "The readings at each facility are compared with those of the year before. " * 8

# What differs between copies. `n` numbers them, and the lower it is, the older the copy.
JOB_ID = "md5('job' || n)::uuid"
CHANGES = {
    tables.jobs: {
        "id": JOB_ID,
        "root_id": JOB_ID,
        "tenant_id": "(%(tenants)s::bigint[])[CASE mod(n, 2) WHEN 0 THEN 1 ELSE 2 + mod(n, 9) END]",
    },
    tables.stages: {"job_id": JOB_ID},
    tables.events: {"job_id": JOB_ID},
    tables.prompt_parts: {"job_id": JOB_ID},
    tables.calls: {"job_id": JOB_ID, "id": "md5(id::text || n)::uuid"},
    tables.steps: {
        "job_id": JOB_ID,
        "id": "gen_random_uuid()",
        "call_id": "md5(call_id::text || n)::uuid",
    },
}

ONE_CHAIN = (
    "SELECT * FROM analytics.chains WHERE request_id = %s",
    "SELECT * FROM analytics.steps WHERE request_id = %s ORDER BY step_number",
)
ITS_OTHER_VIEWS = tuple(
    f"SELECT * FROM analytics.{view} WHERE request_id = %s"
    for view in ("calls", "thoughts", "plan_steps", "critiques", "stage_timings", "passes")
)
A_MONTH = (
    "SELECT * FROM analytics.tenant_costs_daily WHERE tenant = %s AND day > current_date - 31",
)
LATEST_CHAIN = (
    "SELECT * FROM analytics.steps WHERE request_id = "
    "(SELECT request_id FROM analytics.chains WHERE tenant = %s ORDER BY created_at DESC LIMIT 1)",
)
JOINED = (
    "SELECT step.content FROM analytics.chains AS chain JOIN analytics.steps AS step "
    "USING (request_id) WHERE chain.root_id = %s",
)
PASS_VALUE = ("SELECT * FROM analytics.pass_value WHERE tenant = %s",)


def run_one_job(stack: Stack, model: ScriptedModel) -> None:
    """Two passes and a revision. Its worker has gone before anything is measured."""
    model.script("thought", *[{"reasoning": PROSE, "confidence": 0.8}] * 3)
    model.script("critic", {"verdict": "revise", "issues": ["No step checks the readings."]})
    with stack.spawn("worker").await_ready() as worker:
        job_id = stack.start_job({"query": "Compare", "options": {"passes": 2}})
        assert until(lambda: stack.job(job_id).status == "completed", 120)
        worker.stop()


def multiply(db: psycopg.Connection[Any], steps: int) -> None:
    added = db.execute(
        "INSERT INTO ponder.tenants (name) SELECT 'tenant-' || generate_series(0, 9) RETURNING id"
    )
    tenants = [id for (id,) in added]
    [(each,)] = db.execute("SELECT count(*) FROM ponder.steps")
    copy_rows(db, CHANGES, ceil(steps / each), tenants=tenants)
    db.execute("VACUUM ANALYZE")
    db.execute("CHECKPOINT")


def milliseconds(db: psycopg.Connection[Any], queries: Sequence[str], value: object) -> float:
    """Includes planning, and fetching the rows into Python."""
    start = time.perf_counter()
    for query in queries:
        assert db.execute(query, [value], prepare=False).fetchall()
    return (time.perf_counter() - start) * 1000


def measure(who: str, url: str) -> None:
    with psycopg.connect(url, autocommit=True) as db:
        some = "SELECT request_id FROM analytics.chains WHERE tenant = %s ORDER BY 1 LIMIT %s"
        ids = [id for (id,) in db.execute(some, [TENANT, CHAINS])]
        for what, queries, values in (
            ("one chain with its steps", ONE_CHAIN, ids),
            ("that job in six other views", ITS_OTHER_VIEWS, ids),
            ("a tenant's month of costs", A_MONTH, [TENANT] * REPEATS),
            ("a tenant's latest chain", LATEST_CHAIN, [TENANT] * REPEATS),
            ("chains joined to steps", JOINED, ids[:1]),
            ("a tenant's pass_value", PASS_VALUE, [TENANT]),
        ):
            times = [milliseconds(db, queries, value) for value in values]
            print(f"{who:11} {what:28} median {median(times):7.1f} ms, worst {max(times):7.1f} ms")


def prune(database: Database) -> None:
    """The oldest tenth, as a regular run would."""
    start = time.perf_counter()
    jobs = control.prune(database, retention.finished_before(timedelta(days=26), None))
    print(f"Pruned {jobs:,} jobs, {jobs / (time.perf_counter() - start):,.0f} a second")


def main(steps: int) -> None:
    forget_users_settings()
    with ScriptedModel() as model, Stack(model.config()) as stack:
        run_one_job(stack, model)
        with psycopg.connect(stack.url, autocommit=True) as db:
            multiply(db, steps)
            for table in CHANGES:
                [(count,)] = db.execute(f"SELECT count(*) FROM {table}")
                print(f"{count:,} {table.name}")
        password = analysts.add(stack.database, Analyst("analyst", TENANT, "viewer"))
        measure("owner", stack.url)
        measure("one tenant", login_url(stack.url, "analyst", password))
        prune(stack.database)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)

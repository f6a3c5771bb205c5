"""Submit and claim with a long queue and a large record, against an empty database."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from statistics import median
from uuid import UUID

import psycopg

from ponder.testing.processes import Broken
from speed.bench import Bench
from speed.provider import Provider
from speed.report import Figure, ratios, say
from speed.site import BenchSite, relay

QUEUED = 100_000
STEPS = 1_000_000
JOBS_A_RUN = 60
WARM_UP_JOBS = 20

_RECORD = ("steps", "calls", "stages", "events", "prompt_parts", "jobs")
"""The tables that a finished job has rows in, the slowest to copy first."""

_HANDOVERS = """
    SELECT extract(epoch FROM claimed_at - lag(finished_at) OVER (ORDER BY claimed_at))::float
    FROM ponder.jobs,
        LATERAL (SELECT min(started_at) AS claimed_at FROM ponder.stages WHERE job_id = id) AS first
    WHERE status = 'completed' AND finished_at > %s ORDER BY claimed_at
"""
_COLUMNS = """
    SELECT column_name, data_type FROM information_schema.columns
    WHERE table_schema = 'ponder' AND table_name = %s AND is_generated = 'NEVER'
"""


def measure(bench: Bench) -> Iterator[Figure]:
    with Provider() as provider, BenchSite(bench, provider.url) as site:
        [worker] = site.start_workers()
        [finished] = site.run(provider, range(1))
        worker.stop()
        empty = _submit_and_claim(bench, site, provider)
        _fill(site, finished, steps=bench.sized(STEPS), queued=bench.sized(QUEUED))
        full = _submit_and_claim(bench, site, provider)
    for what in empty:
        slowing = ratios(full[what], empty[what])
        yield Figure(f"{what}, full against empty", slowing, "{:.2f}×", ("at most", 1.5))
        yield Figure(f"{what}, empty", empty[what], "{:.2f} ms")
        yield Figure(f"{what}, full", full[what], "{:.2f} ms")


def _submit_and_claim(bench: Bench, site: BenchSite, provider: Provider) -> dict[str, list[float]]:
    """A claim lasts from one job's end to the next one's first lease, on a worker of one slot."""
    measured = bench.runs * JOBS_A_RUN
    jobs = WARM_UP_JOBS + measured
    submits = []
    for number in range(jobs):
        start = time.perf_counter()
        site.submit([number], relay(1))
        submits.append(time.perf_counter() - start)

    began, answered = site.value("SELECT clock_timestamp()"), provider.answered
    [worker] = site.start_workers(slots=1)
    site.wait_for_answers(provider, answered + jobs)
    worker.stop()  # It lets the stage in hand finish.
    site.require_no_failure()
    claims = [seconds for (seconds,) in site.db.execute(_HANDOVERS, [began])][:jobs]
    if len(claims) < jobs:
        raise Broken(f"Only {len(claims)} of {jobs} jobs completed.")
    return {"Submit": _medians(submits[-measured:]), "Claim": _medians(claims[-measured:])}


def _medians(seconds: Sequence[float]) -> list[float]:
    starts = range(0, len(seconds), JOBS_A_RUN)
    return [1000 * median(seconds[start : start + JOBS_A_RUN]) for start in starts]


def _fill(site: BenchSite, finished: UUID, *, steps: int, queued: int) -> None:
    """Copy a real finished job and a real queued one, all for the tenant that submits."""
    say("Filling the database.")
    each = site.value("SELECT count(*) FROM ponder.steps WHERE job_id = %s", finished)
    [waiting] = site.submit([0], relay(1))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda table: _copy(site, table, finished, ceil(steps / each)), _RECORD))
        _copy(site, "jobs", waiting, queued)
        list(pool.map(lambda table: _vacuum(site, table), _RECORD))
    site.db.execute("CHECKPOINT")
    stored = site.value("SELECT count(*) FROM ponder.steps")
    backlog = site.value("SELECT count(*) FROM ponder.jobs WHERE status = 'queued'")
    say(f"It has {backlog:,} jobs queued and {stored:,} steps.")


def _copy(site: BenchSite, table: str, job: UUID, copies: int) -> None:
    """Copy `n` has its own IDs, derived alike in every table, and is `n` ms older."""
    changes = {
        "uuid": "md5({}::text || n)::uuid",
        "timestamp with time zone": "{} - n * interval '1 ms'",
    }
    with psycopg.connect(site.url, autocommit=True) as db:
        db.execute("SET session_replication_role = replica")  # skips the checks of foreign keys
        columns = {f'"{name}"': kind for name, kind in db.execute(_COLUMNS, [table])}
        values = [changes.get(kind, "{}").format(name) for name, kind in columns.items()]
        owner = "id" if table == "jobs" else "job_id"
        # The original is set aside first, or a plan might scan the table as it grows.
        db.execute(
            f"WITH original AS MATERIALIZED (SELECT * FROM ponder.{table} WHERE {owner} = %s) "
            f"INSERT INTO ponder.{table} ({', '.join(columns)}) SELECT {', '.join(values)} "
            "FROM generate_series(1, %s) AS n, LATERAL (SELECT * FROM original OFFSET 0) AS each",
            [job, copies],
        )


def _vacuum(site: BenchSite, table: str) -> None:
    """Leave it as autovacuum would have, had it grown over weeks."""
    with psycopg.connect(site.url, autocommit=True) as db:
        db.execute(f"VACUUM ANALYZE ponder.{table}")

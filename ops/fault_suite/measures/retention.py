"""Whether Redis or a worker grows with the number of jobs that have run."""

from pathlib import Path
from typing import Any

import psutil

from fault_suite.cluster import Cluster
from fault_suite.outside.provider import FaultyProvider
from ponder.testing.processes import until

_POINTS = 10
_AT_ONCE = 100
_MARK_SECONDS = 300
_UNFINISHED = "SELECT FROM ponder.jobs WHERE finished_at IS NULL LIMIT 1"


def measure(folder: Path, jobs: int) -> bool:
    with FaultyProvider(most_seconds=0) as provider, Cluster(provider.config, folder) as cluster:
        cluster.start(workers=1, slots=16)
        api = cluster.http("small")
        print("  Jobs  Lasting keys  Expiring keys  Redis MB  Worker MB  Threads  Files  API MB")
        for count in range(1, jobs + 1):
            api.post("/v1/jobs", json=_small_job(count)).raise_for_status()
            at_a_point = count % max(jobs // _POINTS, 1) == 0
            if at_a_point or count % _AT_ONCE == 0:
                until(lambda: not cluster.sql(_UNFINISHED), 600)
            if at_a_point:
                _print_sizes(cluster, count)
        # Celery marks a chord as done with a key that lives for five minutes.
        until(lambda: not cluster.redis.keys("celery-*"), _MARK_SECONDS + 30)
        print("Once the last chord's mark has expired:")
        _print_sizes(cluster, jobs)
        [(completed,)] = cluster.sql("SELECT count(*) FROM ponder.jobs WHERE status = 'completed'")
        print(f"{completed:,} of {jobs:,} jobs completed, with {len(provider.requests):,} calls.")
        return bool(completed == jobs)


def _small_job(number: int) -> dict[str, Any]:
    """Of twenty, one is a chord of two calls, one is a single call, and the others make none."""
    job = {"query": f"List the facilities of site {number}.", "mode": "complexity"}
    special: dict[int, dict[str, Any]] = {
        0: {"mode": "vote", "options": {"samples": 2}},
        10: {"mode": "plain"},
    }
    return job | special.get(number % 20, {})


def _print_sizes(cluster: Cluster, count: int) -> None:
    until(lambda: not cluster.redis.exists("unacked"), 10)
    worker, api = (psutil.Process(each.pid) for each in (cluster.workers[0], cluster.api))
    info: Any = cluster.redis.info()
    keys = info["db0"]
    lasting, expiring = keys["keys"] - keys["expires"], keys["expires"]
    redis_mb = info["used_memory"] / 1e6
    print(
        f"{count:6}  {lasting:12}  {expiring:13}  {redis_mb:8.2f}  "
        f"{worker.memory_info().rss / 1e6:9.1f}  {worker.num_threads():7}  {worker.num_fds():5}  "
        f"{api.memory_info().rss / 1e6:6.1f}",
        flush=True,
    )

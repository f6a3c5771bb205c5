"""How long a killed or a frozen worker's stage waits for another, with default settings."""

import random
import signal
import time
from pathlib import Path
from statistics import median

import httpx

from fault_suite.cluster import Cluster
from fault_suite.outside.provider import FaultyProvider
from ponder.testing.processes import until

TARGET_SECONDS = 15


def measure(folder: Path, runs: int) -> bool:
    provider = FaultyProvider(timeout_seconds=600)
    with provider, Cluster(provider.config, folder) as cluster:
        cluster.start(workers=2, slots=16)
        api, worst = cluster.http("timed"), 0.0
        for name, blow in (("Killed", signal.SIGKILL), ("Frozen", signal.SIGSTOP)):
            times = [_seconds(cluster, provider, api, blow) for _ in range(runs)]
            print(f"{name}, {runs} runs: median {median(times):.1f} s, worst {max(times):.1f} s")
            worst = max(worst, *times)
        return worst <= TARGET_SECONDS


def _seconds(cluster: Cluster, provider: FaultyProvider, api: httpx.Client, blow: int) -> float:
    """From the signal until the provider has the same request from another worker."""
    with provider.holding(1) as hold:
        job = api.post("/v1/jobs", json={"query": "Any query.", "mode": "plain"}).json()["id"]
        until(lambda: hold.caught, 120)
        [(name,)] = cluster.sql("SELECT worker FROM ponder.stages WHERE job_id = %s", job)
        [victim] = [worker for worker in cluster.workers if worker.name == name]
        time.sleep(random.uniform(1, 2))  # so as to fall anywhere between two heartbeats
        struck_at = time.time()
        victim.child.send_signal(blow)
        again = until(lambda: [each for each in provider.requests if each.job == job][1:], 120)
    if blow == signal.SIGSTOP:
        victim.child.send_signal(signal.SIGCONT)
    cluster.revive()
    until(lambda: len(cluster.sql("SELECT FROM ponder.workers WHERE expires_at > now()")) > 1, 120)
    return again[0].arrived_at - struck_at if again else float("inf")

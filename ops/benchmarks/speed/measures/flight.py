"""Many slow calls in flight in one worker process."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil
import psycopg

from ponder.testing.processes import Broken
from speed.bench import Bench
from speed.processes import wait_until
from speed.provider import Provider
from speed.report import Figure
from speed.site import DRIVER, BenchSite, relay

MEGABYTES = {500: 443, 2000: None}
"""The target for memory, by the calls in flight."""
RISE_SECONDS = 90
"""The model stops waiting for the rest of the calls after this, which is within their deadline."""
HOLD_SECONDS = 3
"""At the peak: long enough for every lease to need renewing."""

_CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
        AND application_name <> %s
"""


@dataclass
class _Peak:
    calls: int = 0
    megabytes: float = 0
    connections: int = 0


def measure(bench: Bench) -> Iterator[Figure]:
    for full, most_megabytes in MEGABYTES.items():
        calls, peaks = bench.sized(full), []
        with Provider() as provider, BenchSite(bench, provider.url) as site:
            [worker] = site.start_workers(slots=calls)
            for _ in range(bench.runs):
                with _watching(site, provider, worker.pid) as peak:
                    _run(site, provider, calls)
                peaks.append(peak)
        flown, memory = [peak.calls for peak in peaks], [peak.megabytes for peak in peaks]
        connections = [peak.connections for peak in peaks]
        yield Figure("Calls in flight in one worker", flown, "{:.0f}", ("at least", calls))
        yield Figure(
            "Its peak resident memory",
            memory,
            "{:.0f} MB",
            ("at most", most_megabytes) if most_megabytes else None,
        )
        yield Figure("Its peak Postgres connections", connections, "{:.0f}", ("at most", 20))


def _run(site: BenchSite, provider: Provider, calls: int) -> None:
    answered, provider.holding = provider.answered + calls, True
    jobs = site.submit(range(calls), relay(1))
    with suppress(Broken):  # A lower peak is the figure.
        wait_until(lambda: provider.in_flight >= calls, "the peak", seconds=RISE_SECONDS)
    time.sleep(HOLD_SECONDS)
    provider.holding = False
    site.finish(jobs, provider, answered=answered)


@contextmanager
def _watching(site: BenchSite, provider: Provider, pid: int) -> Iterator[_Peak]:
    peak, ended, worker = _Peak(), threading.Event(), psutil.Process(pid)

    def watch() -> None:
        with psycopg.connect(site.url, autocommit=True) as db:
            while not ended.wait(0.1):
                [(connections,)] = db.execute(_CONNECTIONS, [DRIVER])
                peak.calls = max(peak.calls, provider.in_flight)
                peak.megabytes = max(peak.megabytes, worker.memory_info().rss / 1e6)
                peak.connections = max(peak.connections, connections)

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield peak
        finally:
            ended.set()
    watching.result()

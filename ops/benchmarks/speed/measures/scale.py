"""Throughput of four workers against one, before a model so slow that slots are the limit."""

from collections.abc import Iterator

from speed.bench import Bench
from speed.provider import Provider
from speed.report import Figure, ratios
from speed.site import BenchSite, relay

WORKERS = 4
SLOTS = 4
MODEL_SECONDS = 2
CALLS = 3
JOBS_A_SLOT = 2
"""More than one, so that the handing over of a slot is in the figure."""

_SECONDS = """
    SELECT extract(epoch FROM max(jobs.finished_at) - min(stages.created_at))::float
    FROM ponder.jobs JOIN ponder.stages ON stages.job_id = jobs.id WHERE jobs.id = ANY(%s)
"""


def measure(bench: Bench) -> Iterator[Figure]:
    with Provider() as provider, BenchSite(bench, provider.url) as site:
        provider.seconds = MODEL_SECONDS

        def calls_a_second(slots: int) -> list[float]:
            site.run(provider, range(slots), relay(1))  # warms up every worker
            jobs = range(slots * bench.sized(JOBS_A_SLOT))
            runs = [site.run(provider, jobs, relay(CALLS)) for _ in range(bench.runs)]
            return [len(run) * CALLS / site.value(_SECONDS, run) for run in runs]

        site.start_workers(slots=SLOTS)
        one = calls_a_second(SLOTS)
        site.start_workers(WORKERS - 1, slots=SLOTS)
        many = calls_a_second(WORKERS * SLOTS)
    what = f"Throughput of {WORKERS} workers against 1"
    yield Figure(what, ratios(many, one), "{:.2f}×", ("at least", 3.6))
    yield Figure(f"1 worker of {SLOTS} slots", one, "{:.2f} calls/s")
    yield Figure(f"{WORKERS} workers", many, "{:.2f} calls/s")

"""Throughput of four workers against one, before a model so slow that slots are the limit."""

from collections.abc import Iterator

from speed.bench import Bench
from speed.provider import Provider
from speed.report import Row, ratios
from speed.site import Site
from speed.workload import CALLS

WORKERS = 4
SLOTS = 8
MODEL_SECONDS = 1
JOBS_A_SLOT = 2
"""More than one, so that the handing over of a slot is in the figure."""

_SECONDS = """
    SELECT extract(epoch FROM max(jobs.finished_at) - min(stages.created_at))::float
    FROM ponder.jobs JOIN ponder.stages ON stages.job_id = jobs.id WHERE jobs.id = ANY(%s)
"""


def measure(bench: Bench) -> Iterator[Row]:
    with Provider() as provider, Site(bench, provider.url) as site:
        provider.seconds = MODEL_SECONDS

        def calls_a_second(slots: int) -> list[float]:
            site.run(provider, range(slots), calls=1)  # warms up every worker
            jobs = range(slots * bench.sized(JOBS_A_SLOT))
            times = [site.value(_SECONDS, site.run(provider, jobs)) for _ in range(bench.runs)]
            return [len(jobs) * CALLS / seconds for seconds in times]

        site.start_workers(slots=SLOTS)
        one = calls_a_second(SLOTS)
        site.start_workers(WORKERS - 1, slots=SLOTS)
        many = calls_a_second(WORKERS * SLOTS)
    what = f"Throughput of {WORKERS} workers against 1"
    yield Row(what, ratios(many, one), "{:.2f}×", ("at least", 3.6))
    yield Row(f"1 worker of {SLOTS} slots", one, "{:.1f} calls/s")
    yield Row(f"{WORKERS} workers", many, "{:.1f} calls/s")

"""CPU and stored bytes for each stage, in a long job against a short one."""

from collections.abc import Iterator

from speed.bench import Bench
from speed.provider import Provider
from speed.report import Figure, ratios
from speed.site import BenchSite, relay

SHORT = 50
LONG = 500
SHORT_JOBS = 4
"""One alone is too brief for the clock that counts CPU."""


def measure(bench: Bench) -> Iterator[Figure]:
    short, long = bench.sized(SHORT), bench.sized(LONG)
    cpu: dict[int, list[float]] = {short: [], long: []}
    stored: dict[int, list[float]] = {short: [], long: []}
    with Provider() as provider, BenchSite(bench, provider.url) as site:
        # With one slot, the short jobs have the worker to themselves just as the long one does.
        [worker] = site.start_workers(slots=1)
        site.run(provider, range(1), relay(short))  # warms up
        for _ in range(bench.runs):
            for stages, jobs in ((short, SHORT_JOBS), (long, 1)):
                before = site.stored_bytes().total()
                with bench.metering(worker.pid) as spent:
                    site.run(provider, range(jobs), relay(stages))
                cpu[stages].append(1000 * sum(spent.values()) / (jobs * stages))
                stored[stages].append((site.stored_bytes().total() - before) / (jobs * stages))
    for what, figures, form in (("CPU", cpu, "{:.2f} ms"), ("Bytes", stored, "{:,.0f}")):
        growth = ratios(figures[long], figures[short])
        yield Figure(f"{what} a stage, {long} against {short}", growth, "{:.2f}×", ("at most", 1.3))
        for stages in figures:
            yield Figure(f"{what} a stage, of {stages}", figures[stages], form)

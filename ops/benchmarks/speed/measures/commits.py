"""How many commits a call takes, and what slow commits do to one tenant with a budget."""

from collections.abc import Iterator
from uuid import UUID

from speed.bench import Bench
from speed.provider import Provider
from speed.report import Figure, ratios
from speed.site import RELAY, BenchSite, Work

IN_FLIGHT = 64
SLOTS = 200
MODEL_SECONDS = 0.2
SLOW_MILLISECONDS = 25
QUICK = Work("quick", 3)

_SECONDS_TAKEN = """
    SELECT extract(epoch FROM max(created_at) - min(created_at))::float
    FROM ponder.events WHERE job_id = ANY (%s)
"""


def measure(bench: Bench) -> Iterator[Figure]:
    commits = [_commits_for_a_call(bench) for _ in range(bench.runs)]
    what = f"Commits for a call, at {IN_FLIGHT} in flight"
    yield Figure(what, commits, "{:.2f}", ("at most", 1))

    rates: dict[int, list[float]] = {0: [], SLOW_MILLISECONDS: []}
    for delay in [*rates] * bench.runs:
        rates[delay].append(_calls_a_second(bench, delay))
    what = f"A tenant's throughput with commits of {SLOW_MILLISECONDS} ms, against quick ones"
    yield Figure(what, ratios(rates[SLOW_MILLISECONDS], rates[0]), "{:.2f}×", ("at least", 0.8))
    for delay, values in rates.items():
        yield Figure(f"Calls a second, with commits slowed by {delay} ms", values, "{:.1f}")


def _commits_for_a_call(bench: Bench) -> float:
    with Provider() as provider, BenchSite(bench, provider.url) as site:
        site.start_workers(slots=IN_FLIGHT)
        site.run(provider, range(IN_FLIGHT))  # warms up
        jobs = _queued(site, bench.sized(6 * IN_FLIGHT), RELAY)
        before = site.commits()
        _run(site, provider, jobs, RELAY)
        return (site.commits() - before) / (len(jobs) * RELAY.calls)


def _calls_a_second(bench: Bench, delay: int) -> float:
    with Provider() as provider, BenchSite(bench, provider.url) as site:
        site.tenant(budget_usd=1000)
        site.slow_commits(delay)
        site.start_workers(slots=SLOTS)
        site.run(provider, range(16), QUICK)  # warms up
        provider.seconds = MODEL_SECONDS
        _run(site, provider, jobs := _queued(site, bench.sized(3 * SLOTS), QUICK), QUICK)
        return len(jobs) * QUICK.calls / float(site.value(_SECONDS_TAKEN, jobs))


def _queued(site: BenchSite, count: int, work: Work) -> list[UUID]:
    """Behind a pause, so that submitting them is no part of the measure."""
    site.db.execute("INSERT INTO ponder.pauses (kind, name) VALUES ('model', 'main')")
    return site.submit(range(count), work)


def _run(site: BenchSite, provider: Provider, jobs: list[UUID], work: Work) -> None:
    answered = provider.answered + len(jobs) * work.calls
    site.db.execute("DELETE FROM ponder.pauses")
    site.finish(jobs, provider, answered=answered)

"""A `deliberate` job's time as its client sees it, against its critical path of calls."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ponder.testing import ModelRequest
from speed.bench import Bench
from speed.comparison import WARM_UP_JOBS
from speed.report import Figure, ratios
from speed.scenario import Scenario
from speed.site import BenchSite

MODEL_SECONDS = 1


def measure(bench: Bench) -> Iterator[Figure]:
    times, paths = [], []
    with Scenario() as scenario, BenchSite(bench, scenario.url) as site:
        site.start_workers()
        site.spawn_api()
        client = site.client()
        for _ in range(bench.sized(WARM_UP_JOBS)):
            scenario.play(client, "deliberate")
        scenario.seconds = MODEL_SECONDS
        for _ in range(bench.runs):
            start = time.perf_counter()
            requests = scenario.play(client, "deliberate")
            times.append(time.perf_counter() - start)
            paths.append(_calls_in_series(requests) * MODEL_SECONDS)
    what = "A `deliberate` job's time, against its critical path"
    yield Figure(what, ratios(times, paths), "{:.3f}×", ("at most", 1.03))
    yield Figure("The job", times, "{:.2f} s")
    yield Figure("Its critical path", paths, "{:.2f} s")


def _calls_in_series(requests: Sequence[ModelRequest]) -> int:
    """Read from the stages' keys, not their times: branches that fail to overlap must show."""
    branches: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for request in requests:
        link, _, within = request.stage.partition("/")
        branches[link][within.partition("/")[0]] += 1
    return sum(max(calls.values()) for calls in branches.values())

"""The most calls a second that Postgres records for a tenant with a budget, with no other work."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from ponder.runtime.jobs import admission
from ponder.testing.processes import Broken, LoggedProcess, bare_environment
from speed.bench import Bench
from speed.measures.commits import SLOW_MILLISECONDS
from speed.report import Figure
from speed.site import BenchSite
from speed.writer import CALLS

WRITERS = 4
JOBS = 100
"""For each writer, all at once."""

_SECONDS_TAKEN = (
    "SELECT extract(epoch FROM max(finished_at) - min(started_at))::float FROM ponder.calls"
)


def measure(bench: Bench) -> Iterator[Figure]:
    for delay in (0, SLOW_MILLISECONDS):
        rates, costs = zip(*(_run(bench, delay) for _ in range(bench.runs)), strict=True)
        yield Figure(f"Calls a second, with commits slowed by {delay} ms", rates, "{:,.0f}")
        yield Figure("Postgres's CPU for each", costs, "{:.2f} ms")


def _run(bench: Bench, delay: int) -> tuple[float, float]:
    with BenchSite(bench, "http://127.0.0.1:9") as site, ExitStack() as stack:
        site.tenant(budget_usd=10_000)
        jobs = site.submit(range(WRITERS * bench.sized(JOBS)))
        with site.deployment.runtime.change() as change:
            for job_id in jobs:
                admission.start(change, job_id)
        site.slow_commits(delay)
        command = [sys.executable, "-P", "-m", "speed.writer"]
        start = partial(subprocess.Popen, command, env=bare_environment() | site.variables)
        logs = (site.folder / f"writer-{number}.log" for number in range(WRITERS))
        writers = [stack.enter_context(LoggedProcess(start, log)).await_ready() for log in logs]
        with bench.metering() as spent:
            for number, writer in enumerate(writers):
                writer.tell(json.dumps(jobs[number::WRITERS], default=str))
            for writer in writers:
                if writer.child.wait():
                    raise Broken(f"A writer failed: {writer.log.read_text('utf-8')[-1000:]}")
        calls = len(jobs) * CALLS
        return calls / site.value(_SECONDS_TAKEN), 1000 * spent["Postgres"] / calls

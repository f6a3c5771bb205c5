"""CPU and stored bytes for each stage of `react`, whose prompt grows until the window is full."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

from ponder.testing import ScriptedModel, ToolCalls
from ponder.testing.processes import Broken
from speed.bench import Bench
from speed.processes import wait_until
from speed.report import Figure, ratios
from speed.site import BenchSite

SHORT = 20
LONG = 200
MODEL = "openai/gpt-4o-mini"
"""For its window of 128,000 tokens, which the long job fills."""

_CPU, _BYTES = "Worker CPU", "Bytes"
_LARGEST = ("calls", "prompt_parts")
_pages = count()


def measure(bench: Bench) -> Iterator[Figure]:
    short, long = (min(bench.sized(turns), 249) for turns in (SHORT, LONG))
    figures: dict[str, dict[int, list[float]]] = defaultdict(lambda: {short: [], long: []})
    with ScriptedModel() as model, BenchSite(bench, model.url, MODEL) as site:
        [worker] = site.start_workers(slots=1)
        _run(site, model, short)  # warms up
        for turns in (short, long) * bench.runs:
            before = site.stored_bytes()
            with bench.metering(worker.pid) as spent:
                stages = _run(site, model, turns)
            stored = site.stored_bytes() - before
            totals = {_CPU: 1000 * spent["worker"], _BYTES: stored.total()}
            totals |= {f"Bytes in `{table}`": stored[table] for table in _LARGEST}
            for what, total in totals.items():
                figures[what][turns].append(total / stages)
    for what, by_turns in figures.items():
        if what in (_CPU, _BYTES):
            growth = ratios(by_turns[long], by_turns[short])
            yield Figure(
                f"{what} a stage, {long} turns against {short}", growth, "{:.2f}×", ("at most", 1.3)
            )
        form = "{:.1f} ms" if what == _CPU else "{:,.0f}"
        for turns, values in by_turns.items():
            yield Figure(f"{what} a stage, at {turns} turns", values, form)


def _run(site: BenchSite, model: ScriptedModel, turns: int) -> int:
    """Gives the job's number of stages. No page is read twice, so that no result is shared."""
    model.reset()
    reads = [ToolCalls(("page", {"number": next(_pages)})) for _ in range(turns - 1)]
    model.script("react", *reads, "That is all of it.")
    terms = {"mode": "react", "options": {"max_iterations": turns}, "budget_usd": 100}
    job = site.start_job({"query": "Read every page.", "tools": ["page"], **terms})
    wait_until(lambda: not site.job(job).active, "the job to end")
    if (ended := site.job(job)).status != "completed":
        raise Broken(f"The job is {ended.status}: {ended.error}")
    return int(site.value("SELECT count(*) FROM ponder.stages WHERE job_id = %s", job))

"""CPU for each durable model call, beside DBOS and LangGraph."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from ponder.testing.processes import Broken
from speed.bench import Bench
from speed.peers.driver import DBOS, LANGGRAPH, Worker, running_peer
from speed.processes import pin_to_one_core
from speed.provider import Provider
from speed.report import Figure, ratios, say
from speed.site import BenchSite
from speed.workload import CALLS, SLOTS

JOBS = 160
WARM_UP_JOBS = 2 * SLOTS


@contextmanager
def _running_ponder(bench: Bench, provider: Provider) -> Iterator[Worker]:
    with BenchSite(bench, provider.url) as site:
        [worker] = site.start_workers()
        yield worker.pid, partial(site.run, provider)


SYSTEMS: dict[str, tuple[str, Callable[[Bench, Provider], AbstractContextManager[Worker]]]] = {
    "ponder": ("Ponder", _running_ponder),
    "dbos": ("DBOS", partial(running_peer, DBOS)),
    "langgraph": ("LangGraph", partial(running_peer, LANGGRAPH)),
}


def measure(bench: Bench) -> Iterator[Figure]:
    runs: dict[str, list[dict[str, float]]] = {system: [] for system in bench.systems}
    requests: Counter[str] | None = None
    # The systems take turns, so that a change in the machine's speed falls on all alike.
    for _ in range(bench.runs):
        for system in runs:
            milliseconds, asked = _run(bench, system)
            if asked != (requests := requests or asked):
                raise Broken(f"The requests of {system} differ from those of {bench.systems[0]}.")
            runs[system].append(milliseconds)

    totals = {system: [sum(run.values()) for run in runs[system]] for system in runs}
    peers = {system: totals[system] for system in totals if system != "ponder"}
    if peers and "ponder" in totals:
        better = [min(run) for run in zip(*peers.values(), strict=True)]
        ours = partial(ratios, totals["ponder"])
        yield Figure("CPU a call, against the better peer", ours(better), "{:.2f}×", ("at most", 1))
        for peer in peers:
            yield Figure(f"Against {SYSTEMS[peer][0]}", ours(peers[peer]), "{:.2f}×")
    for system in runs:
        name = SYSTEMS[system][0]
        yield Figure(f"{name}, in all", totals[system], "{:.2f} ms")
        for part in runs[system][0]:
            yield Figure(f"{name}, {part}", [run[part] for run in runs[system]], "{:.2f} ms")


def _run(bench: Bench, system: str) -> tuple[dict[str, float], Counter[str]]:
    """Milliseconds a call for each part of the system, and the requests that the model saw."""
    (name, running), jobs = SYSTEMS[system], bench.sized(JOBS)
    with Provider() as provider, running(bench, provider) as (pid, run):
        if bench.pins:
            pin_to_one_core(pid)
        run(range(WARM_UP_JOBS))
        say(f"{name} is warm. Measuring {jobs * CALLS} calls.")
        with bench.metering(pid) as spent:
            run(range(WARM_UP_JOBS, WARM_UP_JOBS + jobs))
    if system != "ponder":
        del spent["Redis"]  # It only idles beside them.
    milliseconds = {part: 1000 * seconds / (jobs * CALLS) for part, seconds in spent.items()}
    say(f"{name}: " + ", ".join(f"{part} {ms:.2f} ms" for part, ms in milliseconds.items()))
    return milliseconds, provider.asked

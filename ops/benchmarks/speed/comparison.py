"""Runs the same jobs on Ponder, DBOS and LangGraph, and compares their CPU for each call."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from ponder.testing.processes import Broken
from speed.bench import Bench
from speed.peers.driver import DBOS, LANGGRAPH, Worker, running_peer
from speed.processes import pin_to_one_core
from speed.provider import Links, Provider
from speed.report import Figure, ratios, say
from speed.site import BenchSite, Work
from speed.workload import SLOTS

_PEERS = {"dbos": DBOS, "langgraph": LANGGRAPH}
_TRANSPORTS = ("direct", "litellm")
SYSTEMS = [f"{name}-{transport}" for name in ("ponder", *_PEERS) for transport in _TRANSPORTS]

CALLS = 800
WARM_UP_JOBS = 2 * SLOTS

Targets = Mapping[tuple[str, str], float | None]
"""By Ponder's transport and the peers'."""


def compare(bench: Bench, work: Work, targets: Targets) -> Iterator[Figure]:
    runs: dict[str, list[dict[str, float]]] = {system: [] for system in bench.systems}
    requests: Counter[str] | None = None
    links: Links = []
    if any(system.startswith(tuple(_PEERS)) for system in runs):
        links = _recorded(bench, work)
    # The systems take turns, so that a change in the machine's speed falls on all alike.
    for _ in range(bench.runs):
        for system in runs:
            milliseconds, asked = _run(bench, system, work, links)
            if asked != (requests := requests or asked):
                raise Broken(f"The requests of {system} differ from those of {bench.systems[0]}.")
            runs[system].append(milliseconds)

    totals = {system: [sum(run.values()) for run in runs[system]] for system in runs}
    for (ours, theirs), target in targets.items():
        peers = [totals[system] for name in _PEERS if (system := f"{name}-{theirs}") in totals]
        if peers and (own := totals.get(f"ponder-{ours}")):
            better = [min(run) for run in zip(*peers, strict=True)]
            what = f"CPU a call by {ours}, against the better peer by {theirs}"
            yield Figure(
                what, ratios(own, better), "{:.2f}×", ("at most", target) if target else None
            )
    for system in runs:
        yield Figure(f"{system}, in all", totals[system], "{:.2f} ms")
        for part in runs[system][0]:
            yield Figure(f"{system}, {part}", [run[part] for run in runs[system]], "{:.2f} ms")


def _recorded(bench: Bench, work: Work) -> Links:
    with Provider() as provider, _running_ponder(bench, provider, work, "direct") as (_, run):
        run(range(1))
    return provider.links


@contextmanager
def _running_ponder(
    bench: Bench, provider: Provider, work: Work, transport: str
) -> Iterator[Worker]:
    with BenchSite(bench, provider.url, transport=transport) as site:
        [worker] = site.start_workers()
        yield worker.pid, partial(site.run, provider, work=work)


def _run(
    bench: Bench, system: str, work: Work, links: Links
) -> tuple[dict[str, float], Counter[str]]:
    """Milliseconds a call for each part of the system, and the requests that the model saw."""
    (name, transport), jobs = system.split("-"), bench.sized(CALLS // work.calls)
    with (
        Provider() as provider,
        running_peer(_PEERS[name], bench, provider, links, transport)
        if name in _PEERS
        else _running_ponder(bench, provider, work, transport) as (pid, run),
    ):
        if bench.pins:
            pin_to_one_core(pid)
        run(range(WARM_UP_JOBS))
        with bench.metering(pid) as spent:
            run(range(WARM_UP_JOBS, WARM_UP_JOBS + jobs))
    if name in _PEERS:
        del spent["Redis"]  # It only idles beside them.
    milliseconds = {part: 1000 * seconds / (jobs * work.calls) for part, seconds in spent.items()}
    say(f"{system}: " + ", ".join(f"{part} {ms:.2f} ms" for part, ms in milliseconds.items()))
    return milliseconds, provider.asked
